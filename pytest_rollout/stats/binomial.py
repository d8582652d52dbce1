"""One success rate: the exact test of a floor."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy
from numpy.typing import NDArray

from pytest_rollout.stats.search import Numbers, least


def tail(successes: Numbers, episodes: Numbers, rate: float) -> Numbers:
    """The chance of at least this many successes at a true `rate`."""
    chance = scipy.special.betainc(np.maximum(successes, 1), episodes - successes + 1, rate)
    return np.where(np.greater(successes, 0), chance, 1.0)[()]


def rate_root(successes: Numbers, episodes: Numbers, rate: Numbers) -> Numbers:
    """The signed likelihood root: large when the true rate is above `rate`."""
    expected = episodes * rate
    log_ratio = scipy.special.rel_entr(successes, expected)
    log_ratio = log_ratio + scipy.special.rel_entr(episodes - successes, episodes - expected)
    return np.sign(successes - expected) * np.sqrt(2 * np.maximum(log_ratio, 0))


def likely_counts(episodes: int, rate: float) -> tuple[int, NDArray[np.float64]]:
    """The binomial distribution without its negligible tails: the first count, and the chances."""
    reach = 8 * math.sqrt(episodes * rate * (1 - rate)) + 8
    first = max(0, int(episodes * rate - reach))
    counts = np.arange(first, min(episodes, int(episodes * rate + reach)) + 1)
    ways = -scipy.special.betaln(counts + 1, episodes - counts + 1) - math.log(episodes + 1)
    log_chance = (
        ways + scipy.special.xlogy(counts, rate) + scipy.special.xlog1py(episodes - counts, -rate)
    )
    return first, np.exp(log_chance)


def chance_of_reaching(needed: Sequence[int], looks: Sequence[int], rate: float) -> float:
    """The chance of having `needed[i]` successes after `looks[i]` episodes, at any look."""
    first, short, seen = 0, np.ones(1), 0
    for need, episodes in zip(needed, looks, strict=True):
        added, chances = likely_counts(episodes - seen, rate)
        first, seen = first + added, episodes
        short = np.convolve(short, chances)
        short[max(0, need - first) :] = 0
    return float(1 - short.sum())


@cache
def successes_needed(looks: tuple[int, ...], floor: float, alpha: float) -> tuple[int, ...]:
    """The successes that show a rate above `floor`, at each look. Above the look, none will do.

    Every look tests the exact tail at one level: the largest at which a policy exactly on the
    floor passes some look with a chance of at most `alpha`.
    """

    def need(episodes: int, level: float) -> int:
        return least(lambda k: bool(tail(k, episodes, floor) <= level), 1, episodes + 1)

    def needs(strictness: int) -> tuple[int, ...]:
        return tuple(need(episodes, alpha * (1 - strictness / 4096)) for episodes in looks)

    return needs(least(lambda s: chance_of_reaching(needs(s), looks, floor) <= alpha, 0, 4096))
