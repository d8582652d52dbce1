"""Two policies on different starts. Counts have one entry for each task, along the last axis."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from pytest_rollout.stats.critical import padded_gaussian_value
from pytest_rollout.stats.search import Numbers, least_value
from pytest_rollout.stats.wilson import Z_95, wilson

COUNTED_UP_TO = 160
"""Episodes of the larger arm at the last look."""


class Counts(NamedTuple):
    successes: Numbers
    episodes: Numbers

    @property
    def rate(self) -> Numbers:
        return self.successes / self.episodes


def _weights(old: Counts, new: Counts) -> Numbers:
    """The same for both arms, so that another mix of tasks cannot look like a gain."""
    weights = old.episodes * new.episodes / (old.episodes + new.episodes)
    return weights / weights.sum(-1, keepdims=True)


def difference(old: Counts, new: Counts) -> Numbers:
    return (_weights(old, new) * (new.rate - old.rate)).sum(-1)


def score(old: Counts, new: Counts, margin: float) -> Numbers:
    """Miettinen and Nurminen's stratified score: large when `new` is less than `margin` worse."""
    # The likeliest rates that differ by the margin solve a cubic (Farrington and Manning, 1990).
    ratio, d = old.episodes / new.episodes, -margin
    a = 1 + ratio
    b = -(a + new.rate + ratio * old.rate + d * (ratio + 2))
    c = d * d + d * (2 * new.rate + a) + new.rate + ratio * old.rate
    e = -new.rate * d * (1 + d)
    v = b**3 / (3 * a) ** 3 - b * c / (6 * a * a) + e / (2 * a)
    u = np.where(v < 0, -1, 1) * np.sqrt(np.maximum(b * b / (3 * a) ** 2 - c / (3 * a), 1e-30))
    p = 2 * u * np.cos((np.pi + np.arccos(np.clip(v / u**3, -1, 1))) / 3) - b / (3 * a)
    total = old.episodes + new.episodes
    variance = (
        (p * (1 - p) / new.episodes + (p - d) * (1 - p + d) / old.episodes) * total / (total - 1)
    )
    spread = np.sqrt(np.maximum((_weights(old, new) ** 2 * variance).sum(-1), 1e-18))
    return (difference(old, new) + margin) / spread


@cache
def critical_value(
    multiples: tuple[int, ...], before: int, after: int, margin: float, alpha: float
) -> float:
    """For arms that have so many episodes at the first look.

    With unequal arms and rates near 0 or 1 the score is skewed at any size. So larger arms are
    counted as a scale model with the same proportions.
    """
    scale = min(1, COUNTED_UP_TO / (max(before, after) * multiples[-1]))
    sizes = np.outer(multiples, np.maximum(1, np.round(np.array([before, after]) * scale))).astype(
        int
    )
    scores = [
        score(
            Counts(np.arange(n0 + 1)[:, None, None], np.array([n0])),
            Counts(np.arange(n1 + 1)[:, None], np.array([n1])),
            margin,
        )
        for n0, n1 in sizes
    ]

    def chance_at(rate: float) -> Callable[[float], float]:
        steps = [
            (_growth(old[0], new[0], rate), _growth(old[1], new[1], rate - margin))
            for old, new in pairwise([(0, 0), *sizes])
        ]

        def chance(value: float) -> float:
            short = np.ones((1, 1))
            for (old, new), each in zip(steps, scores, strict=True):
                short = old.T @ short @ new * (each < value)
            return float(1 - short.sum())

        return chance

    value = padded_gaussian_value(multiples, alpha)
    for angle in np.linspace(0, np.pi / 2, 81):
        chance = chance_at(margin + (1 - margin) * np.sin(angle) ** 2)
        if chance(value) > alpha:
            value = least_value(chance, alpha, value)
    return value if scale == 1 else value + 0.05  # The model's steps fall in other places.


def _growth(before: int, after: int, rate: float) -> Numbers:
    """The chance of going from each count of successes to each other, as episodes are added."""
    gained, added = np.arange(after - before + 1), after - before
    rate = min(max(rate, 0), 1)
    log_chance = scipy.special.xlogy(gained, rate) + scipy.special.xlog1py(added - gained, -rate)
    growth, counts = np.zeros((before + 1, after + 1)), np.arange(before + 1)[:, None]
    growth[counts, counts + gained] = np.exp(_log_choose(added, gained) + log_chance)
    return growth


def newcombe(old: Counts, new: Counts, z: float = Z_95) -> tuple[Numbers, Numbers]:
    """Newcombe's interval of the difference, from each task's Wilson limits."""
    (old_low, old_high), (new_low, new_high) = wilson(*old, z), wilson(*new, z)

    def reach(one: Numbers, other: Numbers) -> Numbers:
        return np.sqrt((_weights(old, new) ** 2 * (one**2 + other**2)).sum(-1))

    centre = difference(old, new)
    below = reach(new.rate - new_low, old_high - old.rate)
    return centre - below, centre + reach(new_high - new.rate, old.rate - old_low)


def fisher(old: Counts, new: Counts) -> Numbers:
    """Fisher's exact one-sided p-value that `new` is worse, for each task."""
    x0, n0, x1, n1 = np.broadcast_arrays(*old, *new)
    # Summed away from the mode, the terms only shrink. So a gain is found from its other tail.
    is_drop = x1 * n0 <= x0 * n1
    share, own, other = np.where(is_drop, [x1, n1, n0], [x0 - 1, n0, n1])
    total = x0 + x1
    first = _log_choose(own, share) + _log_choose(other, total - share)
    term = np.exp(first - _log_choose(own + other, total))
    tail = term
    while (term > 1e-16 * tail).any():
        ways = np.maximum(share, 0) * np.maximum(other - total + share, 0)
        term = term * ways / ((own - share + 1) * (total - share + 1))
        share, tail = share - 1, tail + term
    return np.clip(np.where(is_drop, tail, 1 - tail), 0, 1)


def _log_choose(n: Numbers, k: Numbers) -> Numbers:
    inside = np.clip(k, 0, n)
    return np.where(
        k == inside, -scipy.special.betaln(inside + 1, n - inside + 1) - np.log(n + 1), -np.inf
    )
