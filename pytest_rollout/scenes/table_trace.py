"""What the states of a tabletop episode say about the gripper and the objects."""

import math
from functools import cached_property

import numpy as np

from pytest_rollout.scenes import franka
from pytest_rollout.scenes.base import Array
from pytest_rollout.scenes.stages import Trace

LINKS = (
    (0, 0.333, 0),
    (0, 0, -1),
    (0, 0.316, 1),
    (0.0825, 0, 1),
    (-0.0825, 0.384, -1),
    (0, 0, 1),
    (0.088, 0.107 + 0.1034, 1),
)
"""The Panda's modified Denavit-Hartenberg a, d and quarter turns of alpha, to its fingertips."""


def along_table(offsets: Array) -> Array:
    return np.asarray(np.hypot(offsets[:, 0], offsets[:, 1]))


class TableTrace(Trace):
    """Metres, in the world's frame."""

    @cached_property
    def gripper(self) -> Array:
        """The point between the fingertips, as (rows, 3)."""
        x, y, z = np.zeros((3, len(self.states)))
        for (a, d, turns), angle in zip(LINKS[::-1], self.states.T[6::-1], strict=True):
            cos, sin = np.cos(angle), np.sin(angle)
            x, y, z = cos * x - sin * y, sin * x + cos * y, z + d
            cos, sin = math.cos(turns * math.pi / 2), math.sin(turns * math.pi / 2)
            x, y, z = x + a, cos * y - sin * z, sin * y + cos * z
        return np.column_stack([x, y, z]) + franka.BASE

    @cached_property
    def opening(self) -> Array:
        """The gap between the fingers."""
        return np.sum(self.states[:, 7:9], axis=1)

    def pose(self, name: str) -> Array:
        """An object's x, y, z and its quaternion (w, x, y, z), as (rows, 7)."""
        first = len(franka.JOINTS) + 7 * list(self.scene.objects).index(name)
        return self.states[:, first : first + 7]

    def position(self, name: str) -> Array:
        return self.pose(name)[:, :3]

    def gap(self, name: str) -> Array:
        """From the gripper to an object's origin."""
        return np.asarray(np.linalg.norm(self.gripper - self.position(name), axis=1))

    def moved(self, name: str) -> Array:
        """How far an object is from its start, along the table."""
        return along_table(self.position(name) - self.position(name)[0])

    def raised(self, name: str) -> Array:
        """How far an object is above its start."""
        return self.position(name)[:, 2] - float(self.position(name)[0, 2])
