"""Two policies on the same starts. Only the baseline solves a pair that `broke`."""

import math
from statistics import NormalDist

import numpy as np
import scipy

from pytest_rollout.stats.binomial import tail
from pytest_rollout.stats.search import Numbers

Z_POWER = NormalDist().inv_cdf(0.8)


def _null_chance_of_fixing(pairs: Numbers, broke: Numbers, fixed: Numbers, m: Numbers) -> Numbers:
    """The likeliest chance of a fixed pair, if the candidate is worse by exactly the margin `m`."""
    h = broke + fixed - m * (2.0 * pairs + fixed - broke)
    return (h + np.sqrt(np.maximum(h * h + 8.0 * pairs * fixed * m * (1 - m), 0))) / (4 * pairs)


def tango(pairs: Numbers, broke: Numbers, fixed: Numbers, margin: Numbers) -> Numbers:
    """Tango's score: large when the candidate is less than `margin` worse."""
    q = _null_chance_of_fixing(pairs, broke, fixed, margin)
    variance = np.maximum(pairs * (2 * q + margin * (1 - margin)), 1e-300)
    return (fixed - broke + pairs * margin) / np.sqrt(variance)


def likelihood_root(pairs: Numbers, broke: Numbers, fixed: Numbers, margin: Numbers) -> Numbers:
    """Tests what Tango's score tests, and stays closer to a Gaussian in the first few pairs."""
    q = _null_chance_of_fixing(pairs, broke, fixed, margin)
    cells = (fixed, q), (broke, q + margin), (pairs - broke - fixed, 1 - 2 * q - margin)
    log_ratio = sum(
        scipy.special.rel_entr(seen, np.maximum(pairs * p, 1e-300)) for seen, p in cells
    )
    return np.sign(fixed - broke + pairs * margin) * np.sqrt(2 * np.maximum(log_ratio, 0))


def mcnemar(more: Numbers, fewer: Numbers) -> Numbers:
    """The exact one-sided p-value that flips of the first kind are the likelier ones."""
    return tail(more, more + fewer, 0.5)


def holm(p_values: Numbers) -> Numbers:
    """Holm's adjusted p-values, along the last axis."""
    p_values = np.asarray(p_values, float)
    order = np.argsort(p_values, kind="stable")
    scaled = np.take_along_axis(p_values, order, -1) * np.arange(order.shape[-1], 0, -1)
    adjusted = np.minimum(np.maximum.accumulate(scaled, axis=-1), 1)
    return np.take_along_axis(adjusted, np.argsort(order), -1)


def pairs_needed(discordance: float, difference: float, margin: float, z: float) -> float:
    """About how many pairs pass with 80% power. Infinite if the difference is not within margin."""
    if difference + margin <= 0:
        return math.inf
    normal = (z + Z_POWER) ** 2 * (discordance - difference**2) / (difference + margin) ** 2
    # Even perfect agreement has to be too long a streak for a policy that is at the margin.
    streak = math.log(scipy.special.ndtr(-z)) / math.log(1 - margin) if margin else 1
    return math.ceil(max(normal, streak))
