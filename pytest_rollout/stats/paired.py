"""Two policies on the same starts. Only the baseline solves a pair that `broke`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pytest_rollout.stats.binomial import tail
from pytest_rollout.stats.search import least


def _null_chance_of_fixing(pairs: int, broke: Any, fixed: Any, margin: float) -> Any:
    """The likeliest chance of a fixed pair, if the candidate is worse by exactly `margin`."""
    h = broke + fixed - margin * (2 * pairs + fixed - broke)
    root = np.sqrt(np.maximum(h * h + 8 * pairs * fixed * margin * (1 - margin), 0))
    return (h + root) / (4 * pairs)


def tango(pairs: int, broke: ArrayLike, fixed: ArrayLike, margin: float) -> NDArray[np.float64]:
    """Tango's score: large when the candidate is less than `margin` worse."""
    broke, fixed = np.asarray(broke, float), np.asarray(fixed, float)
    q = _null_chance_of_fixing(pairs, broke, fixed, margin)
    variance = np.maximum(pairs * (2 * q + margin * (1 - margin)), 1e-300)
    return np.asarray((fixed - broke + pairs * margin) / np.sqrt(variance))


def difference_interval(statistic: Callable[[float], Any], critical: float) -> tuple[float, float]:
    """The differences that `statistic(margin)` cannot rule out, in agreement with its test."""
    steps = 10**10

    def difference_at(target: float) -> float:
        return -least(lambda step: statistic(step / steps) >= target, -steps, steps) / steps

    return difference_at(critical), difference_at(-critical)


def mcnemar(more: int, fewer: int) -> float:
    """The exact one-sided p-value that flips of the first kind are the likelier ones."""
    return tail(more, more + fewer, 0.5)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return [float(p) for p in adjusted]
