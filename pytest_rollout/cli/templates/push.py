"""A Genesis task of your own, and a plain function as its policy."""

import math
from dataclasses import dataclass

import numpy as np
import pytest

from pytest_rollout import Placement, Tabletop, shapes
from pytest_rollout.demo.kinematics import reach

MARK = (0.55, 0.0)


@dataclass(frozen=True, kw_only=True)
class PushCube(Tabletop):
    max_seconds: float = 8.0
    instruction = "push the cube onto the mark"
    scenery = (shapes.mark(*MARK, radius=0.04, colour=(0.1, 0.7, 0.2)),)

    @property
    def objects(self):
        return {"cube": shapes.box((0.05, 0.05, 0.05), colour=(0.2, 0.3, 0.9))}

    def draw_start(self, rng):
        return {"cube": Placement(x=rng.uniform(0.38, 0.44), y=rng.uniform(-0.03, 0.03))}

    def is_solved(self, bodies):
        return math.dist(bodies["cube"].position[:2], MARK) < 0.04


@pytest.fixture(scope="session")
def scene():
    return PushCube()


def push(observation):
    """Get behind the cube with the fingers shut, and slide it to the mark. Returns one chunk."""
    cube = observation["observation.environment_state"][:2]
    behind = (cube - MARK) / math.dist(cube, MARK)
    start, end = cube + 0.06 * behind, MARK + 0.035 * behind
    path = [(*start, 0.87)] * 10 + list(np.linspace((*start, 0.87), (*start, 0.77), 8))
    path += list(np.linspace((*start, 0.77), (*end, 0.77), 25)) + [(*end, 0.77)] * 5
    return [[*reach(*point, yaw=0), 0, 0] for point in path]


push.fps = 10


@pytest.fixture(scope="session")
def policy():
    return push


@pytest.mark.rollout(seeds=16, min_rate=0.5)
def test_cube_reaches_mark(episode):
    assert episode.success
