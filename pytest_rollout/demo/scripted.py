"""Policies with no network: an expert, and two controls that a good suite must reject."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cache

import numpy as np

from pytest_rollout.demo.kinematics import reach
from pytest_rollout.policies.base import Context, Policy
from pytest_rollout.scenes import franka
from pytest_rollout.scenes.base import ENVIRONMENT_STATE, STATE, Array, Scene
from pytest_rollout.scenes.pick_place import PickPlace

DEFAULT_FPS = 10
OPEN, SHUT = 0.04, 0.0
GRASP_Z = franka.TABLE_TOP + 0.02
RELEASE_Z = franka.TABLE_TOP + 0.085
CARRY_Z = franka.TABLE_TOP + 0.16


def attempt(joints: Array, fruit: Sequence[float], bowl: Sequence[float], fps: float) -> Array:
    """Joint targets for one attempt, from `joints`, on a fruit at (x, y, yaw)."""
    x, y, yaw = fruit
    yaw = math.remainder(yaw, math.pi)  # The gripper is the same after half a turn.
    waypoints = [  # seconds to get there, gripper pose, finger opening
        (1.0, (x, y, CARRY_Z, yaw), OPEN),
        (0.8, (x, y, GRASP_Z, yaw), OPEN),
        (0.5, (x, y, GRASP_Z, yaw), SHUT),
        (0.6, (x, y, CARRY_Z, yaw), SHUT),
        (1.0, (*bowl, CARRY_Z, yaw), SHUT),
        (0.5, (*bowl, RELEASE_Z, yaw), SHUT),
        (0.3, (*bowl, RELEASE_Z, yaw), OPEN),
        (0.8, (*bowl, CARRY_Z, yaw), OPEN),
    ]
    legs = []
    for seconds, pose, fingers in waypoints:
        goal = np.append(reach(*pose), [fingers, fingers])
        eased = (1 - np.cos(np.linspace(0, np.pi, math.ceil(seconds * fps) + 1)[1:, None])) / 2
        legs.append(joints + eased * (goal - joints))
        joints = goal
    return np.concatenate(legs)


@cache
def average_attempt(scene: PickPlace, fps: float) -> Array:
    starts = [scene.start(seed)[0] for seed in range(200)]
    fruit, bowl = (
        np.mean([s[name] for s in starts], axis=0) for name in (scene.fruit, scene.place)
    )
    return attempt(np.array(franka.HOME), fruit.tolist(), bowl[:2].tolist(), fps)


class Scripted(Policy):
    fps: float

    def __init__(self, fps: float | None = None) -> None:
        self.fps = fps or DEFAULT_FPS

    @property
    def name(self) -> str:
        return f"demo:{type(self).__name__.lower()}"

    def problems(self, scene: Scene) -> list[str]:
        fits = isinstance(scene, PickPlace) and ENVIRONMENT_STATE in scene.interface.vectors
        return [] if fits else ["It knows only the PickPlace scene."]

    def plan(self, contexts: Sequence[Context]) -> list[Array]:
        return [self.chunk(context) for context in contexts]

    @abstractmethod
    def chunk(self, context: Context) -> Array: ...


class Expert(Scripted):
    """Plans a whole attempt from the objects' true poses, and tries again if it fails."""

    def chunk(self, context: Context) -> Array:
        x, y, _, yaw, bowl_x, bowl_y, _ = context.observation[ENVIRONMENT_STATE].tolist()
        return attempt(context.observation[STATE], (x, y, yaw), (bowl_x, bowl_y), self.fps)


class Blind(Scripted):
    """Replays the expert's trajectory for the task's average start, whatever it is shown."""

    def chunk(self, context: Context) -> Array:
        replay = average_attempt(context.scene, self.fps)
        return replay[-1] if context.step else replay


class Idle(Scripted):
    """Holds still."""

    def chunk(self, context: Context) -> Array:
        return np.array(franka.HOME)
