"""`rollout backtest`, on the example's real retrains and on other tools' files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from past import RETRAINS, solved, write_training
from test_gate_commands import as_json, rollout

from pytest_rollout.release import backtest


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def logged(study):
    lines = map(json.loads, Path("backtest/ledger.jsonl").read_text().splitlines())
    return [line for line in lines if line["study"] == study]


def test_real_retrains_false_ship_until_their_noise_is_allowed_for():
    found = as_json("backtest", RETRAINS / "others", "--replicates", RETRAINS / "runs")
    plain, noisy = found["false_ships"], found["false_ships_allowing_for_noise"]
    assert (plain["pairs"], noisy["pairs"], found["refusals"]) == (56, 56, {})
    assert plain["ships"] / 56 > 0.2 > 0.1 > noisy["ships"] / 56
    assert sum(line["verdict"] == "SHIP" for line in logged("retrains")) == plain["ships"]
    calibrations = [
        each["settings"]["calibration"] for each in logged("retrains, allowing for noise")
    ]
    assert {each["df"] for each in calibrations} == {5}  # Never from the pair that it judges.
    assert len(found["differences"]) == 17
    assert as_json("ledger", "verify", found["ledger"], "--head", found["head"])["intact"]
    assert found["head"] in Path(found["report"]).read_text()
    assert as_json("calibrate", RETRAINS / "runs")["sigma"] > 0.03


def test_a_verdict_of_the_backtest_is_the_one_that_compare_gives():
    runs = [RETRAINS / "runs" / name for name in ("seed1", "seed3")]
    rollout("backtest", *runs)
    [line] = logged("difference")
    worse, better = (RETRAINS / "runs" / line[arm] for arm in ("baseline", "candidate"))
    compared = as_json("compare", worse, better, "--margin=0", "--looks=1", "--best-of=2")
    assert line["statistics"][0] == compared["gates"][0]
    again = rollout("backtest", *runs)
    assert (again.exit_code, len(logged("difference"))) == (12, 1)


def test_simulator_versions_are_never_paired():
    for name in ("seed1", "seed2", "seed3", "seed4"):
        shutil.copytree(RETRAINS / "runs" / name, f"runs/{name}")
    for path in (Path("runs/seed3/run.json"), Path("runs/seed4/run.json")):
        path.write_text(path.read_text().replace("genesis-world 1.", "genesis-world 9."))
    found = as_json("backtest", "--replicates=runs", "--allow=simulator")
    assert (found["retrains"], found["across_simulators"]) == ([2, 2], 4)
    pairs = {frozenset((line["baseline"], line["candidate"])) for line in logged("retrains")}
    assert pairs == {frozenset({"seed1", "seed2"}), frozenset({"seed3", "seed4"})}
    alone = rollout("backtest", "runs/seed1", "runs/seed3", "--out=other")
    assert (alone.exit_code, Path("other").exists()) == (12, False)


def test_a_training_tree_shows_its_own_retrains_and_checkpoints(tmp_path):
    rng = np.random.default_rng(0)
    for seed in range(5):
        steps = {step: rng.random(80) < 0.4 for step in (100, 200, 300, 400)}
        write_training(tmp_path / f"outputs/slow{seed}", steps, seed)
    write_training(tmp_path / "outputs/fast", {400: solved(78, 80)}, rate=1e-3)
    found = as_json("backtest", "outputs")
    assert (found["retrains"], found["false_ships"]["pairs"]) == ([5], 20)
    # One pair lies outside the rates at which the other three measured the noise.
    [misfit] = found["refusals"]
    assert "does not apply" in misfit
    assert found["false_ships_allowing_for_noise"]["pairs"] == 19
    assert [each["kind"] for each in found["curses"]] == ["retrains"] + ["checkpoints"] * 5
    assert all(each["inflation"] > 0.01 for each in found["curses"])
    assert [each["resolved_from"] <= 40 for each in found["differences"]] == [True] * 5


def test_the_best_of_equal_checkpoints_ships_less_often_once_corrected(tmp_path):
    rng = np.random.default_rng(0)
    for seed in range(25):
        steps = {step: rng.random(100) < 0.5 for step in range(1, 9)}
        write_training(tmp_path / f"outputs/{seed}", steps, seed, rate=seed, with_seeds=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backtest, "MOST_PAIRS", 5)
        found = as_json("backtest", "outputs")
    ships, corrected = (
        sum(c[key] for c in found["curses"]) for key in ("ships", "corrected_ships")
    )
    assert corrected <= 2 < ships
    assert found["notices"] == ["Of 300 pairs of different trainings, 5 were drawn at random."]


def test_a_broken_or_repeated_evaluation_is_named_and_left_out():
    for name, source in {"a": "seed1", "b": "seed2", "copy": "seed2", "cut": "seed3"}.items():
        shutil.copytree(RETRAINS / "runs" / source, f"runs/{name}")
    record = json.loads(Path("runs/cut/run.json").read_text())
    Path("runs/cut/run.json").write_text(json.dumps(record | {"episodes": record["episodes"][:-1]}))
    result = rollout("backtest", "--replicates=runs")
    assert "copy: It repeats b." in result.output
    assert "cut: The run is incomplete" in result.output
    assert len(logged("retrains")) == 2
