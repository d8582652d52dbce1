"""What one closed-loop episode did. This is the object that a test's body receives."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pytest_rollout.records.run import Ending
from pytest_rollout.scenes.base import Array, Scene

START_DECIMALS = 5


def digest(array: Array) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


@dataclass(frozen=True)
class Episode:
    seed: int
    scene: Scene = field(repr=False)
    ending: Ending
    steps: int
    """Actions that the policy took."""
    seconds: float
    """Simulated time from the first action to the end."""
    measures: Mapping[str, float] = field(repr=False)
    """The scene's figures, such as `peak_force`."""
    states: Array = field(repr=False)
    """The world as drawn, after settling, and after each action."""
    actions: Array = field(repr=False)
    solved: Array = field(repr=False)
    """Whether the scene's rule held, for each of the states after the first."""

    @property
    def success(self) -> bool:
        """Whether the scene's rule held for the whole dwell."""
        return self.ending == "success"

    @property
    def start(self) -> str:
        """A hash of the drawn start, rounded so that it is equal across machines."""
        return digest(np.rint(self.states[0].astype(float) * 10**START_DECIMALS).astype("<i8"))

    @property
    def trajectory(self) -> str:
        """A hash of every bit of every state."""
        return digest(self.states)
