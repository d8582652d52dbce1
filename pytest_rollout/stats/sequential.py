"""Critical values for a gate that looks after every observation, up to a planned total.

It passes once a likelihood root reaches `k * (n / total) ** -0.1`.
"""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import scipy

from pytest_rollout.stats.binomial import rate_root
from pytest_rollout.stats.critical import gaussian_value, worst_case_value
from pytest_rollout.stats.paired import likelihood_root
from pytest_rollout.stats.search import Numbers, interval, least_value

TABLE = Path(__file__).with_name("sequential_table.json")
PAIRS_COUNTED_UP_TO = 128
EPISODES_COUNTED_UP_TO = 1000
SAFETY = 0.08
"""Counts move in steps. Exact values lie up to 0.04 above the Gaussian one."""


def boundary(k: float, share: Numbers) -> Numbers:
    """Strict at first, so that most of alpha is left for when there is more to go on."""
    return k * share**-0.1


def futility(k: float, share: Numbers) -> Numbers:
    """A root below this is unlikely to reach the boundary in what is left."""
    return k * np.sqrt(share) - 1.5 * np.sqrt(1 - share)


@cache
def unbroken_watch_k(alpha: float) -> float:
    """For a Gaussian statistic that is watched all the time, which suits any large total."""
    shares = np.geomspace(1e-4, 1, 160)
    # Siegmund's correction lowers the boundary to make up for the gaps between these looks.
    gap = 0.5826 * np.sqrt(np.log(shares[1] / shares[0]))
    return gaussian_value(shares, alpha, lambda k: boundary(k, shares) - gap) + SAFETY


def rate_interval(successes: int, episodes: int, total: int) -> tuple[float, float]:
    """A 95% interval that holds wherever a run of up to `total` episodes stops."""
    bound = boundary(unbroken_watch_k(0.025), episodes / total)
    low, high = interval(lambda m: rate_root(successes, episodes, np.clip(-m, 0, 1)), bound)
    return max(0.0, float(low)), min(1.0, float(high))


@cache
def paired_k(total: int, margin: float, alpha: float) -> float:
    table: dict[str, float] = json.loads(TABLE.read_bytes())
    if listed := table.get(table_key(total, margin, alpha)):
        return listed
    if total <= PAIRS_COUNTED_UP_TO:
        return count_paired_k(total, margin, alpha)
    return unbroken_watch_k(alpha)


def table_key(total: int, margin: float, alpha: float) -> str:
    return f"total={total} margin={margin:g} alpha={alpha:g}"


def count_paired_k(total: int, margin: float, alpha: float) -> float:
    """Exact, by counting the paths that first reach the boundary. Up to 640 pairs."""
    roots = [_triangle_of_roots(pairs, margin) for pairs in range(1, total + 1)]

    @cache
    def exits(k: float) -> Callable[[float, float], float]:
        return first_exits(
            total, lambda n, broke, fixed: roots[n - 1][broke, fixed] >= boundary(k, n / total)
        )

    return worst_case_value(
        lambda breaking, fixing: lambda k: exits(k)(breaking, fixing), margin, alpha
    )


def _triangle_of_roots(pairs: int, margin: float) -> Numbers:
    counts = np.arange(pairs + 1)
    broke, fixed = np.nonzero(np.add.outer(counts, counts) <= pairs)
    roots = np.zeros((pairs + 1, pairs + 1))
    roots[broke, fixed] = likelihood_root(pairs, broke, fixed, margin)
    return roots


def first_exits(
    total: int, stops: Callable[[int, Numbers, Numbers], Numbers]
) -> Callable[[float, float], float]:
    """The chance that `stops(pairs, broke, fixed)` is ever true, given the chances of each flip."""
    exits = count_exits(total, stops)
    return lambda breaking, fixing: float(exit_chances(exits, breaking, fixing).sum())


def count_exits(total: int, stops: Callable[[int, Numbers, Numbers], Numbers]) -> Numbers:
    """Rows of (pairs, broke, fixed, how many sequences of pairs first stop there)."""
    paths, exits = np.ones((1, 1)), []
    for pairs in range(1, total + 1):
        grown = np.zeros((pairs + 1, pairs + 1))
        grown[:-1, :-1] = paths
        grown[1:, :-1] += paths
        grown[:-1, 1:] += paths
        broke, fixed = np.nonzero(grown)
        stopped = np.flatnonzero(stops(pairs, broke, fixed))
        broke, fixed = broke[stopped], fixed[stopped]
        exits.append([np.full(len(stopped), pairs), broke, fixed, grown[broke, fixed]])
        grown[broke, fixed] = 0
        paths = grown
    return np.hstack(exits)


def exit_chances(exits: Numbers, breaking: float, fixing: float) -> Numbers:
    pairs, broke, fixed, paths = exits
    tying = max(0.0, 1 - breaking - fixing)
    log_each = scipy.special.xlogy(broke, breaking) + scipy.special.xlogy(fixed, fixing)
    return np.exp(np.log(paths) + log_each + scipy.special.xlogy(pairs - broke - fixed, tying))


@cache
def floor_k(total: int, floor: float, alpha: float) -> float:
    if total > EPISODES_COUNTED_UP_TO:
        return unbroken_watch_k(alpha)
    roots = [rate_root(np.arange(n + 1), n, floor) for n in range(1, total + 1)]

    def chance(k: float) -> float:
        short = np.ones(1)
        for episodes, root in enumerate(roots, 1):
            short = np.convolve(short, (1 - floor, floor)) * (root < boundary(k, episodes / total))
        return float(1 - short.sum())

    return least_value(chance, alpha)


if __name__ == "__main__":
    totals = [
        total for total in range(PAIRS_COUNTED_UP_TO + 1, 513) if total % 50 == 0 or total % 64 == 0
    ]
    settings = [(total, margin, 0.05) for total in totals for margin in (0, 0.1)]
    TABLE.write_text(
        json.dumps({table_key(*s): count_paired_k(*s) for s in settings}, indent=1) + "\n"
    )
