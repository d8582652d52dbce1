"""The commands that load LeRobot or Genesis."""

import shutil
from functools import partial

from benchmarks.commands import SUITE, command
from benchmarks.growth.case import Case, on, sizes
from pytest_rollout.demo import FOLDER

WEIGHTS_IN_A_LAYER = 4_000_000
FROM_PYTHON = """
import pytest_rollout as r

scene, policy = r.PickPlace(max_seconds=1, dwell_seconds=0), r.open_policy("demo:early")
jobs = [r.Job(scene, policy, seed) for seed in range({})]
print(sum(episode.steps for episode in r.Engine().run(jobs)))
"""


def suite(folder, seeds, seconds):
    scene = f"pytest_rollout.PickPlace(max_seconds={seconds}, dwell_seconds=0)"
    (folder / "test_it.py").write_text(SUITE.format(imports="", scene=scene, seeds=seeds))


def script(folder, episodes):
    (folder / "run.py").write_text(FROM_PYTHON.format(episodes))


def checkpoint(folder, millions):
    """An ACT with two cameras. Its ResNet has 11 million weights, and each further layer 4."""
    from checkpoints import save_checkpoint

    layers = max(1, (millions - 11) * 1_000_000 // WEIGHTS_IN_A_LAYER)
    save_checkpoint(folder, "act", dim_model=512, dim_feedforward=2880, n_encoder_layers=layers)


def training_run(folder, checkpoints):
    suite(folder, 8, 2)
    shutil.copytree(FOLDER / "dataset", folder / "dataset")
    for step in range(checkpoints):
        target = folder / f"run/checkpoints/{step + 1:06d}/pretrained_model"
        shutil.copytree(FOLDER / "checkpoints/early", target)


def episode(folder, frames):
    suite(folder, 1, frames / 10)
    command(*EARLY.split(), cwd=folder)


EPISODES = sizes(8, 500)
EARLY = "pytest -q --rollout-policy=demo:early --rollout-video=none"
CASES = {
    "Genesis, pytest": Case("episodes", EPISODES, on(partial(suite, seconds=1), EARLY)),
    "Genesis, from Python": Case("episodes", EPISODES, on(script, "python run.py")),
    "audit, checkpoint": Case(
        "million weights", sizes(15, 50), on(checkpoint, "rollout audit model")
    ),
    "sweep": Case(
        "checkpoints", sizes(2, 4), on(training_run, "rollout sweep run --rollout-dataset=dataset")
    ),
    "replay": Case(
        "frames", sizes(1, 4), on(episode, "rollout replay rollout-results/latest --seed 1000")
    ),
}
