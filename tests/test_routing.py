"""`rollout route`: the choice of routes, what it claims, and what it refuses."""

import hashlib
import json

import numpy as np
import pytest
from past import RETRAINS, paired_matrix, solved, write_matrix, write_table
from scipy import stats
from test_gate_commands import as_json, rollout

from pytest_rollout.release.budget import budget
from pytest_rollout.release.held_out import held_out
from pytest_rollout.report.document import Section, as_text
from pytest_rollout.stats.routing import Contest, Outcomes
from pytest_rollout.stats.unpaired import Counts

OUTCOMES = {
    "old": {"cup": solved(20, 60), "lid": solved(40, 60), "peg": solved(50, 60)},
    "new": {"cup": solved(50, 60), "lid": solved(43, 60), "peg": solved(20, 60)},
}


@pytest.fixture
def matrix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return paired_matrix(tmp_path / "matrix.json", OUTCOMES)


def build(*arguments):
    return as_json("route", "build", *arguments)


def routes(release):
    return {route["task"]: route["candidate"] for route in release["routes"]}


def refusal(*arguments):
    result = rollout("route", "build", *arguments)
    assert result.exit_code == 12, result.output
    return result.output


def test_a_name_cannot_act_on_the_terminal():
    name = "cup\x1b[2J\n::error::"
    lines = as_text([Section("", [name], [[name]], [name])]).splitlines()
    assert [line.strip() for line in lines] == ["cup\\x1b[2J ::error::"] * 3


def test_a_task_switches_only_on_a_significant_lead(matrix, tmp_path):
    result = rollout("route", "build", matrix, "--incumbent", "old", "--out", "out/release.json")
    assert result.output.startswith("SWITCH 1 of 3 tasks: cup to new.")
    release = json.loads((tmp_path / "out/release.json").read_text())
    assert routes(release) == {"cup": "new", "lid": "old", "peg": "old"}
    assert [route["p_value"] for route in release["routes"]] == pytest.approx([0.5**30, 0.125, 1])
    assert release["optimistic_gain"] == pytest.approx(0.5 / 3)
    assert release["inputs"][0]["sha256"] == hashlib.sha256(matrix.read_bytes()).hexdigest()
    gains = {name: each["gain"] for name, each in release["held_out"].items()}
    assert gains["abstaining"] == pytest.approx(0.5 / 3, abs=0.005)
    assert gains["incumbent"] == 0 < gains["random"] < gains["routed"] <= gains["oracle"]
    random = release["held_out"]["random"]
    assert (random["worst_task"], random["damaged_tasks"]) == ("peg", pytest.approx(0.5))
    assert "which is optimistic" in (tmp_path / "out/release.md").read_text()


def test_unpaired_results_are_judged_by_fishers_test(tmp_path):
    matrix = write_matrix(tmp_path / "m.json", OUTCOMES)
    lid = build(matrix, "--incumbent", "old")["routes"][1]
    expected = stats.fisher_exact([[43, 17], [40, 20]], alternative="greater").pvalue
    assert (lid["paired"], lid["p_value"]) == (False, pytest.approx(expected))
    assert build(matrix, "--incumbent", "old", "--pair-by-position")["routes"][1]["paired"]


def test_the_challengers_share_alpha(tmp_path):
    two = {"old": {"cup": solved(20, 60)}, "new": {"cup": solved(25, 60)}}
    three = two | {"other": {"cup": solved(10, 60)}}
    assert routes(build(paired_matrix(tmp_path / "2.json", two), "--incumbent=old"))["cup"] == "new"
    assert (
        routes(build(paired_matrix(tmp_path / "3.json", three), "--incumbent=old"))["cup"] == "old"
    )


@pytest.mark.parametrize(
    "given", [["lid=new", "old"], ["*=old", "lid=new"], ["fleet.csv"], ["fleet.json"]]
)
def test_the_incumbent_may_differ_by_task(matrix, tmp_path, given):
    write_table(tmp_path / "fleet.csv", "task,candidate", [["lid", "new"], ["*", "old"]])
    (tmp_path / "fleet.json").write_text('{"lid": "new", "*": "old"}')
    release = build(matrix, *(f"--incumbent={each}" for each in given))
    assert [route["incumbent"] for route in release["routes"]] == ["old", "new", "old"]
    assert len(release["inputs"]) == 1 + given[0].startswith("fleet")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--incumbent=odl"], "no candidate 'odl'. Choose from: old, new"),
        (["--incumbent=cup=old"], "None is given for lid, peg"),
        (["--incumbent=old", "--incumbent=cop=new"], "no task cop"),
        (["--incumbent=old", "--incumbent=new"], "Both old and new"),
        (["--incumbent=gone.csv"], "Cannot read the incumbents"),
        (["--incumbent=old", "--policy-path=nwe=x"], "no candidate nwe"),
        (["--incumbent=old", "--alpha=5"], "alpha"),
    ],
)
def test_a_wrong_option_is_named(matrix, arguments, cause):
    assert cause in refusal(matrix, *arguments)


@pytest.mark.parametrize(
    ("outcomes", "fields", "cause"),
    [
        ({"old": OUTCOMES["old"]}, {}, "found 1"),
        (OUTCOMES | {"new": {"cup": solved(5, 60)}}, {}, "different tasks"),
        ({"old": {"a": [1, 0]}, "new": {"a": [0, 1]}}, {}, "fewer than 4 episodes"),
        ({"old": {"a": [1, 0, 1, 0, None]}, "new": {"a": [0, 1, 1, 0, 1]}}, {}, "no outcome"),
        ({"old": {"a": [1, 0.5]}}, {}, "is not a matrix"),
        (OUTCOMES, {"seeds": {"cup": [1, 2]}}, "which has 2 seeds"),
    ],
)
def test_results_that_cannot_be_routed_are_refused(tmp_path, outcomes, fields, cause):
    assert cause in refusal(
        write_matrix(tmp_path / "m.json", outcomes, **fields), "--incumbent=old"
    )


def test_nothing_is_overwritten_or_half_written(matrix, tmp_path):
    (tmp_path / "release.md").write_text("notes")
    assert "Name a new file" in refusal(matrix, "--incumbent=old", "--out=release.json")
    assert (tmp_path / "release.md").read_text() == "notes"
    assert not (tmp_path / "release.json").exists()


def test_names_stay_text_in_the_report(matrix, tmp_path):
    name = "<b>|x=[1](y)"
    paired_matrix(matrix, {"old": {name: solved(5, 40)}, name: {name: solved(35, 40)}})
    release = build(matrix, f"--incumbent={name}=old", "--report=report.md")
    assert routes(release) == {name: name}
    assert not {"<", "["} & set((tmp_path / "report.md").read_text())


def blocks_table(path, sizes):
    rates = {("old", "a"): 0.2, ("old", "b"): 0.6, ("new", "a"): 1.0, ("new", "b"): 0.5}
    rows = [
        [who, "cup", block, int(success)]
        for (who, block), size in zip(rates, sizes, strict=True)
        for success in solved(round(rates[who, block] * size), size)
    ]
    return write_table(path, "candidate,task,block,success", rows)


def test_a_switch_that_reverses_in_a_block_is_flagged(tmp_path):
    table = blocks_table(tmp_path / "t.csv", [40, 20, 80, 40])
    [route] = build(table, "--incumbent=old")["routes"]
    assert route["blocks"] == pytest.approx({"a": 0.8, "b": -0.1})
    assert "reverses in b (-10.0 pp)" in rollout("route", "build", table, "--incumbent=old").output


def test_different_block_mixes_are_refused(tmp_path):
    text = refusal(blocks_table(tmp_path / "t.csv", [40, 20, 20, 40]), "--incumbent=old")
    assert "old has 40 in a, 20 in b, and new has 20 in a, 40 in b" in text


def test_each_half_has_half_of_every_block():
    block = np.repeat([0, 1, 2], [10, 7, 5])
    ran = np.ones((2, len(block)), bool)
    halves = Outcomes(ran, ran, block, True).halves(np.random.default_rng(0), 400)
    assert [set(halves[:, block == b].sum(1)) for b in range(3)] == [{5}, {3, 4}, {2, 3}]
    assert halves.mean(axis=0) == pytest.approx(0.5, abs=0.1)


def test_counts_do_not_pass_for_agreeing_episodes(tmp_path):
    rng = np.random.default_rng(0)
    rows = [[f"c{c}", f"t{t}", rng.binomial(40, 0.5), 40] for c in range(6) for t in range(40)]
    release = build(
        write_table(tmp_path / "t.csv", "version,task,successes,episodes", rows), "--incumbent=c0"
    )
    scored = release["held_out"]
    assert scored["routed"]["rate"] == pytest.approx(scored["random"]["rate"], abs=0.03)


@pytest.mark.parametrize("paired", [True, False])
def test_routing_among_identical_candidates_gains_nothing_held_out(paired):
    rng, gains, covered, in_sample, switches = np.random.default_rng(1), [], [], [], []
    for _ in range(40):
        # Starts differ in difficulty, and all the candidates share them.
        won = rng.random((5, 6, 40)) < rng.beta(2, 2, (5, 1, 40))
        tasks = {
            str(task): Outcomes(each, np.ones_like(each), np.zeros(40, int), paired)
            for task, each in enumerate(won)
        }
        scored = held_out(tasks, [0] * 5, 0.05)
        gains.append([scored[name].gain for name in ("routed", "abstaining")])
        covered.append(scored["routed"].interval[0] <= 0 <= scored["routed"].interval[1])
        contests = [each.contest(0) for each in tasks.values()]
        in_sample += [each.advantages.max() for each in contests]
        switches += [each.choice(0.05) != 0 for each in contests]
    assert np.mean(in_sample) > 0.07
    assert np.mean(gains, axis=0) == pytest.approx(0, abs=0.015)
    assert np.mean(covered) >= 0.95
    assert np.mean(switches) <= 0.05


@pytest.mark.parametrize(("candidates", "episodes"), [(2, 30), (8, 100), (4, 1000)])
def test_the_budget_says_what_the_rule_detects(candidates, episodes):
    planned = as_json(
        "route", "plan", f"--candidates={candidates}", "--tasks=10", f"--episodes={episodes}"
    )
    advantage, flips = planned["detectable"], max(planned["detectable"], 0.3)
    chances = [(flips + advantage) / 2, (flips - advantage) / 2, 1 - flips]
    won, lost, _ = np.random.default_rng(0).multinomial(episodes, chances, 4000).T
    successes, differing = np.zeros((2, 4000, candidates), int)
    successes[:, 0], successes[:, 1], differing[:, 1] = lost, won, won + lost
    contest = Contest(Counts(successes, np.full_like(successes, episodes)), differing, 0)
    assert 0.78 <= contest.choice(0.05).mean() <= 0.995
    needed = planned["targets"][0]
    assert needed["extra_episodes"] == max(needed["episodes"] - episodes, 0) * candidates * 10


def test_a_budget_too_small_for_any_switch_says_so():
    assert budget(8, 3, 7, 0.3, 0.05).threshold is None
    assert budget(8, 3, 8, 0.3, 0.05).threshold == 1


def test_the_example_routes_each_fruit_on_its_recorded_weights():
    release = build(RETRAINS / "runs", "--incumbent=seed1")
    assert len(release["candidates"]) == 8
    assert len({each["identity"]["weights"] for each in release["candidates"].values()}) == 8
    assert routes(release)["test_fruit[banana]"] != "seed1"
    assert 0 < release["held_out"]["abstaining"]["gain"] < release["optimistic_gain"]
