"""Both arms' outcomes on the same starts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.records.run import Episodes


def join(one: Episodes, other: Episodes) -> tuple[Episodes, Episodes]:
    """Each side's episodes on the seeds that both ran, in seed order."""
    _, first, second = np.intersect1d(one["seed"], other["seed"], return_indices=True)
    return one.take(first), other.take(second)


def differing(one: Episodes, other: Episodes, column: str) -> list[int]:
    """The shared seeds on which the two sides differ in `column`."""
    one, other = join(one, other)
    return list(one["seed"][one[column] != other[column]].tolist())


@dataclass(frozen=True)
class Pairs:
    seed: NDArray[Any]
    start: NDArray[Any]
    change: NDArray[Any]
    """1 where only the candidate succeeded, -1 where only the baseline did, and otherwise 0."""

    @classmethod
    def of(cls, baseline: Episodes, candidate: Episodes) -> Self:
        old, new = join(baseline, candidate)
        return cls(new["seed"], new["start"], new["success"].astype(int) - old["success"])

    @classmethod
    def pooled(cls, tasks: Sequence[Self]) -> Self:
        """Join tasks, counting each start once.

        Tests that share a scene share their starts, so counting them all would invent evidence.
        They take turns by seed, which favours none of them.
        """
        seed, start, change = (
            np.concatenate([getattr(pairs, column) for pairs in tasks])
            for column in ("seed", "start", "change")
        )
        sharing = defaultdict(list)
        for index, key in enumerate(start):
            sharing[key].append(index)
        kept = [group[seed[group[0]] % len(group)] for group in sharing.values()]
        return cls(seed[kept], start[kept], change[kept])

    def __len__(self) -> int:
        return len(self.change)

    @property
    def broke(self) -> list[int]:
        return list(self.seed[self.change < 0].tolist())

    @property
    def fixed(self) -> list[int]:
        return list(self.seed[self.change > 0].tolist())

    @property
    def difference(self) -> float:
        """The candidate's rate minus the baseline's."""
        return float(self.change.mean())
