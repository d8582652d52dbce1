import pytest

from pytest_rollout import PickPlace


@pytest.fixture(scope="session", params=["banana", "lemon", "plum"])
def scene(request):
    return PickPlace(pick=request.param, place="bowl", max_seconds=10)


@pytest.mark.rollout(seeds=32, min_rate=0.7)
def test_fruit_lands_in_bowl(episode):
    assert episode.success
