"""Gathers the evaluations under several paths, and says which are fit to be judged."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_rollout.gates.evidence import flaws
from pytest_rollout.readers import Reading, read
from pytest_rollout.records.protocol import REFERENCE, Protocol, Task
from pytest_rollout.records.run import Episodes, Run
from pytest_rollout.release.matrix import is_matrix, read_matrix

Found = dict[Path, dict[str, Run]]


def find(paths: Sequence[Path], reading: Reading, errors: list[str] | None = None) -> Found:
    """With `errors`, a folder's unreadable files are listed there."""
    return {
        path: read_matrix(path, reading) if is_matrix(path) else read(path, reading, errors)
        for path in dict.fromkeys(paths)
    }


def by_name(found: Found) -> dict[str, Run]:
    """A name that several paths have gets its path in front."""
    uses = Counter(name for runs in found.values() for name in runs)
    return {
        name if uses[name] == 1 else str(path / name if len(runs) > 1 else path): run
        for path, runs in found.items()
        for name, run in runs.items()
    }


def candidate_alone(run: Run) -> Run:
    """Its candidate on the unshifted tasks, without the plan and gates that it was run under."""
    if run.source:
        return replace(run, protocol=Protocol(tasks=run.protocol.tasks))
    plain = {"gate": True, "min_rate": None, "paired": False, "has_pooled_floor": False}
    tasks = [
        task.model_copy(update=plain | {"first_look": task.seeds})
        for task in run.protocol.tasks
        if task.condition == REFERENCE
    ]
    own = (run.episodes["arm"] == "candidate") & (run.episodes["condition"] == REFERENCE)
    protocol = Protocol(tasks=tasks, shard=run.protocol.shard)
    return replace(run, protocol=protocol, episodes=run.episodes.take(own))


def shortened(run: Run, length: Callable[[Task], int]) -> Run:
    """As if each task had been run on only its first episodes."""
    tasks, parts = [], []
    for task in run.protocol.tasks:
        seeds = length(task)
        tasks.append(task.model_copy(update={"seeds": seeds, "first_look": seeds}))
        parts.append(run.of(task, "candidate").take(slice(seeds)))
    protocol = run.protocol.model_copy(update={"tasks": tasks})
    return replace(run, protocol=protocol, episodes=Episodes.joined(parts))


def unfitness(run: Run) -> list[str]:
    """Why a `candidate_alone` says too little about its policy."""
    if run.protocol.shard:
        return ["A shard is only part of a run. Join the shards with `rollout merge`."]
    if run.stopped_after:
        return ["It stopped early, which biases its rate. Run it without --rollout-stop-early."]
    if not run.protocol.tasks:
        return run.problems or ["It has no unshifted task. Run it on one."]
    # Only gated tasks are checked for missing seeds and broken episodes.
    gated = [task.model_copy(update={"has_pooled_floor": True}) for task in run.protocol.tasks]
    return run.problems or run.gaps or flaws(replace(run, protocol=Protocol(tasks=gated)))
