"""Retraining noise: two trainings of one recipe differ by more than their episodes explain."""

import math

import numpy as np
import scipy

from pytest_rollout.stats.search import Numbers, least

NORMAL_CONSTANT = 2.80
"""Standard errors that an effect must span for 80% power at a two-sided 5%."""


def sigma_interval(spread: Numbers, df: int, level: float = 0.95) -> tuple[Numbers, Numbers]:
    low, high = scipy.special.chdtri(df, [(1 - level) / 2, (1 + level) / 2])
    return spread * math.sqrt(df / low), spread * math.sqrt(df / high)


def spread_and_floor(outcomes: Numbers) -> tuple[Numbers, Numbers]:
    """How the rates of (retrains, shared seeds) spread, and how much the seeds alone explain."""
    retrains, seeds = outcomes.shape[-2:]
    solved = outcomes.sum(-2)
    discordance = (2 * solved * (retrains - solved)).mean(-1) / (retrains * (retrains - 1))
    return outcomes.mean(-1).std(-1, ddof=1), np.sqrt(discordance / (2 * seeds))


def beyond_floor(spread: Numbers, floor: Numbers) -> Numbers:
    return np.sqrt(np.maximum(spread**2 - floor**2, 0))


def retrain_score(
    difference: Numbers, variance: Numbers, sigma: Numbers, margin: Numbers
) -> Numbers:
    """Student's t for one retrain in each arm. `variance` is the evaluation's."""
    return (difference + margin) / np.sqrt(np.maximum(variance + 2 * sigma**2, 1e-300))


def log_evidence(weighted_sum: Numbers, precision: Numbers, scale: float) -> Numbers:
    """The log of an e-value that a mean is above zero, valid however often it is read.

    It mixes Gaussian likelihood ratios over means from a half-normal of the given scale.
    """
    z = weighted_sum / np.sqrt(precision + scale**-2)
    return math.log(2) + scipy.special.log_ndtr(z) + z * z / 2 - np.log1p(scale**2 * precision) / 2


def t_constant(df: int) -> float:
    """What replaces 2.80 when sigma is itself an estimate."""
    # With two retrains in each arm and sigma 1, the effect is the number of standard errors.
    return least(lambda step: power(1, step / 1e6, 2, df) >= 0.8, 0, 20 * 10**6) / 1e6


def detectable_effect(sigma: float, retrains: int, constant: float = NORMAL_CONSTANT) -> float:
    return constant * sigma * math.sqrt(2 / retrains)


def retrains_needed(sigma: float, effect: float, constant: float = NORMAL_CONSTANT) -> int:
    return max(1, math.ceil(2 * (constant * sigma / effect) ** 2))


def power(sigma: float, effect: float, retrains: int, df: int | None = None) -> float:
    """At a two-sided 5%, with sigma known or estimated on `df` degrees of freedom."""
    shift = effect / (sigma * math.sqrt(2 / retrains))
    if df is None:
        return float(scipy.special.ndtr(shift - scipy.special.ndtri(0.975)))
    return float(
        1 - np.nan_to_num(scipy.special.nctdtr(df, shift, scipy.special.stdtrit(df, 0.975)))
    )


def ratio_interval(ratio: float, df_above: int, df_below: int) -> tuple[float, float]:
    """The 95% interval of a ratio of two spreads."""
    high, low = scipy.special.fdtri(df_above, df_below, [0.975, 0.025])
    return ratio / math.sqrt(high), ratio / math.sqrt(low)


def selection_inflation(outcomes: Numbers, resamples: int = 1000) -> float:
    """How much picking the best row of (checkpoints, shared seeds) flatters its rate."""
    rng, seeds = np.random.default_rng(0), outcomes.shape[1]
    # Seeds with the same outcomes are interchangeable, which keeps a long history cheap.
    patterns, counts = np.unique(outcomes, axis=1, return_counts=True)
    rates = rng.multinomial(seeds, counts / seeds, resamples) @ patterns.T.astype(float) / seeds
    return float((rates.max(axis=1) - outcomes.mean(axis=1)[rates.argmax(axis=1)]).mean())
