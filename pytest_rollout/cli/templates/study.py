"""Five seeds under the reference and one shift: enough to see flips, too few to rank policies."""

import pytest

from pytest_rollout import PickPlace, Shift


@pytest.fixture(scope="session")
def scene():
    return PickPlace(pick="banana", place="bowl")


@pytest.mark.rollout(seeds=5, gate=False, conditions={"slippery": Shift(friction=(0.3, 0.9))})
def test_banana_lands_in_bowl(episode):
    assert episode.success
