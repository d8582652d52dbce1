"""The floor gate: is a success rate shown to be above its `min_rate`?"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pytest_rollout.gates.look import Look
from pytest_rollout.stats.binomial import rate_root, successes_needed
from pytest_rollout.stats.search import Numbers, least
from pytest_rollout.stats.sequential import boundary, floor_k, futility


@dataclass(frozen=True)
class Floor:
    """Counts may be arrays, to judge many rounds or simulated runs at once."""

    task: str
    min_rate: float
    look: Look
    successes: Numbers
    episodes: Numbers

    @cached_property
    def passes(self) -> Numbers:
        return self._shows(self.successes, self.min_rate, self.look.plan.ship_alpha)

    @cached_property
    def holds(self) -> Numbers:
        return self._shows(self.episodes - self.successes, 1 - self.min_rate, self.look.plan.alpha)

    @property
    def is_futile(self) -> Numbers:
        if not self.look.plan.stop_early:
            return False
        k = floor_k(self.look.planned, self.min_rate, self.look.plan.ship_alpha)
        root = rate_root(self.successes, self.episodes, self.min_rate)
        return np.abs(root) < futility(k, self.episodes / self.look.planned)

    @property
    def needed(self) -> int:
        """Successes that would pass on this many episodes. One more than those, if none would."""
        return least(lambda k: bool(replace(self, successes=k).passes), 0, int(self.episodes) + 1)

    def doubled(self, rng: np.random.Generator, draws: int) -> Self:
        """What the next look may hold, given what has been seen."""
        rates = rng.beta(self.successes + 0.5, self.episodes - self.successes + 0.5, draws)
        successes = self.successes + rng.binomial(self.episodes, rates)
        return replace(self, look=self.look.next, successes=successes, episodes=2 * self.episodes)

    def record(self) -> dict[str, Any]:
        return {
            "kind": "floor",
            "task": self.task,
            "min_rate": self.min_rate,
            "successes": int(self.successes),
            "episodes": int(self.episodes),
            "needed": self.needed,
            "passed": bool(self.passes),
            "shown_below": bool(self.holds),
        }

    def _shows(self, count: Numbers, rate: float, alpha: float) -> Numbers:
        """Whether `count` of the episodes shows that their true rate is above `rate`."""
        look = self.look
        if not look.plan.stop_early:
            return np.greater_equal(count, successes_needed(look.sizes, rate, alpha)[look.index])
        bound = boundary(floor_k(look.planned, rate, alpha), self.episodes / look.planned)
        return rate_root(count, self.episodes, rate) >= bound
