"""Scripted policies for the pick-and-place scene, each of which fails in one way."""

import math

import numpy as np

from pytest_rollout.demo.kinematics import reach
from pytest_rollout.demo.scripted import CARRY_Z, GRASP_Z, OPEN, RELEASE_Z, SHUT, Scripted
from pytest_rollout.scenes import franka
from pytest_rollout.scenes.base import ENVIRONMENT_STATE


def moves(flaw, fruit, bowl, yaw):
    """Each move's seconds, place, height and finger opening."""
    across = np.array([-math.sin(yaw), math.cos(yaw)])
    home = np.array([0.25, -0.25])
    down = [(1, fruit, CARRY_Z, OPEN), (0.8, fruit, GRASP_Z, OPEN)]
    lift = [*down, (0.5, fruit, GRASP_Z, SHUT), (0.6, fruit, CARRY_Z, SHUT)]
    carry = [*lift, (1, bowl, CARRY_Z, SHUT)]
    aside = fruit + 0.08 * across
    outside = bowl + np.array([0, -0.14])
    return {
        "stays": [],
        "closes on air": [(1, aside, CARRY_Z, OPEN), (0.8, aside, RELEASE_Z, SHUT)],
        "sweeps": [
            (1, aside, CARRY_Z, SHUT),
            (0.8, aside, GRASP_Z, SHUT),
            (1, fruit - 0.04 * across, GRASP_Z, SHUT),
        ],
        "never closes": [*down, (0.6, fruit, CARRY_Z, OPEN), (0.5, fruit, CARRY_Z, SHUT)],
        "opens too soon": [*lift[:-1], (0.3, fruit, GRASP_Z, SHUT), (0.3, fruit, GRASP_Z, OPEN)],
        "opens in the air": [*lift, (1, home, CARRY_Z, SHUT), (0.2, home, CARRY_Z, OPEN)],
        "never opens": carry,
        "sets down beside": [
            *lift,
            (1, outside, CARRY_Z, SHUT),
            (0.5, outside, GRASP_Z + 0.01, SHUT),
            (0.3, outside, GRASP_Z + 0.01, OPEN),
        ],
        "dips": [*carry, (0.5, bowl, GRASP_Z + 0.025, SHUT), (0.5, bowl, CARRY_Z, SHUT)],
    }[flaw]


class Flawed(Scripted):
    def __init__(self, flaw, fps=None):
        super().__init__(fps)
        self.flaw = flaw
        self.last = {}

    def chunk(self, context):
        if context.step:
            return self.last[context.scene, context.seed]
        x, y, _, yaw, *bowl, _ = context.observation[ENVIRONMENT_STATE].tolist()
        yaw = math.remainder(yaw, math.pi)
        plan = [np.array(franka.HOME)]
        for seconds, place, z, fingers in moves(self.flaw, np.array([x, y]), np.array(bowl), yaw):
            goal = np.append(reach(*place, z, yaw), [fingers, fingers])
            eased = (1 - np.cos(np.linspace(0, np.pi, round(seconds * self.fps) + 1)[1:, None])) / 2
            plan += list(plan[-1] + eased * (goal - plan[-1]))
        self.last[context.scene, context.seed] = plan[-1]
        return np.array(plan)
