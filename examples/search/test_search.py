"""Finds the smallest change that breaks a policy: `pytest examples/search`.

The demo policy never saw another friction or mass, so this test fails, and says where.
"""

import pytest

from pytest_rollout import PickPlace


@pytest.fixture(scope="session")
def scene():
    return PickPlace(pick="banana", place="bowl", max_seconds=8)


@pytest.mark.rollout_search(
    friction=(0.1, 1),
    mass=(1, 3),
    banana_x=(-0.03, 0.03),
    banana_yaw_degrees=(-20, 20),
    camera_z=(-0.05, 0.05),
)
def test_banana_lands_in_bowl(episode):
    assert episode.success
