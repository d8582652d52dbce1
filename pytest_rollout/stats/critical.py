"""The value that Tango's score must reach, so that all of a plan's looks together keep alpha."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

from pytest_rollout.stats.paired import tango
from pytest_rollout.stats.search import least

STEPS_PER_UNIT = 1000
HIGHEST = 20 * STEPS_PER_UNIT
EXACT_UP_TO = 400
"""Pairs at the last look. Counting outcomes exactly takes too long above this."""


@cache
def critical_value(looks: tuple[int, ...], margin: float, alpha: float) -> float:
    """The least score that a candidate worse by `margin` reaches with a chance of at most `alpha`.

    That holds whatever share of the pairs flip. `looks` gives the number of pairs at each look.
    """
    if looks[-1] > EXACT_UP_TO:
        # Counts move in steps and overshoot the Gaussian value, most when flips are rare.
        return gaussian_value(looks, alpha) + 0.12 + 3 * max(0, alpha - 0.05)
    value = 0
    # Coarse to fine: most flip rates then only confirm the value that another has set.
    for step in sorted(range(201), key=lambda step: -math.gcd(step, 200)):
        fixing = (1 - margin) / 2 * math.sin(step * math.pi / 400) ** 2
        chance = pass_chance(looks, margin, breaking=fixing + margin, fixing=fixing)
        if chance(value / STEPS_PER_UNIT) > alpha:
            value = _least_within(chance, alpha, value)
    return value / STEPS_PER_UNIT


def _least_within(chance: Callable[[float], float], alpha: float, low: int = 0) -> int:
    return least(lambda value: chance(value / STEPS_PER_UNIT) <= alpha, low, HIGHEST)


def pass_chance(
    looks: tuple[int, ...], margin: float, breaking: float, fixing: float
) -> Callable[[float], float]:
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


def gaussian_value(looks: tuple[int, ...], alpha: float) -> float:
    """The critical value in the limit of many pairs, where the score is a Brownian motion."""
    times = np.array(looks) / looks[-1]
    edges = np.linspace(-8, 8, 802)
    spacing = edges[1] - edges[0]
    steps = [np.diff(special.ndtr(edges / math.sqrt(t))) for t in np.diff(times, prepend=0)]

    def chance(value: float) -> float:
        short = np.zeros(len(edges) - 1)
        short[len(short) // 2] = 1
        for time, step in zip(times, steps, strict=True):
            below = np.clip((value * math.sqrt(time) - edges[:-1]) / spacing, 0, 1)
            short = np.convolve(short, step, "same") * below
        return float(1 - short.sum())

    return _least_within(chance, alpha) / STEPS_PER_UNIT
