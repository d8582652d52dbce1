"""What a released version stored must open whole in this one. The files are never regenerated."""

import json
from pathlib import Path

import pytest
from results import as_json, counts

from pytest_rollout import compare, read
from pytest_rollout.engine.episode import digest
from pytest_rollout.gates.decision import decide
from pytest_rollout.records.calibration import Calibration
from pytest_rollout.records.cases import read_cases
from pytest_rollout.records.labels import read_labels
from pytest_rollout.records.lock import Lock
from pytest_rollout.records.release import Release
from pytest_rollout.records.states import stored_entries, unpack
from pytest_rollout.release.ledger import Ledger
from pytest_rollout.release.shadow import ShadowRecord

FIRST, SECOND = (Path(__file__).parent / "released" / version for version in ("0.1.0", "0.2.0"))


def stored_in(name):
    return json.loads((SECOND / name).read_text())


@pytest.mark.parametrize("file", [FIRST / "half.json", FIRST / "mostly.json", SECOND / "run.json"])
def test_a_run_keeps_its_episodes_protocol_and_verdict(file):
    stored = json.loads(file.read_text())
    [run] = read(file).values()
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


def test_every_episode_keeps_its_states():
    rows = stored_in("run.json")["episodes"]
    hashes = [digest(unpack(entry.states)[0]) for entry in stored_entries(SECOND, rows)]
    assert hashes == [row["trajectory"] for row in rows]


def test_labels_saved_cases_and_a_search():
    for name, key, opened in [
        ("labels.json", "labels", read_labels(SECOND)),
        ("rollout-cases.json", "cases", read_cases(SECOND / "rollout-cases.json")),
        ("search.json", "cases", read_cases(SECOND / "search.json")),
    ]:
        dumped = [each.model_dump(mode="json", exclude_unset=True) for each in opened]
        assert dumped == stored_in(name)[key] != []


def test_a_release_and_the_matrix_that_it_was_built_from():
    stored = stored_in("release.json")
    opened = Release.read(SECOND / "release.json")
    assert opened.model_dump(mode="json", exclude_unset=True) == stored
    built = as_json("route", "build", SECOND / "matrix.json", "--incumbent", "old")
    assert built["routes"] == stored["routes"]


def test_a_ledger_is_intact_and_can_grow(tmp_path):
    ledger = Ledger(tmp_path / "ledger.jsonl")
    ledger.path.write_bytes((SECOND / "ledger.jsonl").read_bytes())
    assert ledger.append([{"kind": "verdict"}]) == ledger.verify().head
    assert (ledger.verify().head.line, len(ShadowRecord.of(ledger).decisions)) == (4, 1)


def test_a_sweep_keeps_each_checkpoints_episodes():
    found = [tasks["test_lemon"] for tasks in counts(SECOND / "sweep.json").values()]
    assert found == [(each["successes"], 4) for each in stored_in("sweep.json")["checkpoints"]]
