"""The contract between the engine and anything that chooses actions."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pytest_rollout.fingerprint import fingerprint, numbers_fingerprint
from pytest_rollout.policies.provenance import Provenance
from pytest_rollout.records.reuse import SAME_WEIGHTS
from pytest_rollout.scenes.base import Observation, Scene

_code_hash = lru_cache(maxsize=64)(fingerprint)


@dataclass
class Context:
    """All that belongs to one episode. Many episodes share a policy, so its state lives here."""

    scene: Scene
    seed: int
    observations: deque[Observation]
    """The latest `Policy.history` observations, oldest first."""
    step: int = 0
    memory: dict[str, Any] = field(default_factory=dict)

    @property
    def observation(self) -> Observation:
        return self.observations[-1]

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


class Policy(ABC):
    """Cheap to create: weights wait for `load`, so a broken set-up is refused before any work."""

    fps: float | None = None
    history: int = 1
    """How many consecutive observations a plan needs."""
    can_use_gpu: bool = False

    @property
    def name(self) -> str:
        return str(self.code.__name__)

    @property
    def code(self) -> Any:
        """The class or function that decides the actions."""
        return type(self)

    def describe(self) -> dict[str, Any]:
        """What identifies this policy in a run's record."""
        return {"code": _code_hash(self.code), "dataset": "unknown"}

    @cached_property
    def state_hash(self) -> str:
        """Of the weights that it holds once loaded, so that a resume notices other ones."""
        return numbers_fingerprint(self)

    @property
    def provenance(self) -> Provenance:
        return Provenance()

    def problems(self, scene: Scene) -> list[str]:
        """Every reason why this policy cannot be evaluated in `scene`."""
        return []

    def notices(self, scene: Scene, seeds: range) -> list[str]:
        """What a reader of the result should know, though it does not stop the run."""
        return []

    def picked_from(self, seeds: range) -> int:
        """Of how many policies this one was the best, on these seeds."""
        return 1

    def load(self, device: str) -> None:  # noqa: B027
        """Do the slow part of getting ready. Called once, before the first plan."""

    def has_changed(self) -> bool:
        """Whether what `describe` identified is no longer what lies at its source."""
        return False

    @abstractmethod
    def plan(self, contexts: Sequence[Context]) -> Sequence[ArrayLike]:
        """For each episode, its next action or a chunk of them, shaped (steps, action size).

        An episode is asked again only when it has used up its chunk.
        """


def notices_of(scene: Scene, seeds: range, candidate: Policy, *baselines: Policy) -> list[str]:
    policies = (candidate, *baselines)
    notices = [f"{each.name}: {text}" for each in policies for text in each.notices(scene, seeds)]
    for baseline in baselines:
        weights = baseline.describe().get("weights")
        if weights and weights == candidate.describe().get("weights"):
            notices.append(SAME_WEIGHTS)
        if baseline.fps != candidate.fps:
            notices.append(
                f"The candidate acts at {candidate.fps} FPS, the baseline at {baseline.fps}."
            )
    return notices
