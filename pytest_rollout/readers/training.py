"""What lies around an `eval_info.json`: a `model_result.json`, and LeRobot's training output."""

import hashlib
import json
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.files import expecting, read_json
from pytest_rollout.readers.orbit import KIND, ModelResult
from pytest_rollout.records.source import Training

SIDECAR = "model_result.json"
FINAL = "eval_final"
PER_RUN = {"repo_id", "root", "device", "push_to_hub", "tags", "private"}
"""Settings that may differ between retrains of one recipe."""


class _Config(BaseModel):
    steps: int | None = None
    seed: int | None = None
    batch_size: int | None = None
    dataset: dict[str, Any] = {}
    policy: dict[str, Any] = {}
    optimizer: Any = None
    scheduler: Any = None

    @property
    def recipe(self) -> str:
        recipe = self.model_dump(exclude={"seed": True, "policy": PER_RUN, "dataset": {"root"}})
        return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]


def output_folder(path: Path) -> Path | None:
    """The training output that a file is in, under its `eval*/` or its `checkpoints/`."""
    for child in path.absolute().parents[:3]:
        is_evaluation = child.name.startswith("eval") and (
            (child.parent / "checkpoints").is_dir() or (child.parent / SIDECAR).exists()
        )
        if is_evaluation or child.name == "checkpoints" or _is_step_folder(child):
            return child.parent
    return None


def _is_step_folder(folder: Path) -> bool:
    return bool(re.fullmatch(r"eval[_-](final|(step[_-]?)?\d+)", folder.name))


def annotate(found: Evaluation, path: Path) -> None:
    """Add what the files around `path` say of the training and the seeds."""
    output, training = output_folder(path), Training()
    parts = path.absolute().relative_to(output).parts[:-1] if output else ()
    if output:
        training = _training(output, parts)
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
    found.source = replace(found.source, training=replace(training, folder=output))


def _training(output: Path, parts: tuple[str, ...]) -> Training:
    saved = (p.name for p in output.glob("checkpoints/*") if re.fullmatch(r"\d{1,12}", p.name))
    last = max(saved, key=int, default=None)
    steps = [
        m[1] for part in parts if (m := re.fullmatch(r"(?:eval|.*step)?[_-]?(\d{1,12})", part))
    ]
    step = steps[0] if steps else last if FINAL in parts else None
    training = Training(step=int(step) if step else None, last_step=int(last) if last else None)
    path = output / "checkpoints" / str(last) / "pretrained_model" / "train_config.json"
    if not path.is_file():
        return training
    with expecting("LeRobot's train_config.json", path):
        config = _Config.model_validate(read_json(path))
    return replace(training, planned_steps=config.steps, seed=config.seed, recipe=config.recipe)
