"""What lies around an `eval_info.json`: a `model_result.json`, and LeRobot's training output."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.files import expecting, read_json
from pytest_rollout.readers.orbit import KIND, ModelResult
from pytest_rollout.records.source import Training

SIDECAR = "model_result.json"
FINAL = "eval_final"
STEP = r"(?:eval|.*step)?[_-]?(\d{1,12})"
STEP_FOLDER = r"eval[_-](final|(step[_-]?)?\d+)"
DEEPEST = 6
PER_RUN = {"repo_id", "root", "device", "push_to_hub", "tags", "private"}
"""Settings that may differ between retrains of one recipe."""


class _State(BaseModel):
    step: int


class _Config(BaseModel):
    steps: int | None = None
    seed: int | None = None
    batch_size: int | None = None
    dataset: dict[str, Any] = {}
    policy: dict[str, Any] = {}
    env: dict[str, Any] | None = None
    optimizer: Any = None
    scheduler: Any = None

    @property
    def recipe(self) -> str:
        recipe = self.model_dump(
            exclude={"seed": True, "env": True, "policy": PER_RUN, "dataset": {"root"}}
        )
        return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]


def output_folder(path: Path) -> Path | None:
    """The training output that a file is in."""
    folders = path.absolute().parents[:DEEPEST]
    for child in folders:
        if child.name == "checkpoints" or re.fullmatch(STEP_FOLDER, child.name):
            return child.parent
        if _saved(child)[1] or (child != folders[0] and _has_sidecar(child, folders)):
            return child
    return None


def _has_sidecar(folder: Path, below: Sequence[Path]) -> bool:
    is_above_evaluation = any(p.parent == folder and p.name.startswith("eval") for p in below)
    return is_above_evaluation and (folder / SIDECAR).exists()


def annotate(found: Evaluation, path: Path) -> None:
    """Add what the files around `path` say of the training and the seeds."""
    output = output_folder(path)
    parts = path.absolute().relative_to(output).parts[:-1] if output else ()
    last, config = _saved(output) if output else (None, None)
    steps = [int(m[1]) for part in parts if (m := re.fullmatch(STEP, part))]
    step = steps[0] if steps else last if FINAL in parts or "last" in parts else None
    training = Training(output, step, last)
    if config:
        training = replace(
            training, planned_steps=config.steps, seed=config.seed, recipe=config.recipe
        )
        setting = {"env": {key: (config.env or {}).get(key) for key in ("type", "task")}}
        found.source = replace(found.source, setting=setting)
    beside = (folder / SIDECAR for folder in (path.parent, output) if folder)
    if sidecar := next((each for each in beside if each.is_file()), None):
        with expecting(f"a {KIND}", sidecar):
            result = ModelResult.model_validate(read_json(sidecar))
        known = {key: value for key, value in asdict(result.training).items() if value is not None}
        known["step"] = training.step or result.final_step
        training = replace(training, **known)
        if (sidecar.parent == path.parent or parts == (FINAL,)) and result.percent is not None:
            _, episodes, rate = result.claims
            is_per_task = all(len(each) == episodes for each in found.tasks.values())
            found.check_header(
                str(sidecar), found.counts, None, None if is_per_task else episodes, rate
            )
        if result.evaluation_seed is not None:
            found.count_seeds_from(result.evaluation_seed, SIDECAR)
        found.source = replace(found.source, files=(*found.source.files, sidecar))
    found.source = replace(found.source, training=training)


def _saved(output: Path) -> tuple[int | None, "_Config | None"]:
    """The last step that a training saved, and its settings."""
    checkpoints = output / "checkpoints"
    if not checkpoints.is_dir():
        return None, None
    last = _last_checkpoint(checkpoints, checkpoints.stat().st_mtime_ns)
    state = last / "training_state" / "training_step.json"
    path = last / "pretrained_model" / "train_config.json"
    with expecting("part of a LeRobot checkpoint", last):
        config = _Config.model_validate(read_json(path)) if path.is_file() else None
        if last.name.isdecimal():
            return int(last.name), config
        return _State.model_validate(read_json(state)).step if state.is_file() else None, config


@lru_cache(64)  # Each of a thousand evaluations asks.
def _last_checkpoint(checkpoints: Path, changed: int) -> Path:
    numbered = (path for path in checkpoints.iterdir() if re.fullmatch(r"\d{1,12}", path.name))
    return max(numbered, key=lambda path: int(path.name), default=checkpoints / "last")
