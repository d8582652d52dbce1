"""What a user can say about their files, and how large those may be."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from pytest_rollout.errors import SetupError
from pytest_rollout.readers.headers import KNOWN, plain

ROLES = ("version", "task", "seed", "success", "episodes", "rate", "episode", "block")
MAX_BYTES = 1_000_000_000
MAX_EPISODES = 10_000_000
MAX_GROUPS = 100_000
"""Tasks, counted once for each version that has them."""
MAX_FILES = 20_000


@dataclass(frozen=True)
class Reading:
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    """The header or headers of a role. "none" says that the table has no such column."""
    success_values: Collection[str] = ()
    sheet: Collection[str] = ()
    """Of several, each is a version."""
    allow: Collection[str] = ()
    """Doubts that the user has answered, such as "truncated"."""
    method: str | None = None
    num_obj_complete: int | None = None

    def __post_init__(self) -> None:
        if unknown := sorted(self.columns.keys() - set(ROLES)):
            raise SetupError(f"{unknown[0]!r} is not a role. Choose from: {', '.join(ROLES)}.")
        for name in ("success_values", "sheet", "allow"):
            object.__setattr__(self, name, _texts(getattr(self, name)))
        columns = {role: _texts(given) or ["none"] for role, given in self.columns.items()}
        object.__setattr__(self, "columns", columns)

    @property
    def tasks_are_folders(self) -> bool:
        return self.headers("task") == ["folder"]

    def for_each_outcome(self, outcomes: int) -> list[Self]:
        """Columns of outcomes side by side take their columns of episodes in the same order."""
        totals = self.headers("episodes")
        if len(totals) < 2:
            return [self] * outcomes
        if len(totals) != outcomes:
            raise SetupError("Give one --column episodes=, or one for each --column success=.")
        return [replace(self, columns={**self.columns, "episodes": each}) for each in totals]

    @property
    def known_headers(self) -> set[str]:
        return KNOWN | {plain(header) for role in self.columns for header in self.headers(role)}

    def headers(self, role: str) -> list[str]:
        return list(self.columns.get(role, ()))


def _texts(given: object) -> list[str]:
    if isinstance(given, Collection) and not isinstance(given, str):
        return list(map(str, given))
    return [] if given is None else [str(given)]


def check_size(subject: object, size: float, limit: int, unit: str) -> None:
    if size > limit:
        raise SetupError(
            f"{subject} has more than {limit:,} {unit}, which is the limit. Split it, or check "
            "that it is the right input."
        )
