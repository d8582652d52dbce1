"""A LeRobot checkpoint as files. Nothing here imports torch, and nothing is ever unpickled."""

import hashlib
import shlex
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from pytest_rollout.errors import SetupError, collect_into, needs_extra
from pytest_rollout.policies import hub
from pytest_rollout.policies.files import file_problem, read_json
from pytest_rollout.scenes.base import Array

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
SHARD_INDEX = "model.safetensors.index.json"
NORMALISER, UNNORMALISER = "normalizer_processor", "unnormalizer_processor"
PROCESSORS = ("policy_preprocessor.json", "policy_postprocessor.json")


class Feature(BaseModel):
    type: str
    shape: tuple[int, ...]


class Config(BaseModel):
    type: str
    input_features: dict[str, Feature]
    output_features: dict[str, Feature]
    n_action_steps: int | None = None
    normalization_mapping: dict[str, str] = {}
    max_state_dim: int | None = None

    @property
    def pads_inputs(self) -> bool:
        """Whether it takes any state size and any of its cameras, as SmolVLA and pi0 do."""
        return self.max_state_dim is not None

    @property
    def has_cameras(self) -> bool:
        return any(feature.type == "VISUAL" for feature in self.input_features.values())


class Step(BaseModel):
    registry_name: str | None = None
    config: dict[str, Any] = {}
    state_file: str | None = None


class Pipeline(BaseModel):
    steps: list[Step]


class TrainingData(BaseModel):
    repo_id: str
    root: str | None = None
    revision: str | None = None


class Training(BaseModel):
    dataset: TrainingData


class ShardIndex(BaseModel):
    weight_map: dict[str, str]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path

    @classmethod
    def find(cls, source: str) -> Self:
        """From a checkpoint's folder, a training run (its last checkpoint) or a Hub name."""
        path = Path(source).expanduser()
        if path.is_dir():
            folder = _model_folder(path)
            return cls(str(folder), folder.resolve())
        if path.exists():
            raise SetupError(f"{source} is a file. Give the folder that holds {CONFIG}.")
        if hub.is_name(source):
            # A repository can also hold every checkpoint of its training run, which can be huge.
            folder, pinned = hub.download(source, "model", ignore_patterns=["checkpoints/*"])
            return cls(pinned, folder)
        raise SetupError(
            f"The checkpoint {source} does not exist. Give a LeRobot checkpoint folder, a training "
            "run, org/name@revision, module:factory or demo:NAME."
        )

    @cached_property
    def config(self) -> Config:
        return read_json(self.folder / CONFIG, Config)

    @property
    def has_old_layout(self) -> bool:
        return (self.folder / CONFIG).exists() and not any(
            (self.folder / n).exists() for n in PROCESSORS
        )

    @cached_property
    def steps(self) -> list[Step]:
        """Those of the preprocessor, then those of the postprocessor."""
        if self.has_old_layout:
            raise SetupError(
                "It has LeRobot's old layout, with no processor files, so it would run without "
                "normalisation. Migrate it: python -m lerobot.processor."
                f"migrate_policy_normalization --pretrained-path {shlex.quote(str(self.folder))}"
            )
        return [s for name in PROCESSORS for s in read_json(self.folder / name, Pipeline).steps]

    @cached_property
    def training_data(self) -> TrainingData | None:
        path = self.folder / "train_config.json"
        return read_json(path, Training).dataset if path.exists() else None

    @property
    def rename_map(self) -> dict[str, str]:
        step = self.step("rename_observations_processor")
        return dict(step.config.get("rename_map") or {}) if step else {}

    @property
    def reads_text(self) -> bool:
        return any("token" in (step.registry_name or "") for step in self.steps)

    def step(self, name: str) -> Step | None:
        # Missing processors are reported once, and must not hide what the config alone can tell.
        with suppress(SetupError):
            return next((step for step in self.steps if step.registry_name == name), None)
        return None

    def statistics(self, step_name: str) -> dict[str, Array]:
        with needs_extra("lerobot"):
            from safetensors import SafetensorError
            from safetensors.numpy import load_file

        step = self.step(step_name)
        if not step or not step.state_file:
            return {}
        path = self.folder / step.state_file
        if problem := file_problem(path):
            raise SetupError(problem)
        try:
            return load_file(path)
        except (SafetensorError, TypeError) as error:
            raise SetupError(f"Cannot read {path} ({error}). Copy it again.") from error

    def normalised_shape(self, feature: str) -> tuple[int, ...] | None:
        with suppress(SetupError, KeyError):
            return self.statistics(NORMALISER)[f"{feature}.mean"].shape
        return None

    @property
    def weight_files(self) -> list[Path]:
        if (self.folder / WEIGHTS).exists() or not (self.folder / SHARD_INDEX).exists():
            return [self.folder / WEIGHTS]
        shards = read_json(self.folder / SHARD_INDEX, ShardIndex).weight_map.values()
        return [self.folder / name for name in sorted(set(shards))]

    @property
    def state_files(self) -> list[Path]:
        return [self.folder / step.state_file for step in self.steps if step.state_file]

    @cached_property
    def digests(self) -> dict[str, str]:
        """The weights, and all else that shapes the actions, each as one hash."""
        settings = [self.folder / name for name in (CONFIG, *PROCESSORS)] + self.state_files
        return {"weights": _digest(self.weight_files), "settings": _digest(settings)}

    @cached_property
    def file_problems(self) -> list[str]:
        problems: list[str] = []
        if (self.folder / "adapter_model.safetensors").exists() and not (
            self.folder / WEIGHTS
        ).exists():
            problems.append("It is a PEFT adapter. Merge it into its base model, and save that.")
        with collect_into(problems):
            self.config  # noqa: B018
        with collect_into(problems):
            problems += filter(None, map(file_problem, self.weight_files))
        if not self.has_old_layout:
            problems += filter(None, (file_problem(self.folder / name) for name in PROCESSORS))
        with collect_into(problems):
            problems += filter(None, map(file_problem, self.state_files))
        return problems


def _model_folder(path: Path) -> Path:
    if (path / CONFIG).exists():
        return path.resolve() if path.parent.is_symlink() else path
    if (path / "pretrained_model").is_dir():
        # `last` moves while training goes on, so the record names the step that it meant.
        return (path.resolve() if path.is_symlink() else path) / "pretrained_model"
    steps = path / "checkpoints" if (path / "checkpoints").is_dir() else path
    # The trainer moves `last` once a checkpoint is whole, so it beats the highest number.
    if (steps / "last").is_dir():
        return _model_folder(steps / "last")
    if numbered := [step for step in steps.iterdir() if step.name.isdecimal() and step.is_dir()]:
        return _model_folder(max(numbered, key=lambda step: int(step.name)))
    if any(path.glob("*.safetensors")):
        return path
    raise SetupError(
        f"{path} holds no checkpoint. Give a folder with {CONFIG}, or a training run's folder."
    )


def _digest(files: list[Path]) -> str:
    """For a single file, this is what sha256sum prints."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
