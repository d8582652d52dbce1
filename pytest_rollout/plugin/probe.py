"""Runs a test out of turn and unreported, to learn its fixtures or how it judges an episode."""

import sys
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from pytest_rollout.engine.episode import Episode
from pytest_rollout.errors import SetupError
from pytest_rollout.plugin import outcome


class Probe:
    """Each method's `keep` is the collector whose fixtures stay set up afterwards."""

    def __init__(self) -> None:
        self.is_on = False
        self._episode: Episode | None = None
        self._fixtures: tuple[object, object] | None = None
        self._objection: str | None = None
        self._error: BaseException | None = None
        self._was_skipped = False

    def fixtures(self, item: pytest.Item, keep: object) -> tuple[object, object] | None:
        """The test's scene and policy. None if it is skipped."""
        self._run(item, None, keep)
        fixtures, self._fixtures = self._fixtures, None
        return fixtures

    def miss(self, item: pytest.Item, episode: Episode, keep: object) -> str | None:
        """Why the episode is no success, by the scene's rule and the test's body."""
        self._run(item, episode, keep)
        self._fixtures = None
        if self._was_skipped:
            raise SetupError(
                f"{item.name} skipped seed {episode.seed}, which is neither a success nor a miss. "
                "Skip a whole test, or none of it."
            )
        return self._objection if episode.success else unsolved(episode)

    def give(self, scene: object, policy: object) -> Episode:
        """What the `episode` fixture must do while a probe is on."""
        self._fixtures = scene, policy
        if self._episode is None:
            pytest.skip("rehearsal")
        return self._episode

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        # No other plugin must see it: one that keeps its frames keeps a checkpoint in memory.
        error, call.excinfo = call.excinfo and call.excinfo.value, None
        report = yield
        if isinstance(error, pytest.skip.Exception):
            self._was_skipped = True
        elif error and not (call.when == "call" and isinstance(error, AssertionError)):
            self._error = self._error or error
        elif error or (report.failed and not str(report.longrepr).startswith("[XPASS(strict)]")):
            objection = outcome.first_line(error) if error else "another plugin failed it"
            self._objection = self._objection or objection
        # A subtest's report is shown, and after a set-up that has passed the body is run.
        report.outcome = "skipped" if error and call.when == "setup" else "passed"
        report.longrepr = None
        return report

    def _run(self, item: pytest.Item, episode: Episode | None, keep: Any) -> None:
        self._episode, self._objection, self._error, self._was_skipped = episode, None, None, False
        properties = list(item.user_properties)
        item.config.pluginmanager.register(self)
        self.is_on = True
        try:
            # pytest asks of the next item only which collectors it is in.
            runtestprotocol(item, log=False, nextitem=keep)
        finally:
            self.is_on = False
            item.config.pluginmanager.unregister(self)
            item.user_properties[:] = properties
            item._report_sections.clear()  # Private: what the body printed, which would pile up.
            for name in ("last_exc", "last_type", "last_value", "last_traceback"):
                vars(sys).pop(name, None)  # pytest leaves a miss here, and so its policy.
        if self._error:
            with explained(item):
                raise self._error


def unsolved(episode: Episode) -> str:
    return f"{episode.ending} after {episode.seconds:g} s"


@contextmanager
def explained(item: pytest.Item) -> Iterator[None]:
    """Any exception in a body, a scene or a policy is a broken set-up, and never a miss."""
    try:
        yield
    except SetupError:
        raise
    except (Exception, pytest.fail.Exception) as error:
        problem = outcome.problem(item, pytest.ExceptionInfo.from_exception(error))
        raise SetupError(problem) from error
