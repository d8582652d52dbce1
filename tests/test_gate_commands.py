"""The gate's settings in pytest, and the commands that judge stored runs."""

import json

import pytest
from test_false_greens import assert_invalid
from test_plugin import GATED, THREE_TASKS
from typer.testing import CliRunner

from pytest_rollout.cli import app

RETRAIN = """
@pytest.fixture(scope="session")
def policy():
    import os, random
    rate = float(os.environ["RATE"])
    return toy.Solver(lambda scene, seed: random.Random(seed).random() > rate)

@pytest.mark.rollout(seeds=100, min_rate=0.2)
def test_reach(episode):
    assert episode.success
"""


def rollout(*arguments, input=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input, catch_exceptions=False)


def as_json(*arguments):
    return json.loads(rollout(*arguments, "--json").stdout)


def test_an_early_stop_ends_at_one_round_for_any_number_of_workers(project):
    project.suite(THREE_TASKS + "\ndef test_ordinary(): pass")
    options = ["--rollout-stop-early", "--rollout-seeds=300", "--rollout-batch=2"]
    runs = {}
    for workers in ("0", "2", "3"):
        run = project.run("-n", workers, *options, baseline="toy:half")
        runs[workers] = run.record
        assert (run.code, run.record["stopped_after"], len(run.episodes)) == (0, 20, 120)
        assert len(run.logged("reset")) < 900
        assert run.xml.find(".//testcase[@name='test_ordinary']/skipped") is None
    assert runs["0"]["episodes"] == runs["2"]["episodes"] == runs["3"]["episodes"]
    assert runs["0"]["gates"] == runs["2"]["gates"] == runs["3"]["gates"]
    for text in ("[95% sequential]", "sequential interval", "Stopped early, after 20 of 300"):
        assert text in run.text
    assert as_json("compare", "rollout-results/latest")["gates"] == runs["0"]["gates"]


def test_an_early_stop_does_not_excuse_a_deselected_seed(project):
    project.suite(GATED)
    assert_invalid(project.run("--rollout-stop-early", "-k", "not seed01002"), "seed")


def test_the_command_line_beats_the_marker_which_beats_pyproject(project):
    def margin(*arguments):
        return project.run(*arguments, baseline="toy:half").record["gates"][0]["margin"]

    project.pytester.makepyprojecttoml("[tool.pytest]\nrollout_margin = 0.2\nrollout_looks = 1")
    project.suite(GATED)
    assert margin() == 0.2
    project.suite(GATED.replace("0.7", "0.7, margin=0.05"))
    assert (margin(), margin("--rollout-margin=0")) == (0.05, 0)
    assert project.run(policy="toy:mostly").code == 14
    assert_invalid(project.run("--rollout-margin=10"), "10 pp is 0.1")
    project.suite(GATED, "test_more")
    project.edit("test_more.py", "test_reach", "test_other")
    assert_invalid(project.run(), "one gate judges both")


def test_a_pooled_floor_is_a_gate(project):
    project.suite(THREE_TASKS)
    assert project.run("--rollout-min-rate=0.6", policy="toy:mostly").code == 0
    assert project.run("--rollout-min-rate=0.95", policy="toy:mostly").code == 11


def test_a_run_says_what_ship_takes_and_what_more_seeds_would_cost(project):
    project.suite(GATED)
    project.isolated = True
    run = project.run(policy="toy:mostly")
    run.result.stdout.fnmatch_lines(
        [
            "rollout: to ship, a floor of 70% needs 28 of 32",
            "Question: is this checkpoint good enough?*",
            "Twice the seeds have about a *% chance of settling it.",
            "The next look needs 32 more seeds for each task, and about 1 minute:",
        ]
    )


def test_compare_gives_the_verdict_that_pytest_gives(project):
    project.suite(THREE_TASKS.replace("seeds=40", "seeds=40, min_rate=0.3"))
    live = project.run(policy="toy:mostly", baseline="toy:half").record
    project.run("--rollout-out=old", policy="toy:half")
    project.run("--rollout-out=new", policy="toy:mostly")
    found = as_json("compare", "old", "new/run.json")
    assert (found["verdict"], found["gates"]) == (live["verdict"], live["gates"])
    assert [found[key] for key in ("paired", "pairs", "broke", "fixed")] == [True, 120, 12, 48]
    assert rollout("compare", "new", "old").exit_code == 11
    assert as_json("compare", "old", "new", "--unpaired")["gates"][0]["kind"] == "unpaired"
    strict = ["compare", "new", "new", "--margin=0"]
    assert [rollout(*strict, *more).exit_code for more in ([], ["--max-episodes=500"])] == [13, 14]
    project.run("--rollout-out=part", "-k", "not c-seed")
    assert rollout("compare", "old", "part").exit_code == 12
    assert "Cannot read missing" in rollout("compare", "old", "missing").stdout


def test_a_streams_last_verdict_goes_into_the_ledger(tmp_path):
    result = rollout("compare", "-", "--ledger", tmp_path / "l.jsonl", input="1 0\n" * 50)
    assert result.exit_code == 11
    assert json.loads((tmp_path / "l.jsonl").read_text())["verdict"] == "HOLD"


def test_a_stream_prints_its_state_until_it_is_settled():
    result = rollout(
        "compare",
        "-",
        "--max-episodes=200",
        input="1 0\n\n" + '{"baseline": true, "candidate": false}\n' * 50,
    )
    lines = result.stdout.splitlines()
    assert (result.exit_code, len(lines)) == (11, 8)
    assert [line.partition(":")[0] for line in lines[-2:]] == ["COLLECT-MORE", "HOLD"]
    assert rollout("compare", "-", input="1,1\n0,1\n").exit_code == 13


@pytest.mark.parametrize(
    "text", ["", "1", "1 2", "1 null", "yes no", '{"baseline": 1}', "[1, 1]", "NaN 1"]
)
def test_a_bad_stream_is_invalid(text):
    assert rollout("compare", "-", input=text).exit_code == 12


def test_a_stream_of_retrain_pairs_waits_out_the_noise():
    def lines_to_verdict(name, difference):
        result = rollout(
            "compare", "-", "--margin=0", "--calibration", name, input=f"{difference} 0.02\n" * 99
        )
        return result.exit_code, len(result.stdout.splitlines())

    quiet, noisy = lines_to_verdict("pusht-dp", 0.08), lines_to_verdict("smolvla-ft", 0.08)
    assert quiet[0] == noisy[0] == 0
    assert 1 < quiet[1] < noisy[1]
    assert (lines_to_verdict("pusht-dp", -0.08)[0], lines_to_verdict("pusht-dp", 0)) == (
        11,
        (13, 99),
    )


def test_calibrate_then_gate_the_recipe(project, monkeypatch):
    project.suite(RETRAIN)
    for rate in (0.5, 0.6, 0.7, 0.55):
        monkeypatch.setenv("RATE", str(rate))
        project.run(f"--rollout-out=retrains/{rate}")
    found = as_json("calibrate", "retrains", "--out=noise.json")
    assert (found["df"], found["episodes"], found["tasks"][0][0]) == (3, 100, "test_reach")
    assert found["sigma"] ** 2 == pytest.approx(found["spread"] ** 2 - found["floor"] ** 2)
    assert rollout("calibrate", "retrains", "--out=noise.json").exit_code == 12
    assert (
        "at least 3" in rollout("calibrate", "retrains/0.5", "retrains/0.5", "retrains/0.6").stdout
    )

    monkeypatch.setenv("RATE", "0.7")
    options = ["--rollout-margin=0", "--rollout-baseline=retrains/0.55"]
    assert project.run(*options).code == 0
    run = project.run(*options, "--rollout-calibration=noise.json")
    assert (run.code, run.record["question"]) == (14, "recipe")
    assert "is this training recipe good enough" in run.text
    run = project.run(*options, "--rollout-calibration=pusht-dp")
    assert_invalid(run, "it is from pusht")
    assert not run.logged("build")

    run = project.run(*options, "--rollout-history=retrains")
    assert "It was the best of 4" in run.text
    assert "inflates its rate by about" in run.text


@pytest.mark.parametrize(
    ("names", "code", "text"),
    [
        ([], 0, "ORBIT Research"),
        (["smolvla-ft"], 0, "3.31 pp"),
        (["libero-dp-k22", "smolvla-ft"], 0, "3.45 times"),
        (["libero-dp-k31", "libero-dp-k44"], 12, "They may be equal"),
        (["libero-dp-k22", "smolvla-ft-pooled"], 12, "unknown whether"),
        (["pusht-dp", "pusht-dp-rebuilt"], 12, "mostly sampling floor"),
        (["libero-dp-k22", "pusht-act"], 12, "how many episodes"),
        (["libero-dp-k22", "pusht-dp"], 12, "on 200 and on 500"),
        (["mine"], 12, "choose a published one"),
    ],
)
def test_noise(names, code, text):
    result = rollout("noise", *names)
    assert (result.exit_code, text in result.stdout) == (code, True)


def test_power_in_both_directions():
    found = as_json("power", "--calibration=smolvla-ft", "--effect=10", "--retrains=8")
    assert (found["normal"]["retrains"], round(found["normal"]["power"], 2)) == (2, 0.86)
    assert found["normal"]["detectable"] == pytest.approx(0.04634)
    assert found["t"]["retrains"] == 3
    drawn = as_json("power", "--sigma=3.31", "--set-sigma=19.01", "--effect=10")
    assert drawn["normal"]["retrains"] == 59
    found = as_json("power", "--effect=0", "--discordance=0.32", "--pairs=198")
    assert (found["pairs"], found["detectable"]) == (198, pytest.approx(0, abs=2e-4))
    assert rollout("power").exit_code == 2
    assert rollout("power", "--effect=-6").exit_code == 12
    assert as_json("power", "--pairs=5000", "--discordance=0.02")["detectable"] >= -0.02


def test_compare_does_not_pass_what_pytest_failed_or_what_lost_its_gate(project):
    project.suite(
        GATED.replace("0.7", "0.3") + "\n@pytest.mark.rollout\ndef test_all(episode): pass"
    )
    assert project.run("--rollout-out=old", policy="toy:mostly").code == 1
    assert rollout("compare", "old").exit_code == 1
    assert "same weights" in rollout("compare", "old", "old").stdout
    project.edit("test_suite.py", "rollout\n", "rollout(gate=False)\n")
    project.run("--rollout-out=new")
    assert "lacks gated tasks of the baseline: test_all" in rollout("compare", "old", "new").stdout


@pytest.mark.parametrize("plan", [[], ["--rollout-stop-early"]])
def test_other_seeds_are_judged_alike_and_never_mixed_in(project, plan):
    project.suite(THREE_TASKS.replace("seeds=40", "seeds=40, min_rate=0.3"))
    fresh = project.run("--rollout-first-seed=0", "--rollout-out=fresh", *plan)
    record = json.loads((project.path / "fresh/run.json").read_text())
    assert (fresh.code, record["episodes"][0]["seed"]) == (0, 0)
    assert project.run("--rollout-out=fresh", "--rollout-resume", *plan).code == 12
    assert project.run("--rollout-out=usual").code == 0
    assert rollout("compare", "usual", "fresh").exit_code == 12
    assert plan or rollout("compare", "usual", "fresh", "--unpaired").exit_code == 0
