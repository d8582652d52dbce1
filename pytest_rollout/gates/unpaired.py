"""The comparison of two runs that did not share their starts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from pytest_rollout.gates.comparison import Comparison
from pytest_rollout.stats import unpaired
from pytest_rollout.stats.search import Numbers
from pytest_rollout.stats.unpaired import Counts


@dataclass(frozen=True)
class Unpaired(Comparison):
    old: Counts
    new: Counts
    kind = "unpaired"

    @property
    def difference(self) -> Numbers:
        return unpaired.difference(self.old, self.new)

    def statistic(self, margin: Numbers) -> Numbers:
        return unpaired.score(self.old, self.new, margin)

    def critical(self, alpha: float) -> Numbers:
        plan, multiple = self.look.plan, self.look.multiple
        before, after = (int(arm.episodes.sum()) // multiple for arm in (self.old, self.new))
        return unpaired.critical_value(plan.multiples, before, after, plan.margin, alpha)

    @property
    def interval(self) -> tuple[Numbers, Numbers]:
        return unpaired.newcombe(self.old, self.new, self.critical(self.look.plan.ship_alpha))

    @property
    def task_seeds(self) -> Numbers:
        return np.minimum(self.old.episodes, self.new.episodes)

    @property
    def task_differences(self) -> Numbers:
        return self.new.rate - self.old.rate

    @cached_property
    def task_p_worse(self) -> Numbers:
        return unpaired.fisher(self.old, self.new)

    @property
    def task_largest_drops(self) -> Numbers:
        old, new = (Counts(*(each[..., None] for each in arm)) for arm in (self.old, self.new))
        return -unpaired.newcombe(old, new, -scipy.special.ndtri(self.look.plan.alpha))[0]

    def doubled(self, rng: np.random.Generator, draws: int) -> Self:
        def more(arm: Counts) -> Counts:
            failures = arm.episodes - arm.successes
            rates = rng.beta(arm.successes + 0.5, failures + 0.5, (draws, len(self.tasks)))
            return Counts(arm.successes + rng.binomial(arm.episodes, rates), 2 * arm.episodes)

        return replace(self, look=self.look.next, old=more(self.old), new=more(self.new))

    @property
    def totals(self) -> dict[str, Any]:
        return {name: int(column.sum()) for name, column in self.task_counts.items()}

    @property
    def task_counts(self) -> dict[str, Numbers]:
        return {
            "baseline_successes": self.old.successes,
            "baseline_episodes": self.old.episodes,
            "successes": self.new.successes,
            "episodes": self.new.episodes,
        }
