"""The contract between the engine and anything that chooses actions."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pytest_rollout.scenes.base import Observation, Scene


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
        return type(self).__name__

    def describe(self) -> dict[str, Any]:
        """What identifies this policy in a run's record."""
        return {"name": self.name}

    def problems(self, scene: Scene) -> list[str]:
        """Every reason why this policy cannot be evaluated in `scene`."""
        return []

    def notices(self, scene: Scene, seeds: range) -> list[str]:
        """What a reader of the result should know, though it does not stop the run."""
        return []

    def load(self, device: str) -> None:  # noqa: B027
        """Do the slow part of getting ready. Called once, before the first plan."""

    @abstractmethod
    def plan(self, contexts: Sequence[Context]) -> Sequence[ArrayLike]:
        """For each episode, its next action or a chunk of them, shaped (steps, action size).

        An episode is asked again only when it has used up its chunk.
        """
