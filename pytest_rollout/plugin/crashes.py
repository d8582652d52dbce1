"""Gives the episodes of a worker that crashed or hung one more try."""

from typing import Any

import pytest

from pytest_rollout.plugin.scheduler import RoundScheduling


class Crashes:
    """Any episode in a batch may have been the cause, so each is tried again on its own."""

    def __init__(self, config: pytest.Config, first_episode: int, problems: list[str]) -> None:
        self.suspects: list[int] = []
        """Indices of items. It only grows, so workers ask for what they have not seen."""
        self._config = config
        self._first_episode = first_episode
        self._problems = problems
        self._retry: bool | None = None

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        scheduler = self._config.pluginmanager.getplugin("dsession").sched
        self._retry = None
        if error and isinstance(scheduler, RoundScheduling):
            unfinished = scheduler.node2pending.get(node, [])
            if unfinished and unfinished[0] >= self._first_episode:
                self._retry = unfinished[0] not in self.suspects
                self.suspects += unfinished

    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport, sched: Any) -> None:
        if self._retry:
            sched.mark_test_pending(crashitem)
            vars(report).update(outcome="retried", rollout_status="retried")
        elif self._retry is not None:
            self._problems.append(
                f"{crashitem} crashed or hung its worker, and again when it was tried alone. "
                "Run that test without -n to see why."
            )
