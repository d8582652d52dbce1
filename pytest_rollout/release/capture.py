"""Copies every evaluation under a folder into a ledger, each only once."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from pytest_rollout.records.protocol import Task
from pytest_rollout.records.run import Run
from pytest_rollout.release.evaluations import candidate_alone, unfitness
from pytest_rollout.release.ledger import Ledger, Link
from pytest_rollout.release.ledger_entries import hashes_of, policies_of, written_by

KIND = "evaluation"


class Captured(NamedTuple):
    added: list[dict[str, Any]]
    known: int
    head: Link


def capture(ledger: Ledger, runs: Mapping[str, Run]) -> Captured:
    entries = [_entry(name, run) for name, run in runs.items()]
    with ledger.held():
        known = {entry["id"] for entry in ledger.entries(KIND)}
        new = list({each["id"]: each for each in entries if each["id"] not in known}.values())
        return Captured(new, len(entries) - len(new), ledger.append(new))


def evaluation_id(run: Run) -> str:
    """Stays the same as its folder moves, and as its training goes on."""
    measured = [_whose(run), setting_of(run), [_task(run, task) for task in run.protocol.tasks]]
    return hashlib.sha256(json.dumps(measured, sort_keys=True).encode()).hexdigest()


def _whose(run: Run) -> object:
    """What tells apart two evaluations with the same outcomes, such as none but failures."""
    if run.source is None:
        return policies_of(run).get("candidate"), [task.body for task in run.protocol.tasks]
    known = run.source.training
    if known.recipe and known.seed is not None:
        training: object = known.recipe, known.seed
    else:
        training = known.folder and known.folder.name
    is_told = training and known.step is not None
    return training, known.step, None if is_told else run.name.rpartition("/")[2]


def setting_of(run: Run) -> dict[str, object]:
    if run.source:
        return run.source.setting
    simulators = {task.setting.simulator for task in run.protocol.tasks if task.setting}
    return {"simulator": ", ".join(sorted(simulators))}


def _entry(name: str, run: Run) -> dict[str, Any]:
    alone = candidate_alone(run)  # As in a gate, shifted conditions are not pooled.
    return {
        "kind": KIND,
        "id": evaluation_id(run),
        "name": name,
        "source": run.source.kind if run.source else "run.json",
        "successes": alone.episodes.successes,
        "episodes": len(alone.episodes),
        "seeds_from": run.source.seeds if run.source else "recorded",
        "training": run.source and asdict(run.source.training),
        "setting": setting_of(run),
        "policies": policies_of(run),
        "tasks": [_task(run, task) for task in run.protocol.tasks],
        "assumptions": [*(run.source.reading if run.source else ()), *run.notices],
        "problems": unfitness(alone),
        "inputs": hashes_of(run.files),
        **written_by(),
    }


def _task(run: Run, task: Task) -> dict[str, Any]:
    episodes, source = run.of(task, "candidate"), run.source
    outcomes = "".join(map(str, episodes["success"].astype(int).tolist()))
    return {
        "task": task.label,
        "successes": episodes.successes,
        "episodes": len(episodes),
        "outcomes": None if source and source.is_counts else outcomes,
        # A tool's default seed is never written down as if the tool had recorded it.
        "seeds": None if source and source.seeds == "none" else episodes["seed"].tolist(),
    }
