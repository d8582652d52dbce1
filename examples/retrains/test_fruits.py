import pytest

from pytest_rollout import PickPlace


@pytest.fixture(scope="session", params=["banana", "lemon", "plum"])
def scene(request):
    return PickPlace(pick=request.param, place="bowl", max_seconds=10)


@pytest.mark.rollout(seeds=48, min_rate=0.1, baseline=False)
def test_fruit(episode):
    assert episode.success
