"""Tasks for a Franka at a table. A subclass says what is on the table and what solves the task."""

import math
import zlib
from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple, Self

import numpy as np

from pytest_rollout.errors import SetupError, needs_extra
from pytest_rollout.scenes import franka
from pytest_rollout.scenes.base import (
    ENVIRONMENT_STATE,
    IMAGES,
    STATE,
    Array,
    Film,
    Interface,
    Scene,
    World,
)
from pytest_rollout.scenes.shapes import Shape, shape_digest
from pytest_rollout.scenes.shift import Shift
from pytest_rollout.scenes.stages import Category
from pytest_rollout.scenes.table_trace import TableTrace

CONTROL_HZ = 100
SETTLE_STEPS = 80
POLICY_CAMERAS = ("world", "wrist")
POSE = ("x", "y", "z", "qw", "qx", "qy", "qz")
AT_REST = 0.02
"""Metres that the gripper may drift in an episode with no motion."""
REVISION = 1
"""Raise it with any change to the built-in physics, cameras, starts or rules. Runs of different
revisions are not compared."""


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


class Dynamics(NamedTuple):
    """What a shift draws for one episode."""

    friction: float
    masses: list[float]
    camera_offset: Array


@dataclass(frozen=True, kw_only=True)
class Tabletop(Scene):
    camera_size: tuple[int, int] = (720, 1280)
    """(height, width) as rendered. A policy gets the frames shrunk to its dataset's size."""
    shadows: bool = True
    shift: Shift = field(default_factory=Shift)
    can_use_gpu = True
    can_be_drawn = True
    trace_type = TableTrace

    @property
    @abstractmethod
    def objects(self) -> Mapping[str, Shape]:
        """Each loose object, by name."""

    @abstractmethod
    def draw_start(self, rng: np.random.Generator) -> Mapping[str, Placement]:
        """Place every object. All chance must come from `rng`."""

    @abstractmethod
    def is_solved(self, bodies: Bodies) -> bool:
        """Whether the task's goal holds at this instant."""

    @property
    def scenery(self) -> Sequence[str]:
        """The MJCF text of things that never move."""
        return ()

    @property
    def instruction(self) -> str:
        return ""

    @property
    def environment_names(self) -> tuple[str, ...]:
        return tuple(f"{name}_{part}" for name in self.objects for part in POSE)

    def environment_state(self, bodies: Bodies) -> Array:
        """What a state-based policy is told about the objects."""
        return np.concatenate([(*body.position, *body.quaternion) for body in bodies.values()])

    def measure(self, start: Bodies, end: Bodies, touching: frozenset[str]) -> dict[str, float]:
        """Figures of the task's own. `touching` names the objects that the robot touches."""
        return {}

    def start(self, seed: int) -> tuple[Mapping[str, Placement], Dynamics]:
        rng = self.random_stream(seed)
        # The poses come first, so that every condition has the same ones.
        placements = self.draw_start(rng)
        if placements.keys() != self.objects.keys():
            raise SetupError(f"draw_start() must place exactly these: {', '.join(self.objects)}.")
        return placements, Dynamics(
            friction=rng.uniform(*self.shift.span("friction")),
            masses=rng.uniform(*self.shift.span("mass"), len(placements)).tolist(),
            camera_offset=rng.uniform(*self.shift.span("camera"), 3) * rng.choice([-1, 1], 3),
        )

    def random_stream(self, seed: int) -> np.random.Generator:
        # Mixing in the instruction makes tasks independent, while arms share their starts.
        return np.random.default_rng([seed, zlib.crc32(self.instruction.encode())])

    @cached_property
    def interface(self) -> Interface:
        vectors = {STATE: franka.JOINTS, ENVIRONMENT_STATE: self.environment_names}
        return Interface(
            vectors={key: names for key, names in vectors.items() if names},
            action=franka.JOINTS,
            control_hz=CONTROL_HZ,
            instruction=self.instruction,
            settle_steps=SETTLE_STEPS,
            cameras={IMAGES + camera: self.camera_size for camera in POLICY_CAMERAS},
        )

    @property
    def shift_applied(self) -> Shift:
        return self.shift

    def shifted(self, shift: Shift) -> Self:
        return replace(self, shift=shift)

    @property
    def simulator(self) -> str:
        with needs_extra("genesis"):
            return f"genesis-world {version('genesis-world')}"

    @cached_property
    def world_key(self) -> Hashable:
        return tuple(self.objects.items()), tuple(self.scenery)

    def build(self, slots: int, device: str) -> World:
        with needs_extra("genesis"):
            from pytest_rollout.scenes.genesis_world import GenesisWorld

        return GenesisWorld(self, slots, device)

    def film(self, height: int, shadows: bool) -> Film:
        with needs_extra("genesis"):
            from pytest_rollout.scenes.genesis_film import GenesisFilm

        return GenesisFilm.of(self, height, shadows)

    def failure_category(self, trace: Any) -> Category | None:
        travel = np.linalg.norm(trace.gripper - trace.gripper[0], axis=1).max()
        return super().failure_category(trace) or (Category.NO_MOTION if travel < AT_REST else None)

    def start_position(self, trace: Any) -> Array | None:
        return next((trace.position(name)[0, :2] for name in self.objects), None)

    def describe(self) -> dict[str, Any]:
        shapes = {**self.objects, "scenery": "".join(self.scenery)}
        return super().describe() | {
            "revision": REVISION,
            "shapes": {name: shape_digest(shape) for name, shape in shapes.items() if shape},
        }
