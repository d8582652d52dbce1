"""Results of past evaluations, as other tools write them."""

import csv
import json
from pathlib import Path

import numpy as np

RETRAINS = Path(__file__).parents[1] / "examples" / "retrains"


def solved(successes, episodes):
    """In a fixed order that is not sorted, and in which more successes only add to fewer."""
    return (np.random.default_rng(episodes).permutation(episodes) < successes).tolist()


def write_matrix(path, outcomes, **fields):
    path.write_text(
        json.dumps({"format": "pytest-rollout.matrix/1", "outcomes": outcomes} | fields)
    )
    return path


def paired_matrix(path, outcomes, **fields):
    tasks = next(iter(outcomes.values()))
    seeds = {task: list(range(len(each))) for task, each in tasks.items()}
    return write_matrix(path, outcomes, seeds=seeds, **fields)


def write_table(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    return path


def write_training(folder, outcomes_by_step, seed=1, rate=1e-4, with_seeds=True):
    """A LeRobot training output, with an evaluation in each checkpoint."""
    config = {"steps": max(outcomes_by_step), "seed": seed, "optimizer": {"lr": rate}}
    for step, outcomes in outcomes_by_step.items():
        checkpoint = folder / "checkpoints" / f"{step:06d}"
        (checkpoint / "pretrained_model").mkdir(parents=True, exist_ok=True)
        (checkpoint / "pretrained_model" / "train_config.json").write_text(json.dumps(config))
        episodes = [
            {"success": bool(success), "seed": 1000 + place if with_seeds else None}
            for place, success in enumerate(outcomes)
        ]
        (checkpoint / "eval_info.json").write_text(json.dumps({"per_episode": episodes}))
    return folder
