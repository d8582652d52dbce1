import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import make_run

from pytest_rollout import SetupError
from pytest_rollout.gates.decision import decide
from pytest_rollout.records import store
from pytest_rollout.records.run import Run


@pytest.mark.parametrize(
    ("tasks", "options", "verdict", "reason"),
    [
        (["+" * 64], {}, "SHIP", "no more than 10 pp worse"),
        (["+" * 20], {}, "COLLECT-MORE", "could still be more than 10 pp worse"),
        (["+" * 20], {"look": 4}, "UNRESOLVABLE", "could still be"),
        (["+" * 472 + "f" * 28], {}, "SHIP", "0 broke and 28 got fixed"),
        (["+" * 50 + "b" * 14], {}, "HOLD", "shown to be worse"),
        (["-" * 64], {}, "COLLECT-MORE", "never succeeded"),
        # Shown worse, but by less than the margin and the minimum effect.
        (["+" * 970 + "b" * 30], {}, "SHIP", "-3.0 pp"),
        (["+" * 1860 + "b" * 140], {}, "HOLD", "shown to be worse"),
        (["f" * 60, "+" * 10 + "b" * 10], {}, "HOLD", "task1 regressed"),
        (["f" * 60, "+" * 7 + "b" * 3], {}, "COLLECT-MORE", "task1 may have regressed"),
        (["f" * 60, "+" * 5], {}, "SHIP", "fewer than 10 seeds: task1"),
        (["+" * 28 + "-" * 4], {"paired": False, "min_rate": 0.7}, "SHIP", "at 28/32"),
        (["+" * 27 + "-" * 5], {"paired": False, "min_rate": 0.7}, "COLLECT-MORE", "needs 28"),
        (["+" * 5], {"paired": False, "min_rate": 0.7}, "COLLECT-MORE", "too few seeds"),
        (["f" * 12 + "-" * 20], {"min_rate": 0.7}, "HOLD", "below its floor of 70%"),
        (["+" * 64], {"paired": False}, None, "no gate"),
    ],
)
def test_the_verdict_table(tasks, options, verdict, reason):
    decision = decide(make_run(*tasks, **options))
    assert decision.verdict == verdict
    assert reason in " ".join(decision.reasons)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"start": "elsewhere"}, "different starts on seeds 1000-1063"),
        ({"success": False, "ending": "diverged"}, "baseline ended as diverged"),
    ],
)
def test_a_broken_baseline_does_not_flatter_the_candidate(edit, reason):
    decision = decide(make_run("+" * 64, edit=lambda row: edit if row["arm"] == "baseline" else {}))
    assert decision.verdict == "INVALID"
    assert reason in decision.reasons[0]


def test_tasks_that_share_their_starts_count_each_start_once():
    assert decide(make_run(*["+" * 20] * 4)).verdict == "SHIP"
    decision = decide(make_run(*["+" * 20] * 4, edit=lambda row: {"start": str(row["seed"])}))
    assert (decision.verdict, decision.gates[0]["pairs"]) == ("COLLECT-MORE", 20)


outcomes = st.text("+-bf", min_size=24, max_size=24)


@given(outcomes, outcomes, st.randoms(use_true_random=False))
def test_the_verdict_ignores_finishing_order_and_agrees_with_its_interval(one, two, random):
    run = make_run(one, two)
    order = np.array(random.sample(range(96), 96))
    decision = decide(run)
    assert decide(Run(run.protocol, run.episodes.take(order))) == decision
    (gate,) = decision.gates
    assert gate["within_margin"] == (gate["interval"][0] >= -0.1)
    assert gate["shown_worse"] == (gate["interval"][1] <= 0)


@given(outcomes, outcomes)
def test_a_stored_run_gives_the_same_decision(tmp_path_factory, one, two):
    folder, run = tmp_path_factory.getbasetemp(), make_run(one, two, min_rate=0.3)
    store.write_run(folder, run, {})
    assert decide(store.read_run(folder)) == decide(run)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-20], "Cannot read"),
        (lambda text: text.replace("run/1", "run/99"), "upgrade pytest-rollout"),
        (lambda text: json.dumps([text]), "has the format None"),
        (lambda text: text.replace('"success": true', '"success": null'), "episodes.0.success"),
    ],
)
def test_a_damaged_run_is_refused(tmp_path, damage, cause):
    store.write_run(tmp_path, make_run("++"), {})
    (tmp_path / "run.json").write_text(damage((tmp_path / "run.json").read_text()))
    with pytest.raises(SetupError, match=cause):
        store.read_run(tmp_path)


def test_one_task_with_only_invalid_actions_is_a_broken_set_up():
    def edit(row):
        return {"success": False, "ending": "invalid_action"} if row["task"] == "task1" else {}

    assert (
        "in task1 ended as invalid_action"
        in decide(make_run("+" * 64, "+" * 64, edit=edit)).reasons[0]
    )
