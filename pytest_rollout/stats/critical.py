"""The value that Tango's score must reach, so that all of a plan's looks together keep alpha."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import scipy

from pytest_rollout.stats.paired import tango
from pytest_rollout.stats.search import Numbers, least_value

EXACT_UP_TO = 320
"""Pairs at the last look. Counting outcomes exactly takes too long above this."""

Chance = Callable[[float], float]
"""The chance of passing, for a critical value."""


@cache
def critical_value(looks: tuple[int, ...], margin: float, alpha: float) -> float:
    """The least score that a candidate worse by `margin` reaches with a chance of at most `alpha`.

    That holds whatever share of the pairs flip. `looks` gives the number of pairs at each look.
    """
    if looks[-1] > EXACT_UP_TO:
        return padded_gaussian_value(looks, alpha)
    return worst_case_value(partial(pass_chance, looks, margin), margin, alpha)


@cache
def padded_gaussian_value(looks: tuple[int, ...], alpha: float) -> float:
    # Counts move in steps and overshoot the Gaussian value, most when flips are rare.
    return gaussian_value(looks, alpha) + 0.12 + 3 * max(0, alpha - 0.05)


def worst_case_value(
    chance_at: Callable[[float, float], Chance], margin: float, alpha: float
) -> float:
    """Keeps `alpha` for all chances (breaking, fixing) of a candidate that is `margin` worse."""
    value = 0.0
    # Coarse to fine: most flip rates then only confirm the value that another has set.
    for step in sorted(range(201), key=lambda step: -math.gcd(step, 200)):
        fixing = (1 - margin) / 2 * math.sin(step * math.pi / 400) ** 2
        chance = chance_at(fixing + margin, fixing)
        if chance(value) > alpha:
            value = least_value(chance, alpha, value)
    return value


def pass_chance(looks: tuple[int, ...], margin: float, breaking: float, fixing: float) -> Chance:
    """The exact chance that the score reaches a given value at any look.

    The joint distribution of (broke, fixed) is carried from look to look by FFT. Counts wrap
    around a grid that is just wide enough for those that can plausibly occur.
    """
    chances = (breaking, fixing)
    rows, columns = (8 * int(math.sqrt(looks[-1] * p * (1 - p)) * 1.25 + 2) for p in chances)
    one_pair = (
        (1 - breaking - fixing)
        + breaking * np.exp(-2j * np.pi * np.fft.fftfreq(rows))[:, None]
        + fixing * np.exp(-2j * np.pi * np.fft.rfftfreq(columns))
    )

    def counts(pairs: int, chance: float, size: int) -> np.ndarray:
        first = max(0, round(pairs * chance) - size // 2)
        return first + (np.arange(size) - first) % size

    added = [one_pair ** int(pairs) for pairs in np.diff(looks, prepend=0)]
    scores = [
        tango(pairs, counts(pairs, breaking, rows)[:, None], counts(pairs, fixing, columns), margin)
        for pairs in looks
    ]

    def chance(value: float) -> float:
        short = None
        for step, score in zip(added, scores, strict=True):
            spectrum = step if short is None else step * np.fft.rfft2(short)
            short = np.fft.irfft2(spectrum, (rows, columns)) * (score < value)
        assert short is not None
        return float(1 - short.sum())

    return chance


def gaussian_value(
    looks: Numbers, alpha: float, boundary: Callable[[float], Numbers] = lambda value: value
) -> float:
    """The critical value in the limit of many pairs, for looks that grow by a constant factor."""
    edges = np.linspace(-7, 7, 401)
    centres, spacing = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    kept = math.sqrt(looks[0] / looks[1]) if len(looks) > 1 else 0
    step = np.diff(scipy.special.ndtr((edges - kept * centres[:, None]) / math.sqrt(1 - kept**2)))

    def chance(value: float) -> float:
        short = np.diff(scipy.special.ndtr(edges))
        for bound in np.broadcast_to(boundary(value), len(looks)):
            short = (short * np.clip((bound - edges[:-1]) / spacing, 0, 1)) @ step
        return float(1 - short.sum())

    return least_value(chance, alpha)
