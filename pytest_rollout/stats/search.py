"""Bisection, as the statistics use it."""

from bisect import bisect_left
from collections.abc import Callable


def least(holds: Callable[[int], bool], low: int, high: int) -> int:
    """The least integer from `low` for which the monotone `holds` is true, or else `high`."""
    return low + bisect_left(range(low, high), True, key=holds)
