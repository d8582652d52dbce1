"""Comparisons on shared starts: at a few looks, after every round, or between training recipes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from pytest_rollout.gates.comparison import Comparison
from pytest_rollout.gates.look import Look
from pytest_rollout.records.calibration import Calibration
from pytest_rollout.stats.critical import critical_value
from pytest_rollout.stats.paired import likelihood_root, mcnemar, tango
from pytest_rollout.stats.retrain import retrain_score
from pytest_rollout.stats.search import Numbers, lower_end
from pytest_rollout.stats.sequential import boundary, futility, paired_k, unbroken_watch_k


class Flips(NamedTuple):
    pairs: Numbers
    broke: Numbers
    fixed: Numbers

    @property
    def difference(self) -> Numbers:
        return (self.fixed - self.broke) / self.pairs

    @property
    def variance(self) -> Numbers:
        """Of the difference."""
        return ((self.broke + self.fixed) / self.pairs - self.difference**2) / self.pairs

    def doubled(self, rng: np.random.Generator, draws: int) -> "Flips":
        seen = np.stack([self.broke, self.fixed, self.pairs - self.broke - self.fixed], axis=-1)
        weights = rng.gamma(seen + 1 / 3, size=(draws, *seen.shape))
        new = rng.multinomial(self.pairs, weights / weights.sum(-1, keepdims=True))
        return Flips(2 * self.pairs, self.broke + new[..., 0], self.fixed + new[..., 1])


@dataclass(frozen=True)
class Paired(Comparison):
    by_task: Flips
    pooled: Flips
    """Less than the tasks' sum where they share starts."""
    kind = "paired"

    @property
    def difference(self) -> Numbers:
        return self.pooled.difference

    def statistic(self, margin: Numbers) -> Numbers:
        return tango(*self.pooled, margin)

    def critical(self, alpha: float) -> Numbers:
        return critical_value(self.look.sizes, self.look.plan.margin, alpha)

    @property
    def task_seeds(self) -> Numbers:
        return self.by_task.pairs

    @property
    def task_differences(self) -> Numbers:
        return self.by_task.difference

    @cached_property
    def task_p_worse(self) -> Numbers:
        return mcnemar(self.by_task.broke, self.by_task.fixed)

    @property
    def task_largest_drops(self) -> Numbers:
        z = -scipy.special.ndtri(self.look.plan.alpha)
        return -lower_end(lambda margin: tango(*self.by_task, margin), z)

    def doubled(self, rng: np.random.Generator, draws: int) -> Self:
        by_task, pooled = self.by_task.doubled(rng, draws), self.pooled.doubled(rng, draws)
        return replace(self, look=self.look.next, by_task=by_task, pooled=pooled)

    @property
    def totals(self) -> dict[str, Any]:
        pairs, broke, fixed = map(int, self.pooled)
        p_values = {
            "p_better": float(mcnemar(fixed, broke)),
            "p_worse": float(mcnemar(broke, fixed)),
        }
        return {"pairs": pairs, "broke": broke, "fixed": fixed, **p_values}

    @property
    def task_counts(self) -> dict[str, Numbers]:
        return self.by_task._asdict()


@dataclass(frozen=True)
class EveryRound(Paired):
    kind = "sequential"

    def statistic(self, margin: Numbers) -> Numbers:
        return likelihood_root(*self.pooled, margin)

    def critical(self, alpha: float) -> Numbers:
        return boundary(paired_k(self.look.planned, self.look.plan.margin, alpha), self._share)

    @property
    def times_looked(self) -> int:
        return max(1, self.look.planned // len(self.tasks))

    @property
    def is_futile(self) -> Numbers:
        plan = self.look.plan
        bound = futility(paired_k(self.look.planned, plan.margin, plan.ship_alpha), self._share)
        return (self.statistic(plan.margin) < bound) & (-self.statistic(0.0) < bound)

    @property
    def task_largest_drops(self) -> Numbers:
        bound = boundary(unbroken_watch_k(self.look.plan.alpha), self._share)
        return -lower_end(lambda margin: likelihood_root(*self.by_task, margin), bound)

    @property
    def _share(self) -> Numbers:
        return self.pooled.pairs / self.look.planned


@dataclass(frozen=True)
class Recipe(Paired):
    """Allows for how much two trainings of the same recipe differ."""

    calibration: Calibration
    kind = "recipe"

    def statistic(self, margin: Numbers) -> Numbers:
        return retrain_score(self.difference, self.pooled.variance, self.calibration.sigma, margin)

    def critical(self, alpha: float) -> Numbers:
        return scipy.special.stdtrit(self.calibration.df, 1 - alpha)

    @cached_property
    def within_margin(self) -> Numbers:
        # With sigma near zero, a few agreeing pairs would give this statistic no variance at all.
        checkpoint = Paired(self.condition, self.tasks, self.look, self.by_task, self.pooled)
        return super().within_margin & checkpoint.within_margin

    @cached_property
    def task_p_worse(self) -> Numbers:
        score = retrain_score(self.task_differences, self.by_task.variance, self._task_sigmas, 0)
        allowing_for_retraining = scipy.special.stdtr(self.calibration.df, score)
        exact = super().task_p_worse
        # With no sigma for a task, all of its drop is laid to the recipe.
        return np.where(self._task_sigmas > 0, np.maximum(exact, allowing_for_retraining), exact)

    @property
    def task_largest_drops(self) -> Numbers:
        drops, by_task = super().task_largest_drops, self.by_task
        spread = np.sqrt(by_task.variance + 2 * self._task_sigmas**2)
        return np.clip(self.critical(self.look.plan.alpha) * spread - by_task.difference, drops, 1)

    @property
    def _task_sigmas(self) -> Numbers:
        return np.array([self.calibration.sigma_of(task) for task in self.tasks])


def paired(condition: str, tasks: list[str], look: Look, by_task: Flips, pooled: Flips) -> Paired:
    """The comparison that the plan calls for."""
    if look.plan.calibration:
        return Recipe(condition, tasks, look, by_task, pooled, look.plan.calibration)
    return (EveryRound if look.plan.stop_early else Paired)(condition, tasks, look, by_task, pooled)
