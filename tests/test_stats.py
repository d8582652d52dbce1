"""Reference values are from statsmodels, scipy and exact path counting."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pytest_rollout.stats.binomial import chance_of_reaching, successes_needed, tail
from pytest_rollout.stats.critical import critical_value, pass_chance
from pytest_rollout.stats.paired import holm, mcnemar, tango
from pytest_rollout.stats.search import interval
from pytest_rollout.stats.wilson import wilson

close = partial(pytest.approx, abs=1e-7)


@pytest.mark.parametrize(
    ("successes", "episodes", "percent"),
    [(0, 5, [0, 43]), (3, 5, [23, 88]), (5, 5, [57, 100]), (50, 50, [93, 100])],
)
def test_wilson_in_percent(successes, episodes, percent):
    assert [round(100 * end) for end in wilson(successes, episodes)] == percent


@given(st.integers(0, 5000), st.integers(0, 5000))
def test_wilson_agrees_with_scipy(successes, failures):
    episodes = successes + failures + (not successes)
    expected = stats.binomtest(successes, episodes).proportion_ci(method="wilson")
    assert wilson(successes, episodes) == close((expected.low, expected.high))


def test_exact_tails():
    assert tail(0, 20, 0.5) == 1
    assert tail(45, 50, 0.8) == close(0.04802721937073359)
    assert (mcnemar(0, 0), mcnemar(5, 0), mcnemar(12, 3)) == close((1, 0.03125, 0.017578125))


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == close([0.03, 0.06, 0.06, 0.02])
    assert holm([0.02, 0.02, 1.0]) == close([0.06, 0.06, 1.0])


@pytest.mark.parametrize(
    ("counts", "score", "limits"),
    [
        ((20, 0, 0), 1.4907119849998598, (-0.16112515805281935, 0.16112515805281935)),
        ((20, 0, 20), 4.944132324730441, (0.6777496838943613, 1.0)),
        ((20, 20, 0), -4.0451991747794525, (-1.0, -0.6777496838943613)),
        ((21, 7, 1), -1.4713332163625177, (-0.5172322764213774, -0.02600303248086851)),
        ((200, 12, 9), 3.1604435794454995, (-0.06358632852745237, 0.03210735947311303)),
    ],
)
def test_tango(counts, score, limits):
    assert tango(*counts, 0.1) == close(score)
    assert interval(partial(tango, *counts), 1.959964) == close(limits)


@pytest.mark.parametrize(
    ("pairs", "margin", "value"),
    [(20, 0.2, 1.826), (50, 0, 1.698), (50, 0.1, 1.665), (200, 0, 1.698), (200, 0.1, 1.706)],
)
def test_critical_values_for_one_look(pairs, margin, value):
    assert critical_value((pairs,), margin, 0.05) == value


def test_pass_chance_equals_a_count_of_every_outcome():
    chances = {"broke": 0.25, "fixed": 0.15, "tie": 0.6}
    expected = sum(
        np.prod([chances[pair] for pair in path])
        for path in product(chances, repeat=8)
        if any(
            tango(n, path[:n].count("broke"), path[:n].count("fixed"), 0.1) >= 1.2
            for n in (2, 4, 8)
        )
    )
    assert pass_chance((2, 4, 8), 0.1, 0.25, 0.15)(1.2) == close(expected)


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.1])
@pytest.mark.parametrize("margin", [0, 0.005, 0.02, 0.1])
@pytest.mark.parametrize("looks", [(81, 162, 324), (330,), (450,), (600,), (400, 800, 1600)])
def test_the_gaussian_value_keeps_alpha(looks, margin, alpha):
    value = critical_value(looks, margin, alpha)
    for fixing in (0, 0.002, 0.005, 0.01, 0.03, 0.1, 0.3, (1 - margin) / 2):
        assert pass_chance(looks, margin, fixing + margin, fixing)(value) <= alpha


def test_one_look_at_a_floor_is_the_exact_binomial_test():
    assert successes_needed((28,), 0.9, 0.05) == (29,)
    assert successes_needed((29,), 0.9, 0.05) == (29,)
    assert successes_needed((50,), 0.8, 0.05) == (45,)


@pytest.mark.parametrize(("seeds", "floor"), [(5, 0.5), (20, 0.7), (64, 0.9), (1000, 0.3)])
def test_a_policy_on_the_floor_rarely_passes_any_look(seeds, floor):
    looks = (seeds, 2 * seeds, 4 * seeds)
    needed = successes_needed(looks, floor, 0.05)
    draws = np.random.default_rng(0).binomial([seeds, seeds, 2 * seeds], floor, (200_000, 3))
    simulated = (draws.cumsum(axis=1) >= needed).any(axis=1).mean()
    exact = chance_of_reaching(needed, looks, floor)
    assert 0.025 < exact <= 0.05
    assert simulated == pytest.approx(exact, abs=0.002)
