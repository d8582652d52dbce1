"""Both arms' outcomes on the same starts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.records.run import Episodes


def join(one: Episodes, other: Episodes) -> tuple[Episodes, Episodes]:
    """Each side's episodes on the seeds that both ran, in seed order."""
    if np.array_equal(one["seed"], other["seed"]):
        return one, other
    _, first, second = np.intersect1d(one["seed"], other["seed"], return_indices=True)
    return one.take(first), other.take(second)


def differing(one: Episodes, other: Episodes, column: str) -> list[int]:
    """The shared seeds on which the two sides differ in `column`."""
    one, other = join(one, other)
    return list(one["seed"][one[column] != other[column]].tolist())


@dataclass(frozen=True)
class Pairs:
    seed: NDArray[Any]
    change: NDArray[Any]
    """1 where only the candidate succeeded, -1 where only the baseline did, and otherwise 0."""

    @classmethod
    def of(cls, baseline: Episodes, candidate: Episodes) -> Self:
        old, new = join(baseline, candidate)
        return cls(new["seed"], new["success"].astype(int) - old["success"])

    def __len__(self) -> int:
        return len(self.change)

    @cached_property
    def broke(self) -> list[int]:
        return list(self.seed[self.change < 0].tolist())

    @cached_property
    def fixed(self) -> list[int]:
        return list(self.seed[self.change > 0].tolist())
