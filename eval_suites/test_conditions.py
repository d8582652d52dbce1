import pytest

from pytest_rollout import PickPlace, Shift


@pytest.fixture(scope="session")
def scene():
    return PickPlace(pick="lemon", place="bowl", max_seconds=10)


@pytest.mark.rollout(
    seeds=5,
    gate=False,
    baseline=False,
    conditions={"slippery": Shift(friction=(0.05, 0.2)), "heavy": Shift(mass=(10, 30))},
)
def test_lemon_under_shifts(episode):
    assert episode.success
