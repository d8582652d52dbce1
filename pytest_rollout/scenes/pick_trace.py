"""The stages of a pick and place, and the rules that name how it failed. Lengths are in metres."""

from functools import cached_property

import numpy as np

from pytest_rollout.scenes.base import Array
from pytest_rollout.scenes.stages import Category, Stages
from pytest_rollout.scenes.table_trace import TableTrace, along_table

WITHIN_REACH = 0.03
"""From the gripper to the fruit's core, when the fruit is between the fingers."""
IN_HAND = 0.045
"""The same, for a fruit that hangs from the fingertips."""
GRIP = (0.015, 0.068)
"""Fingers that stop between these openings have stopped on something."""
STEADY = 0.02
"""Metres a second."""
OPENED = 0.008
LIFTED = 0.03
PUSHED = 0.03
OVER_BOWL = 0.08
BESIDE_BOWL = 0.16
LOWERED = 0.02

STAGES: Stages = {
    "approach": lambda trace: trace.reach < WITHIN_REACH,
    "grasp": lambda trace: trace.gripped,
    "lift": lambda trace: trace.carried,
    "transport": lambda trace: trace.carried & (trace.to_bowl < OVER_BOWL),
    "release": lambda trace: trace.was_let_go and trace.to_bowl[trace.last_held] < OVER_BOWL,
    "containment": lambda trace: trace.solved,
    "dwell": lambda trace: trace.ending == "success",
}


class PickTrace(TableTrace):
    @cached_property
    def reach(self) -> Array:
        """From the gripper to the fruit's core, since a banana can be taken anywhere along it."""
        pose, core = self.pose(self.scene.fruit)[:, None], self.scene.fruit_core
        twice = 2 * np.cross(pose[..., 4:], core)
        points = pose[..., :3] + core + pose[..., 3:4] * twice + np.cross(pose[..., 4:], twice)
        return np.min(np.linalg.norm(points - self.gripper[:, None], axis=2), axis=1)

    @cached_property
    def to_bowl(self) -> Array:
        return along_table(self.position(self.scene.fruit) - self.position(self.scene.place))

    @cached_property
    def gripped(self) -> Array:
        """The fingers have stopped, part open, around the fruit."""
        closed = np.maximum.accumulate(self.opening) - self.opening > OPENED
        steady = np.abs(np.diff(self.opening, prepend=np.inf)) * self.fps < STEADY
        around = (self.reach < IN_HAND) & (GRIP[0] < self.opening) & (self.opening < GRIP[1])
        return np.logical_and(closed & steady, around)

    @cached_property
    def carried(self) -> Array:
        return np.logical_and(self.gripped, self.raised(self.scene.fruit) > LIFTED)

    @cached_property
    def last_held(self) -> int:
        """The last row of the last grip that lifted the fruit."""
        lifted = int(np.flatnonzero(self.carried)[-1])
        return lifted + int(np.argmin(np.append(self.gripped[lifted:], False))) - 1

    @cached_property
    def was_let_go(self) -> bool:
        """Whether that grip ended by opening. Fingers that lose a fruit close instead."""
        if not self.carried.any():
            return False
        change = self.opening[self.last_held :] - self.opening[self.last_held]
        moves = change[np.abs(change) > OPENED]
        return bool(len(moves) and moves[0] > 0)

    def category(self) -> Category:
        """For an episode in which the arm moved and the fruit was never in the bowl."""
        fruit = self.scene.fruit
        if not self.carried.any():
            if self.moved(fruit).max() > PUSHED and not self.gripped.any():
                return Category.PUSHED_AWAY
            got_there = self.gripped.any() or self.reach.min() < WITHIN_REACH
            return Category.FAILED_GRASP if got_there else Category.MISSED_APPROACH
        height = self.raised(fruit)
        is_aloft = self.reach[-1] < IN_HAND and height[-1] > LIFTED
        if is_aloft or (self.gripped[-1] and not self.was_let_go):
            return Category.NO_RELEASE
        was_lowered = height[: self.last_held + 1].max() - height[self.last_held] > LOWERED
        was_placing = was_lowered or self.to_bowl[self.last_held] < BESIDE_BOWL
        return Category.RELEASED_OUTSIDE if self.was_let_go and was_placing else Category.DROPPED
