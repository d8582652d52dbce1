"""Where a gate stands in its plan."""

from dataclasses import dataclass, replace
from typing import Self

from pytest_rollout.records.protocol import Plan


@dataclass(frozen=True)
class Look:
    plan: Plan
    planned: int
    """Observations in this run, if it does not stop early."""
    multiple: int = 1
    """Of the first look's observations."""

    @property
    def sizes(self) -> tuple[int, ...]:
        """The observations at each of the plan's looks."""
        first = max(1, self.planned // self.multiple)
        return tuple(first * multiple for multiple in self.plan.multiples)

    @property
    def index(self) -> int:
        return self.plan.multiples.index(self.multiple)

    @property
    def next(self) -> Self:
        return replace(self, planned=2 * self.planned, multiple=2 * self.multiple)
