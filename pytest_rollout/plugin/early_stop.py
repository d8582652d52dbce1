"""Watches a run for the round that settles its verdict."""

import time
from collections.abc import Callable

from pytest_rollout.gates.decision import settle
from pytest_rollout.records.run import Run

PATIENCE = 5


class EarlyStop:
    """A late answer costs only spare episodes: the verdict is read at the settling round anyway."""

    def __init__(self, run: Callable[[], Run]) -> None:
        self.is_settled = False
        self._run = run
        self._next_check = 0.0

    def episode_arrived(self) -> None:
        if self.is_settled or (began := time.monotonic()) < self._next_check:
            return
        self.is_settled = settle(self._run()).stopped_after is not None
        # A check reads the whole run, so checks get rarer as they get dearer.
        ended = time.monotonic()
        self._next_check = ended + PATIENCE * (ended - began)
