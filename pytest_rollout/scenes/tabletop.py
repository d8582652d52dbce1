"""Tasks for a Franka at a table. A subclass says what is on the table and what solves the task."""

import math
import zlib
from abc import abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from pytest_rollout.errors import needs_extra
from pytest_rollout.scenes import franka
from pytest_rollout.scenes.base import ENVIRONMENT_STATE, STATE, Array, Interface, Scene, World

CONTROL_HZ = 100
SETTLE_STEPS = 80


class Placement(NamedTuple):
    """Where an object is set down on the table, in metres and radians."""

    x: float
    y: float
    yaw: float = 0.0


@dataclass(frozen=True)
class Body:
    """An object at one instant."""

    position: Array
    quaternion: Array
    """(w, x, y, z)"""
    vertices: Array
    """Of the collision shape, in the object's own frame."""

    @cached_property
    def rotation(self) -> Array:
        w, x, y, z = self.quaternion.tolist()
        return np.array(
            [
                [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
                [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
                [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
            ]
        )

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The lowest and highest corner of its axis-aligned box."""
        points = self.rotation @ self.vertices.T
        return points.min(axis=1) + self.position, points.max(axis=1) + self.position


Bodies = Mapping[str, Body]


@dataclass(frozen=True, kw_only=True)
class Tabletop(Scene):
    can_use_gpu = True

    @property
    @abstractmethod
    def objects(self) -> Mapping[str, str]:
        """The MJCF text of each loose object, by name."""

    @abstractmethod
    def draw_start(self, rng: np.random.Generator) -> Mapping[str, Placement]:
        """Place every object. All chance must come from `rng`."""

    @abstractmethod
    def is_solved(self, bodies: Bodies) -> bool:
        """Whether the task's goal holds at this instant."""

    @property
    @abstractmethod
    def environment_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def environment_state(self, bodies: Bodies) -> Array:
        """What a state-based policy is told about the objects."""

    @property
    def instruction(self) -> str:
        return ""

    def measure(self, start: Bodies, end: Bodies, touching: frozenset[str]) -> dict[str, float]:
        """Figures of the task's own. `touching` names the objects that the robot touches."""
        return {}

    def start(self, seed: int) -> Mapping[str, Placement]:
        # Mixing in the instruction makes tasks independent, while arms share their starts.
        return self.draw_start(np.random.default_rng([seed, zlib.crc32(self.instruction.encode())]))

    @cached_property
    def interface(self) -> Interface:
        return Interface(
            vectors={STATE: franka.JOINTS, ENVIRONMENT_STATE: self.environment_names},
            action=franka.JOINTS,
            control_hz=CONTROL_HZ,
            instruction=self.instruction,
            settle_steps=SETTLE_STEPS,
        )

    @property
    def simulator(self) -> str:
        with needs_extra("genesis"):
            return f"genesis-world {version('genesis-world')}"

    @cached_property
    def world_key(self) -> Hashable:
        return tuple(self.objects.items())

    def build(self, slots: int, device: str) -> World:
        with needs_extra("genesis"):
            from pytest_rollout.scenes.genesis_world import GenesisWorld

        return GenesisWorld(self.objects, slots, device, CONTROL_HZ)
