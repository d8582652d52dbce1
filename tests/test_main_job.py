"""`pytest eval_suites/` as a user runs it: real checkpoints, real Genesis, a process of its own."""

import shutil
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.simulator
ROOT = Path(__file__).parent.parent


@pytest.fixture
def checkout(project):
    shutil.copytree(ROOT / "eval_suites", project.path / "eval_suites")
    shutil.copy(ROOT / "pyproject.toml", project.path)
    project.isolated = True
    return project


def trajectories(run):
    return {(e["task"], e["arm"], e["seed"]): e["trajectory"] for e in run.episodes}


def test_the_default_suite_ships_and_repeats_exactly(checkout):
    run = checkout.run("eval_suites", "-n", "2", policy=None)
    assert (run.code, run.record["verdict"]) == (0, "SHIP")
    assert "Fixed in test_fruit_lands_in_bowl[banana]: seeds" in run.text
    rate = {
        arm: np.mean([e["success"] for e in run.episodes if e["arm"] == arm])
        for arm in ("candidate", "baseline")
    }
    assert rate["candidate"] >= 0.9
    assert 0.4 <= rate["baseline"] <= 0.8
    expected = trajectories(run)

    selection = ["-k", "seed01003 or lemon-seed01020", "--rollout-batch=1"]
    one_at_a_time = checkout.run("eval_suites/test_pick_place.py", *selection, policy=None)
    assert (one_at_a_time.code, len(one_at_a_time.episodes)) == (12, 8)
    assert trajectories(one_at_a_time).items() <= expected.items()
