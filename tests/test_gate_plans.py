"""Early stop, unpaired runs and recipes. Reference values are from scipy and exact counting."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import make_run
from scipy import stats
from test_stats import close

from pytest_rollout.gates import selftest
from pytest_rollout.gates.decision import decide, settle
from pytest_rollout.gates.outlook import what_ship_takes
from pytest_rollout.gates.paired import Flips
from pytest_rollout.gates.stream import watch_pairs
from pytest_rollout.records.calibration import Calibration
from pytest_rollout.records.protocol import Plan
from pytest_rollout.stats import retrain, sequential, unpaired
from pytest_rollout.stats.paired import likelihood_root, pairs_needed
from pytest_rollout.stats.search import interval
from pytest_rollout.stats.unpaired import Counts

EARLY = Plan(stop_early=True)


def counts(successes, episodes):
    return Counts(np.atleast_1d(successes), np.atleast_1d(episodes))


def calibration(sigma, tasks=("task0",), rates=(0.5, 0.9)):
    return Calibration(
        name="ours",
        sigma=sigma,
        spread=sigma,
        spread_interval=(0, 1),
        df=7,
        rates=rates,
        tasks=[(task, 3 * sigma) for task in tasks],
    )


def test_likelihood_root():
    assert likelihood_root(20, 0, 0, 0.1) == close(2.052905410951282)
    assert likelihood_root(21, 7, 1, 0.1) == close(-1.5170602891159446)
    limits = interval(lambda margin: likelihood_root(200, 12, 9, margin), 2.5)
    assert limits == close((-0.07594757346185262, 0.044370721546501464))


@pytest.mark.parametrize(
    ("total", "margin", "k"),
    [(20, 0.2, 2.308), (50, 0, 2.331), (50, 0.1, 2.341), (200, 0.1, 2.389), (500, 0.1, 2.388)],
)
def test_sequential_critical_values(total, margin, k):
    assert sequential.paired_k(total, margin, 0.05) == k


def test_sequential_floors_and_the_table():
    assert (sequential.floor_k(50, 0.8, 0.05), sequential.floor_k(200, 0.9, 0.05)) == (2.352, 2.389)
    assert sequential.paired_k(150, 0.1, 0.05) == sequential.count_paired_k(150, 0.1, 0.05)


@pytest.mark.parametrize("alpha", [0.005, 0.05, 0.1])
def test_the_gaussian_k_is_above_the_exact_one(alpha):
    k = sequential.unbroken_watch_k(alpha)
    assert k >= sequential.count_paired_k(140, 0.03, alpha)
    assert k >= max(sequential.floor_k(1000, floor, alpha) for floor in (0.5, 0.97))


@pytest.mark.parametrize(
    ("pattern", "margin", "stops_at", "verdict"),
    [
        ("+", 0.1, 38, "SHIP"),
        ("+", 0, 59, "UNRESOLVABLE"),
        ("b", 0.1, 8, "HOLD"),
        ("f++", 0, 19, "SHIP"),
    ],
)
def test_a_run_and_a_stream_stop_at_the_same_pair(pattern, margin, stops_at, verdict):
    plan, outcomes = Plan(stop_early=True, margin=margin), (pattern * 200)[:200]
    run = make_run(outcomes, plan=plan)
    assert (settle(run).stopped_after, decide(run).verdict) == (stops_at, verdict)
    streamed = list(watch_pairs(((o in "+b", o in "+f") for o in cycle(pattern)), plan, 200))
    assert (len(streamed), streamed[-1].reasons) == (stops_at, decide(run).reasons)


@given(st.text("++-bff", min_size=30, max_size=30), st.integers(1, 120))
def test_an_early_stop_does_not_depend_on_how_far_the_workers_got(outcomes, arrived):
    whole = make_run(outcomes, outcomes[::-1], plan=EARLY)
    order = np.argsort(whole.episodes["seed"], kind="stable")
    partial = replace(whole, episodes=whole.episodes.take(order[:arrived]))
    if arrived // 4 >= settle(whole).stopped_after:
        assert decide(partial) == decide(whole)
    else:
        assert decide(partial).verdict == "INVALID"


def test_an_early_ship_waits_for_twenty_seeds_of_each_task():
    assert settle(make_run("f" * 40, "f" * 40, plan=EARLY)).stopped_after == 20
    assert decide(make_run("f" * 40, "f" * 30, plan=EARLY)).verdict == "INVALID"


def test_28_fixed_of_500_ship():
    decision = decide(make_run("+" * 264 + "-" * 208 + "f" * 28))
    assert decision.verdict == "SHIP"
    assert "McNemar p = 3.73e-09" in decision.reasons[0]


@pytest.mark.parametrize(
    ("plan", "verdict"),
    [
        (Plan(margin=0), "SHIP"),
        (Plan(margin=0, best_of=8), "COLLECT-MORE"),
        (Plan(margin=0, best_of=8, looks=1), "UNRESOLVABLE"),
        (Plan(margin=0, min_effect=0.15), "COLLECT-MORE"),
        (Plan(margin=0, alpha=0.01), "COLLECT-MORE"),
    ],
)
def test_settings_change_the_bar(plan, verdict):
    assert decide(make_run("+" * 84 + "f" * 12 + "b" * 3, plan=plan)).verdict == verdict


def test_a_pooled_floor_judges_all_tasks_together():
    run = make_run("+" * 20, "+" * 14 + "-" * 6, plan=Plan(min_rate=0.6))
    assert (
        "All tasks together is shown to be above its floor of 60%, at 34/40"
        in decide(run).reasons[-1]
    )


def test_the_chance_to_settle_follows_the_evidence():
    nearly, hardly = decide(make_run("+" * 36)), decide(make_run("+" * 16 + "bbf"))
    assert nearly.verdict == hardly.verdict == "COLLECT-MORE"
    assert nearly.chance_to_settle > 0.8 > 0.3 > hardly.chance_to_settle


def test_what_ship_takes_is_what_the_gate_then_asks():
    assert what_ship_takes(make_run("+" * 64, min_rate=0.7).protocol) == [
        "a floor of 70% needs 53 of 64",
        "the comparison needs, of 64 pairs, at most 1 broken if none are fixed",
    ]
    assert [decide(make_run("+" * (64 - b) + "b" * b)).verdict == "SHIP" for b in (1, 2)] == [
        True,
        False,
    ]
    assert (
        "too small ever"
        in what_ship_takes(make_run("+" * 5, paired=False, min_rate=0.9).protocol)[0]
    )


def test_sizing():
    z = stats.norm.ppf(0.95)
    assert [pairs_needed(*case, z) for case in [(0, 0, 0.1), (0.32, 0, 0.1), (0.3, 0.1, 0)]] == [
        29,
        198,
        180,
    ]
    assert retrain.retrains_needed(3.3, 5) == 7
    assert retrain.t_constant(7) == pytest.approx(3.2697621494, abs=1e-5)


def test_newcombe():
    assert unpaired.newcombe(counts(48, 80), counts(56, 70)) == close(
        (0.05243147240, 0.33387265403)
    )
    assert unpaired.newcombe(counts(0, 10), counts(10, 10)) == close((0.6075093504305241, 1.0))


@given(*[st.integers(0, 300)] * 4)
def test_fisher_agrees_with_scipy(old, old_misses, new, new_misses):
    table = [[new, new_misses + 1], [old, old_misses + 1]]
    ours = unpaired.fisher(counts(old, sum(table[1])), counts(new, sum(table[0])))
    assert ours[0] == close(stats.fisher_exact(table, "less").pvalue)


@pytest.mark.parametrize("margin", [0, 0.1])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (3, 3),
        (5, 5),
        (10, 10),
        (10, 50),
        (50, 10),
        (20, 20),
        (100, 100),
        (100, 500),
        (900, 100),
        (400, 400),
    ],
)
def test_one_unpaired_look_keeps_alpha_exactly(before, after, margin):
    old, new = (each.reshape(-1, 1) for each in np.mgrid[: before + 1, : after + 1])
    score = unpaired.score(counts(old, before), counts(new, after), margin)
    passes = score >= unpaired.critical_value((1,), before, after, margin, 0.05)
    rates = np.linspace(margin, 1, 90)
    chances = stats.binom.pmf(old, before, rates) * stats.binom.pmf(new, after, rates - margin)
    assert chances[passes].sum(axis=0).max() <= 0.05


def test_another_mix_of_tasks_does_not_look_like_a_gain():
    old, new = counts([9, 9], [10, 90]), counts([81, 1], [90, 10])
    assert unpaired.difference(old, new) == close(0)


def test_unpaired_runs_get_the_same_labels():
    run = make_run("f" * 60, "+" * 5 + "b" * 15, "+" * 6 + "b" * 4, "+" * 5, "+" * 30)
    decision = decide(replace(run, unpaired=True))
    assert decision.verdict == "HOLD"
    assert "unpaired, 5/20 against 20/20" in decision.reasons[0]
    labels = [task["label"] for task in decision.gates[0]["tasks"]]
    assert labels == ["OK", "REGRESSED", "SUSPECT", "UNDERPOWERED", "OK"]


def test_retrain_statistics():
    assert retrain.sigma_interval(3.3, 7) == close((2.1818746911434244, 6.716397899574553))
    flips = Flips(500, 20, 48)
    score = retrain.retrain_score(flips.difference, flips.variance, 0.033848401523768966, 0)
    assert score == close(1.1074123612936946)


@pytest.mark.parametrize(
    ("sigma", "outcomes", "verdict"),
    [
        (0.0, "+" * 300 + "-" * 132 + "b" * 20 + "f" * 48, "SHIP"),
        (0.034, "+" * 300 + "-" * 132 + "b" * 20 + "f" * 48, "UNRESOLVABLE"),
        (0.034, "+" * 300 + "-" * 100 + "f" * 100, "SHIP"),
        (0.034, "+" * 300 + "-" * 100 + "b" * 100, "HOLD"),
        (0.034, "+" * 20 + "-" * 400 + "f" * 80, "INVALID"),
        (0.0, "+++-f", "UNRESOLVABLE"),
    ],
)
def test_a_recipe_must_beat_its_retraining_noise(sigma, outcomes, verdict):
    decision = decide(make_run(outcomes, plan=Plan(margin=0, calibration=calibration(sigma))))
    assert decision.verdict == verdict
    assert verdict == "INVALID" or decision.question == "recipe"


def test_a_task_may_move_as_much_as_retraining_moves_it():
    tasks = ["+" * 50 + "f" * 50, "+" * 85 + "b" * 15]
    assert decide(make_run(*tasks)).verdict == "HOLD"
    fitting = calibration(0.03, ("task0", "task1"))
    assert decide(make_run(*tasks, plan=Plan(calibration=fitting))).verdict == "SHIP"
    collapsed = make_run("+" * 10 + "f" * 90, "+" * 10 + "b" * 90, plan=Plan(calibration=fitting))
    assert "task1 regressed" in decide(collapsed).reasons[0]


@pytest.mark.parametrize(
    ("misfit", "cause"),
    [
        (calibration(0.03, ("other",)), "its tasks are other, not task0"),
        (Calibration.open("pusht-dp"), "it is from pusht"),
        (Calibration.open("pusht-dp-rebuilt"), "below its own sampling floor"),
    ],
)
def test_a_calibration_from_elsewhere_is_refused(misfit, cause):
    decision = decide(make_run("+++-" * 20, plan=Plan(calibration=misfit)))
    assert decision.verdict == "INVALID"
    assert cause in decision.reasons[0]


def test_the_gates_keep_their_promises():
    assert [promise for promise in selftest.promises(4000, 0) if not promise.is_kept] == []


def test_the_selftest_notices_a_broken_gate(monkeypatch):
    monkeypatch.setattr("pytest_rollout.gates.paired.critical_value", lambda *_: 1.645)
    assert not next(selftest.promises(4000, 0)).is_kept
