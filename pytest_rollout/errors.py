"""The one error that users are meant to read without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class SetupError(Exception):
    """The set-up is broken, which says nothing about the policy. Names the cause and the remedy."""

    def __init__(self, *problems: str, subject: str = "") -> None:
        self.problems = list(dict.fromkeys(problems))
        bullet = "\n  - " if len(self.problems) > 1 else " "
        listed = "".join(bullet + problem for problem in self.problems)
        super().__init__(f"{subject}:{listed}" if subject else listed.strip())


class BadStart(SetupError):
    """The scene drew a start that no policy can be judged on."""


def refuse(subject: str, problems: Iterable[str]) -> None:
    """Raise all of `problems` at once, if there are any."""
    if found := list(problems):
        raise SetupError(*found, subject=subject)


@contextmanager
def collect_into(problems: list[str]) -> Iterator[None]:
    """Note a set-up error and carry on, so that a user hears of every problem in one go."""
    try:
        yield
    except SetupError as error:
        problems += error.problems


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the import of an optional dependency, so that its absence names the remedy."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SetupError(
            f"The package {error.name!r} is not installed. Install pytest-rollout with its "
            f"[{extra}] or [all] extra, on Python 3.12 or newer."
        ) from error


def first_complaint(error: "ValidationError") -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {complaint(first['msg'])}".removeprefix(": ")


def complaint(message: str) -> str:
    """pydantic's message, as the end of a sentence."""
    message = message.removeprefix("Value error, ")
    return message[:1].lower() + message[1:]
