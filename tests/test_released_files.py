"""What a released version stored must open whole in this one. The files are never regenerated."""

import json
from pathlib import Path

import pytest

from pytest_rollout import compare, read
from pytest_rollout.gates.decision import decide
from pytest_rollout.records.calibration import Calibration
from pytest_rollout.records.lock import Lock

FIRST = Path(__file__).parent / "released" / "0.1.0"


@pytest.mark.parametrize("name", ["half", "mostly"])
def test_a_run_keeps_its_episodes_protocol_and_verdict(name):
    stored = json.loads((FIRST / f"{name}.json").read_text())
    run = read(FIRST / f"{name}.json")[name]
    for old, new in zip(stored["episodes"], run.episodes.rows(), strict=True):
        assert old.items() <= new.items()
    assert run.protocol.model_dump(mode="json", exclude_unset=True) == stored["protocol"]
    assert (decide(run).verdict, decide(run).gates) == (stored["verdict"], stored["gates"])


def test_two_runs_still_compare():
    figures = compare(FIRST / "half.json", FIRST / "mostly.json").figures
    assert (figures["pairs"], figures["broke"], figures["fixed"]) == (32, 4, 13)


def test_a_lock_and_a_calibration():
    for name, opened in {
        "lock.json": Lock.read(FIRST / "lock.json"),
        "calibration.json": Calibration.open(str(FIRST / "calibration.json")),
    }.items():
        stored = json.loads((FIRST / name).read_text())
        assert opened.model_dump(mode="json", exclude_unset=True) == stored
