"""The rules of every gate that compares the candidate with a baseline.

A subclass supplies the statistics. Counts have one entry for each task along their last axis, and
may have further axes, to judge many rounds or simulated runs at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from pytest_rollout.gates.look import Look
from pytest_rollout.stats.paired import holm
from pytest_rollout.stats.search import Numbers, interval

REGRESSED_DROP = 0.05
SUSPECT_DROP = 0.30
SUSPECT_P = 0.125
FEWEST_SEEDS = 10
ROUNDING = 1e-9
"""Three broken pairs in ten are exactly on two of these limits, whatever floats make of them."""


@dataclass(frozen=True)
class Comparison(ABC):
    condition: str
    tasks: Sequence[str]
    look: Look
    kind: ClassVar[str]

    @property
    @abstractmethod
    def difference(self) -> Numbers:
        """The candidate's rate minus the baseline's."""

    @abstractmethod
    def statistic(self, margin: Numbers) -> Numbers:
        """Large when the candidate is less than `margin` worse."""

    @abstractmethod
    def critical(self, alpha: float) -> Numbers: ...

    @property
    @abstractmethod
    def task_seeds(self) -> Numbers: ...

    @property
    @abstractmethod
    def task_differences(self) -> Numbers: ...

    @property
    @abstractmethod
    def task_p_worse(self) -> Numbers: ...

    @property
    @abstractmethod
    def task_largest_drops(self) -> Numbers:
        """The largest drop that each task's data allow."""

    @abstractmethod
    def doubled(self, rng: np.random.Generator, draws: int) -> Self:
        """What the next look may hold, given what has been seen."""

    @property
    def interval(self) -> tuple[Numbers, Numbers]:
        return interval(self.statistic, self.critical(self.look.plan.ship_alpha))

    @property
    def times_looked(self) -> int:
        return len(self.look.plan.multiples)

    @property
    def is_futile(self) -> Numbers:
        return False

    @cached_property
    def within_margin(self) -> Numbers:
        plan = self.look.plan
        return self.statistic(plan.margin) >= self.critical(plan.ship_alpha)

    @cached_property
    def meets_min_effect(self) -> Numbers:
        return self.difference >= self.look.plan.least_difference - ROUNDING

    @cached_property
    def shown_worse(self) -> Numbers:
        return self.statistic(0.0) <= -self.critical(self.look.plan.alpha)

    @cached_property
    def labels(self) -> Numbers:
        drops = -self.task_differences + ROUNDING
        underpowered = np.broadcast_to(self.task_seeds < FEWEST_SEEDS, drops.shape)
        if len(self.tasks) == 1:  # The pooled test is this task's test.
            return np.where(underpowered, "UNDERPOWERED", "OK")
        p = self.task_p_worse
        regressed = (drops >= REGRESSED_DROP) & (
            holm(p) <= self.look.plan.alpha / self.times_looked
        )
        suspect = (drops >= SUSPECT_DROP) & (p <= SUSPECT_P + ROUNDING)
        cases = {"REGRESSED": regressed, "SUSPECT": suspect, "UNDERPOWERED": underpowered}
        return np.select(list(cases.values()), list(cases), "OK")

    @property
    def passes(self) -> Numbers:
        return self.within_margin & self.meets_min_effect & (self.labels != "SUSPECT").all(-1)

    @property
    def holds(self) -> Numbers:
        return (self.labels == "REGRESSED").any(-1)

    def record(self) -> dict[str, Any]:
        plan = self.look.plan
        tasks = {
            "task": self.tasks,
            "label": self.labels,
            "seeds": self.task_seeds,
            "difference": self.task_differences,
            "p_worse": self.task_p_worse,
            "largest_drop": self.task_largest_drops,
            **self.task_counts,
        }
        columns = [np.asarray(column).tolist() for column in tasks.values()]
        return {
            "kind": self.kind,
            "condition": self.condition,
            "difference": float(self.difference),
            "interval": [float(end) for end in self.interval],
            "margin": plan.margin,
            "statistic": float(self.statistic(plan.margin)),
            "critical_value": float(self.critical(plan.ship_alpha)),
            "within_margin": bool(self.within_margin),
            "meets_min_effect": bool(self.meets_min_effect),
            "shown_worse": bool(self.shown_worse),
            **self.totals,
            "tasks": [dict(zip(tasks, row, strict=True)) for row in zip(*columns, strict=True)],
        }

    @property
    @abstractmethod
    def totals(self) -> dict[str, Any]:
        """The counts behind the pooled statistic, for the record."""

    @property
    @abstractmethod
    def task_counts(self) -> dict[str, Numbers]: ...
