"""Sets up the fixtures of every task once, before anything is simulated.

So a broken set-up is found before any episode counts, the protocol is whole from the start, and
the first batch can already hold episodes of every task.
"""

from collections.abc import Sequence

import pytest
from _pytest.runner import runtestprotocol

from pytest_rollout.plugin.suite import Suite


class Rehearsal:
    def __init__(self) -> None:
        self.is_on = False
        self.error: BaseException | None = None

    def run(self, suite: Suite, episodes: Sequence[pytest.Item], first: pytest.Item) -> None:
        """The `episode` fixture must skip while this runs. `first` is the next item to run."""
        items = {suite.task_of(first).key: first}
        for item in episodes:
            items.setdefault(suite.task_of(item).key, item)
        order = list(items.values())
        # pytest keeps the fixtures that the next item shares, so name one that is like `first`.
        like_first = (i for i in episodes if i.parent is first.parent and i is not order[-1])
        first.config.pluginmanager.register(self)
        self.is_on = True
        try:
            for item, following in zip(order, [*order[1:], next(like_first, None)], strict=True):
                runtestprotocol(item, log=False, nextitem=following)
        finally:
            self.is_on = False
            first.config.pluginmanager.unregister(self)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            self.error = self.error or call.excinfo.value
