"""Visual Pushing and Grasping logs. The expected figures are worked out by hand."""

import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from results import as_json, rollout, write

from pytest_rollout.readers.vpg import Session

pytestmark = pytest.mark.usefixtures("here")
TRIALS = ["pGG", "gpGpG", "ggp"]
"""A push, a grasp that fails, and a Grasp that succeeds."""


def session(folder, trials=TRIALS, method="reinforcement"):
    actions = "".join(trials)
    rewards = (
        {"p": 0.5, "g": 0.25, "G": 1.0} if method == "reinforcement" else {"p": 0, "g": 1, "G": 0}
    )
    logs = {
        "executed-action": [f"{action != 'p':.18e} 3 10 20" for action in actions],
        "reward-value": [f"{rewards[action]:.18e}" for action in actions[:-1]],
        "clearance": map(str, np.cumsum([len(trial) for trial in trials])),
    }
    for name, rows in logs.items():
        write(f"{folder}/transitions/{name}.log.txt", "\n".join(rows) + "\n")
    write(f"{folder}/models/snapshot-000050.{method}.pth", "")
    return folder


def report(objects=2, method="reinforcement", *more):
    flags = ["--session_directory", "s", "--method", method, "--num_obj_complete", objects]
    return rollout("vpg", "report", *flags, *more)


@pytest.mark.parametrize("method", ["reactive", "reinforcement"])
def test_the_four_measures(method):
    session("s", method=method)
    report(2, method, "--format", "json", "--output", "out/r.json")
    found = json.loads(Path("out/r.json").read_text())
    assert (found["trials"], found["completed"], found["warnings"]) == (3, 2, [])
    assert found["completion_pct"] == pytest.approx(200 / 3)
    assert found["grasp_success_pct"] == pytest.approx(50 * (1 + 2 / 3))
    assert found["action_efficiency_pct"] == pytest.approx(50 * (2 / 3 + 2 / 5))
    assert found["grasp_to_push_pct"] == pytest.approx(50 * (2 / 3 + 3 / 5))


def test_no_completed_trial_is_null_with_a_warning():
    session("s")
    result = report(5, "reinforcement", "--format", "json")
    assert (result.exit_code, json.loads(result.stdout)["grasp_success_pct"]) == (0, None)
    assert "No trial was completed" in result.stderr


@pytest.mark.parametrize(
    ("log", "row", "text"),
    [
        ("executed-action", 4, "2 0 0 0"),
        ("executed-action", 2, "1 0"),
        ("reward-value", 3, "nan"),
        ("clearance", 2, "3"),
        ("clearance", 3, "12"),
        ("clearance", 1, "2.5"),
    ],
)
def test_a_bad_row_is_named(log, row, text):
    path = Path(session("s"), f"transitions/{log}.log.txt")
    rows = path.read_text().splitlines()
    write(path, "\n".join([*rows[: row - 1], text, *rows[row:]]))
    result = report()
    assert (result.exit_code, f"{log}.log.txt, row {row}," in result.stdout) == (12, True)


def test_two_sessions_compare_as_episodes_each_by_its_own_method():
    folders = session("a", ["GGp"] * 20, "reactive"), session("b", ["gGp"] * 20)
    assert "--num_obj_complete" in rollout("compare", *folders).stdout
    assert as_json("compare", *folders, "--num_obj_complete", 2)["verdict"] == "HOLD"
    wrong = rollout("compare", *folders, "--num_obj_complete", 2, "--method", "reinforcement")
    assert (wrong.exit_code, "point to --method reactive" in wrong.stdout) == (12, True)


def test_curves_count_the_last_attempts_and_are_drawn():
    grasps, after_push = Session.read(Path(session("s")), None).curves(2, 100)
    assert grasps.tolist() == [0, 0, 0.5, 1, 0.5, 0.5, 0.5, 0.5, 1]
    assert after_push.tolist() == [0, 0, 0.5, 0.5, 0.5, 0.5, 1, 1, 1]
    assert rollout("vpg", "plot", "s", "--output", "c.png").exit_code == 0
    assert imread("c.png").std() > 0
    Path("s/models/snapshot-000050.reinforcement.pth").unlink()
    assert "--method" in rollout("vpg", "plot", "s").stdout
