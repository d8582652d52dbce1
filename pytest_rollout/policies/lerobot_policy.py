"""A LeRobot checkpoint as a policy."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_rollout.errors import SetupError, collect_into, needs_extra, refuse
from pytest_rollout.policies import audit
from pytest_rollout.policies.base import Context, Policy
from pytest_rollout.policies.checkpoint import Checkpoint
from pytest_rollout.policies.dataset import Dataset
from pytest_rollout.policies.provenance import Provenance
from pytest_rollout.policies.wiring import Wire, wiring
from pytest_rollout.scenes.base import Array, Scene

if TYPE_CHECKING:
    from pytest_rollout.policies.lerobot_inference import Inference


class LeRobotPolicy(Policy):
    can_use_gpu = True
    _inference: "Inference"

    def __init__(self, checkpoint: Checkpoint, dataset: str | None, fps: float | None) -> None:
        with needs_extra("lerobot"):
            import_module("lerobot")
        self.checkpoint = checkpoint
        self.dataset: Dataset | None = None
        self._problems = list(checkpoint.file_problems)
        with collect_into(self._problems):
            self.dataset = Dataset.open(dataset) if dataset else self._training_dataset(fps)
        self.fps = fps or (self.dataset.info.fps if self.dataset else None)
        if self.dataset and self.fps != self.dataset.info.fps:
            self._problems.append(
                f"It was trained at {self.dataset.info.fps:g} FPS, so at {fps:g} FPS it would move "
                "at the wrong speed. Leave out --rollout-fps."
            )

    def _training_dataset(self, fps: float | None) -> Dataset | None:
        named = self.checkpoint.training_data
        if named is None:
            return None
        if named.root:
            # A relative root is relative to where the trainer ran, most likely above its output.
            for base in (Path.cwd(), *self.checkpoint.folder.parents):
                if (base / named.root / "meta").is_dir():
                    return Dataset.open(str(base / named.root))
        try:
            return Dataset.open(named.repo_id + (f"@{named.revision}" if named.revision else ""))
        except SetupError:
            if fps:
                return None
            raise SetupError(
                f"Its training dataset {named.repo_id} could not be read here or from the Hub. "
                "Give its folder with --rollout-dataset."
            ) from None

    @property
    def name(self) -> str:
        return self.checkpoint.name

    @property
    def wires(self) -> list[Wire]:
        return wiring(self.checkpoint, self.dataset)

    @property
    def provenance(self) -> Provenance:
        return self.dataset.provenance if self.dataset else Provenance()

    def describe(self) -> dict[str, Any]:
        named = self.checkpoint.training_data
        return {
            "type": self.checkpoint.config.type,
            **self.checkpoint.digests,
            "n_action_steps": self.checkpoint.config.n_action_steps or "unknown",
            "wiring": [str(wire) for wire in self.wires],
            "trained_on": named.repo_id if named else "unknown",
            "dataset": self.dataset.describe() if self.dataset else "unknown",
        }

    def problems(self, scene: Scene) -> list[str]:
        problems: list[str] = []
        with collect_into(problems):
            problems += audit.fit_problems(self.checkpoint, self.dataset, scene.interface)
        return problems

    def notices(self, scene: Scene, seeds: range) -> list[str]:
        if self.dataset is None:
            return ["With no dataset, its joint order, image sizes and task text are unchecked."]
        return list(audit.notices(self.checkpoint, self.dataset, scene, seeds))

    def load(self, device: str) -> None:
        problems = list(self._problems)
        with collect_into(problems):
            if self.dataset:
                problems += audit.dataset_problems(self.checkpoint, self.dataset)
        with collect_into(problems):
            self.checkpoint.steps  # noqa: B018
            problems += audit.statistics_problems(self.checkpoint, self.dataset)
        if not self.checkpoint.file_problems:
            with collect_into(problems):
                self._load_network(device)
        refuse(f"Cannot evaluate {self.name}", problems)

    def _load_network(self, device: str) -> None:
        with needs_extra("lerobot"):
            from pytest_rollout.policies.lerobot_inference import inference_for

        self.checkpoint.digests  # noqa: B018 (Taken before the files are loaded.)
        self._inference = inference_for(self.checkpoint, self.wires, device)
        self.history = self._inference.history

    def has_changed(self) -> bool:
        try:
            return replace(self.checkpoint).digests != self.checkpoint.digests
        except (OSError, SetupError):
            return True

    def plan(self, contexts: Sequence[Context]) -> Sequence[Array]:
        return self._inference.plan(contexts)
