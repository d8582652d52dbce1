"""`pytest eval_suites/` as a user runs it: real checkpoints, real Genesis, a process of its own."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

pytestmark = pytest.mark.simulator
ROOT = Path(__file__).parent.parent


@pytest.fixture
def checkout(project):
    shutil.copytree(ROOT / "eval_suites", project.path / "eval_suites")
    shutil.copy(ROOT / "pyproject.toml", project.path)
    project.isolated = True
    return project


def trajectories(run):
    return {(e["task"], e["condition"], e["arm"], e["seed"]): e["trajectory"] for e in run.episodes}


def test_the_default_suite_ships_and_repeats_exactly(checkout):
    run = checkout.run("eval_suites", "-n", "2", policy=None)
    assert (run.code, run.record["verdict"]) == (0, "SHIP")
    assert "Fixed in test_fruit_lands_in_bowl[banana]: seeds" in run.text
    gated = [e for e in run.episodes if e["task"].startswith("test_fruit")]
    rate = {
        arm: np.mean([e["success"] for e in gated if e["arm"] == arm])
        for arm in ("candidate", "baseline")
    }
    assert rate["candidate"] >= 0.9
    assert 0.4 <= rate["baseline"] <= 0.8
    shifted = [e for e in run.episodes if e["condition"] != "reference"]
    assert not all(e["success"] for e in shifted)
    expected = trajectories(run)

    selection = ["-k", "seed01003 or lemon-seed01020", "--rollout-batch=1"]
    one_at_a_time = checkout.run("eval_suites", *selection, policy=None)
    assert (one_at_a_time.code, len(one_at_a_time.episodes)) == (12, 11)
    assert trajectories(one_at_a_time).items() <= expected.items()


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU")
def test_the_default_suite_ships_on_a_gpu_from_the_cpus_starts(checkout):
    on_cpu = checkout.run("eval_suites", "-k", "seed01003", "--rollout-device=cpu", policy=None)
    starts = {episode["start"] for episode in on_cpu.episodes}
    run = checkout.run("eval_suites", "--rollout-device=cuda", "--rollout-repeat", policy=None)
    assert (run.code, run.record["protocol"]["runtime"]["device"]) == (0, "cuda")
    assert starts <= {episode["start"] for episode in run.episodes}
    print(run.text)  # How well a GPU repeats is measured here, not promised.


def test_the_study_that_init_writes_runs_as_it_is(project):
    project.isolated = True
    assert project.rollout("init", "--template", "study").ret == 0
    run = project.run("eval_suites", policy=None)
    assert "test_banana_lands_in_bowl (slippery) OOD" in run.text
    assert (run.code, len(run.episodes)) == (0, 10)
