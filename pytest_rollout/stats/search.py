"""Bisection, as the statistics use it."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import numpy as np

Numbers = Any
"""One number or an array of them, with an entry for each task, round or simulated run."""
STEPS_PER_UNIT = 1000


def least(holds: Callable[[int], bool], low: int, high: int) -> int:
    """The least integer from `low` for which the monotone `holds` is true, or else `high`."""
    return low + bisect_left(range(low, high), True, key=holds)


def least_value(chance: Callable[[float], float], alpha: float, low: float = 0) -> float:
    """The least critical value, to three decimals, that is reached with a chance within `alpha`."""
    first = round(low * STEPS_PER_UNIT)
    found = least(lambda step: chance(step / STEPS_PER_UNIT) <= alpha, first, 12 * STEPS_PER_UNIT)
    return found / STEPS_PER_UNIT


def interval(statistic: Callable[[Numbers], Numbers], critical: Numbers) -> tuple[Numbers, Numbers]:
    """The differences that `statistic(margin)` cannot rule out, in agreement with its test."""
    return lower_end(statistic, critical), lower_end(statistic, -critical)


def lower_end(statistic: Callable[[Numbers], Numbers], critical: Numbers) -> Numbers:
    margin: Numbers = 0.0
    step = 0.5
    for _ in range(36):
        margin, step = margin + np.where(statistic(margin) >= critical, -step, step), step / 2
    return -np.round(margin, 10) + 0.0
