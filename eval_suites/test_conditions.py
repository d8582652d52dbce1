import pytest

from pytest_rollout import PickPlace, Shift


@pytest.fixture(scope="session")
def scene():
    return PickPlace(pick="banana", place="bowl", max_seconds=10)


@pytest.mark.rollout(
    seeds=5,
    gate=False,
    baseline=False,
    conditions={"slippery": Shift(friction=(0.3, 0.9)), "heavy": Shift(mass=(1.2, 3))},
)
def test_banana_under_shifts(episode):
    assert episode.success
