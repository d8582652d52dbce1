import pytest

from pytest_rollout import PickPlace


@pytest.fixture(scope="session")
def scene():
    return PickPlace(pick=("banana", "lemon", "plum"), max_seconds=10)


# The margin against the baseline compounds from release to release. The floor does not.
@pytest.mark.rollout(seeds=48, min_rate=0.7)
def test_fruit_is_put_in_bowl(episode):
    assert episode.success
    assert episode.measures["others_moved"] < 0.05
