"""A LeRobot checkpoint as a policy."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_rollout.errors import SetupError, collect_into, needs_extra, refuse
from pytest_rollout.policies import audit
from pytest_rollout.policies.base import Context, Policy
from pytest_rollout.policies.checkpoint import Checkpoint
from pytest_rollout.policies.dataset import Dataset
from pytest_rollout.scenes.base import Array, Scene

if TYPE_CHECKING:
    from pytest_rollout.policies.lerobot_inference import Inference


class LeRobotPolicy(Policy):
    can_use_gpu = True
    _inference: "Inference"

    def __init__(self, checkpoint: Checkpoint, dataset: str | None, fps: float | None) -> None:
        self.checkpoint = checkpoint
        self.dataset: Dataset | None = None
        self._problems = list(checkpoint.file_problems)
        self._notices: list[str] = []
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
            lost = f"Its training dataset {named.repo_id} was not found here or on the Hub"
            if fps is None:
                raise SetupError(f"{lost}. Give its folder with --rollout-dataset.") from None
            self._notices.append(f"{self.name}: {lost}, so its joint order is not checked.")
            return None

    @property
    def name(self) -> str:
        return self.checkpoint.name

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "type": self.checkpoint.config.type,
            **self.checkpoint.digests,
            "n_action_steps": self.checkpoint.config.n_action_steps,
        }

    def problems(self, scene: Scene) -> list[str]:
        problems: list[str] = []
        with collect_into(problems):
            problems += audit.fit_problems(self.checkpoint, self.dataset, scene.interface)
        return problems

    def notices(self, scene: Scene, seeds: range) -> list[str]:
        return self._notices

    def load(self, device: str) -> None:
        problems = list(self._problems)
        with collect_into(problems):
            if self.dataset:
                problems += audit.dataset_problems(self.checkpoint, self.dataset)
        with collect_into(problems):
            problems += audit.statistics_problems(self.checkpoint)
        if not self.checkpoint.file_problems:
            with collect_into(problems):
                with needs_extra("lerobot"):
                    from pytest_rollout.policies.lerobot_inference import load

                self._inference = load(self.checkpoint, device)
                self.history = self._inference.history
        refuse(f"Cannot evaluate {self.name}", problems)

    def plan(self, contexts: Sequence[Context]) -> Sequence[Array]:
        return self._inference.plan(contexts)
