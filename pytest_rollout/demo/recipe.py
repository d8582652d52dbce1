"""Reproduces `demo:trained` and `demo:early`: record the expert, then run LeRobot's trainer.

Usage: python -m pytest_rollout.demo.recipe WORK_FOLDER
"""

import json
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from pytest_rollout.demo import FOLDER
from pytest_rollout.demo.scripted import Expert
from pytest_rollout.engine.engine import Engine
from pytest_rollout.engine.slot import Job
from pytest_rollout.policies.base import Context
from pytest_rollout.policies.images import shrink
from pytest_rollout.policies.provenance import Provenance
from pytest_rollout.scenes.base import ACTION, ENVIRONMENT_STATE, Array, Observation, Scene
from pytest_rollout.scenes.pick_place import FRUITS, PickPlace
from pytest_rollout.scenes.shift import LIMITS

DATASET_NAME = "pytest-rollout/pick-place"
TRAINING_SEEDS = range(200)
STEPS = {"early": 800, "trained": 3000}
SMALL_ACT = {
    "chunk_size": 20,
    "n_action_steps": 20,
    "dim_model": 64,
    "n_heads": 4,
    "dim_feedforward": 256,
    "n_encoder_layers": 2,
    "use_vae": False,
    "dropout": 0.0,
}


class Demonstrator(Expert):
    """The expert, asked one action at a time so that every observation is kept."""

    def __init__(self, fps: int) -> None:
        super().__init__(fps)
        self.seen: defaultdict[tuple[Scene, int], list[Observation]] = defaultdict(list)

    def chunk(self, context: Context) -> Array:
        self.seen[context.scene, context.seed].append(context.observation)
        if not context.memory.get("plan"):
            context.memory["plan"] = list(super().chunk(context))
        return np.asarray(context.memory["plan"].pop(0))


def record(
    root: Path,
    scenes: Sequence[Scene],
    seeds: range,
    fps: int = 10,
    image_size: tuple[int, int] | None = None,
) -> None:
    """Write the expert's successes as a LeRobot dataset: the objects' poses, or else images."""
    expert, interface = Demonstrator(fps), scenes[0].interface
    features: dict[str, dict[str, object]] = {
        key: {"dtype": "float32", "shape": (len(names),), "names": list(names)}
        for key, names in {**interface.vectors, ACTION: interface.action}.items()
    }
    if image_size:
        del features[ENVIRONMENT_STATE]
        image = {"shape": (*image_size, 3), "names": ["height", "width", "channels"]}
        features |= {key: {"dtype": "image", **image} for key in interface.cameras}
    dataset = LeRobotDataset.create(DATASET_NAME, fps, features, root, "franka", use_videos=False)
    jobs = [Job(scene, expert, seed) for seed in seeds for scene in scenes]
    for job, episode in zip(jobs, Engine("cpu").run(jobs), strict=True):
        seen = expert.seen.pop((job.scene, job.seed))
        if not episode.success:
            continue
        for observation, action in zip(seen, episode.actions, strict=True):
            frame = {key: observation[key] for key in features if key != ACTION}
            if image_size:
                frame |= {key: shrink(frame[key], image_size) for key in interface.cameras}
            dataset.add_frame({**frame, ACTION: action, "task": job.scene.interface.instruction})
        dataset.save_episode()
    dataset.finalize()
    support = {name: scenes[0].shift_applied.span(name) for name in LIMITS}
    Provenance(support=support, seeds=list(seeds)).write(root)


def train(
    work: Path, policy: Mapping[str, object], steps: int, rate: float, **options: object
) -> None:
    """Train an ACT on `work/dataset` into `work/run`, with relative paths in what it saves."""
    settings = {
        "dataset.repo_id": DATASET_NAME,
        "dataset.root": "dataset",
        "output_dir": "run",
        "num_workers": 0,
        "steps": steps,
        # ACT's own preset keeps the rate constant, which leaves the grasp millimetres off.
        "use_policy_training_preset": False,
        "optimizer.type": "adamw",
        "optimizer.lr": rate,
        "scheduler.type": "cosine_decay_with_warmup",
        "scheduler.num_warmup_steps": 50,
        "scheduler.num_decay_steps": steps,
        "scheduler.peak_lr": rate,
        "scheduler.decay_lr": rate / 100,
        "policy.type": "act",
        "policy.device": "cpu",
        "policy.push_to_hub": False,
        **{f"policy.{key}": value for key, value in policy.items()},
        **options,
    }
    arguments = [f"--{key}={value}" for key, value in settings.items()]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # The same sums on any number of cores.
    trainer = [sys.executable, "-m", "lerobot.scripts.lerobot_train"]
    subprocess.run([*trainer, *arguments], cwd=work, env=one_thread, check=True)


def install(source: Path, target: Path) -> None:
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("episodes"))


def drop_cloud_settings(path: Path) -> None:
    """The trainer saves its defaults for remote jobs, which this run did not use."""
    settings = json.loads(path.read_text())
    del settings["job"]
    path.write_text(json.dumps(settings, indent=4) + "\n")


def record_fruits(work: Path) -> None:
    # A longer dwell keeps the release and the retreat in the demonstrations.
    scenes = [PickPlace(pick=fruit, dwell_seconds=1.0) for fruit in FRUITS]
    record(work / "dataset", scenes, TRAINING_SEEDS)


def train_small_act(work: Path, steps: int, **options: object) -> None:
    train(work, SMALL_ACT, steps, 1.5e-3, batch_size=64, **options)


def main(work: Path) -> None:
    record_fruits(work)
    train_small_act(work, STEPS["trained"], save_freq=100)
    for name, step in STEPS.items():
        saved = work / "run" / "checkpoints" / f"{step:06d}" / "pretrained_model"
        install(saved, FOLDER / "checkpoints" / name)
        drop_cloud_settings(FOLDER / "checkpoints" / name / "train_config.json")
    install(work / "dataset" / "meta", FOLDER / "dataset" / "meta")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
