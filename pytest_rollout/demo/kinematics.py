"""Inverse kinematics for the Franka's gripper pointing straight down."""

import math

import numpy as np

from pytest_rollout.scenes import franka
from pytest_rollout.scenes.base import Array

# Link lengths of the arm in `franka.MODEL`.
SHOULDER_HEIGHT = 0.333
UPPER_ARM = 0.316
FOREARM = 0.384
ELBOW_OFFSET = 0.0825
WRIST_OFFSET = 0.088
WRIST_TO_FINGERTIPS = 0.107 + 0.1034


def reach(x: float, y: float, z: float, yaw: float) -> Array:
    """The seven joint angles that put the point between the fingertips at (x, y, z).

    With joints 3 and 5 at zero the arm lies in one plane, which leaves a two-link problem.
    At `yaw` zero the fingers close along y.
    """
    dx, dy = x - franka.BASE[0], y - franka.BASE[1]
    heading = math.atan2(dy, dx)
    outward = math.hypot(dx, dy) - WRIST_OFFSET
    upward = z - franka.BASE[2] + WRIST_TO_FINGERTIPS - SHOULDER_HEIGHT
    upper, fore = math.hypot(UPPER_ARM, ELBOW_OFFSET), math.hypot(FOREARM, ELBOW_OFFSET)
    span = min(max(math.hypot(outward, upward), 0.2), upper + fore - 1e-3)
    at_shoulder = math.acos((upper**2 + span**2 - fore**2) / (2 * upper * span))
    at_elbow = math.acos((upper**2 + fore**2 - span**2) / (2 * upper * fore))
    upper_skew, fore_skew = math.atan2(ELBOW_OFFSET, UPPER_ARM), math.atan2(ELBOW_OFFSET, FOREARM)
    shoulder = math.atan2(outward, upward) - at_shoulder - upper_skew
    elbow = at_elbow - math.pi - upper_skew - fore_skew
    return np.array([heading, shoulder, 0, elbow, 0, shoulder - elbow, math.pi / 4 + heading - yaw])
