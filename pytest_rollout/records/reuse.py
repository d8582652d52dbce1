"""When an earlier run's episodes may stand in a new one: as its baseline, or to be resumed."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from pytest_rollout.errors import SetupError
from pytest_rollout.records.protocol import REFERENCE, Plan, Protocol, Task, differences
from pytest_rollout.records.run import Run
from pytest_rollout.records.source import mismatches
from pytest_rollout.text import some

SAME_WEIGHTS = "The baseline has the same weights as the candidate."


def as_baseline(run: Run, task: Task, name: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The run's candidate as the baseline of `task`: its policy's record, and its episodes."""

    def refusal(cause: str) -> SetupError:
        return SetupError(
            f"{name} cannot be the baseline of {task.label}: {cause}. "
            "Run the baseline again on this suite, or give its checkpoint as the baseline."
        )

    stored = next((each for each in run.protocol.tasks if each.key == task.key), None)
    if run.problems or stored is None:
        raise refusal("it is INVALID" if run.problems else "it has no such task")
    rows = [row for row in run.of(stored, "candidate").rows() if row["seed"] in task.seed_range]
    if len(rows) < task.seeds:
        stop = " and stopped early" if run.stopped_after else ""
        raise refusal(f"it has {len(rows)} of the {task.seeds} seeds{stop}")
    if changes := list(differences(_contract(stored), _contract(task))):
        raise refusal(some(changes, "; "))
    policy = stored.policies["candidate"] | {"stored_in": name}
    return policy, [row | {"arm": "baseline"} for row in rows]


def is_same_policy(task: Task) -> bool:
    candidate, baseline = (
        task.identity()["policies"].get(arm) for arm in ("candidate", "baseline")
    )
    if candidate and baseline and "weights" in candidate:
        return bool(candidate["weights"] == baseline.get("weights"))
    return bool(candidate and candidate == baseline)


def side_by_side(runs: Mapping[str, Run]) -> dict[str, Any]:
    """For each task, the successes of different checkpoints as (runs, seeds)."""
    (first_name, first), *_ = runs.items()
    tasks = [task for task in first.protocol.tasks if task.gate and task.condition == REFERENCE]
    owners: dict[str, str] = {}
    outcomes: dict[str, list[Any]] = {task.label: [] for task in tasks}
    for name, run in runs.items():
        problems = ["it is INVALID"] if run.problems or not tasks else []
        problems += [gap.removesuffix(".") for gap in run.gaps if run.source]
        own = {task.key: task for task in run.protocol.tasks}
        if run.source and first.source:
            problems += chain(*mismatches(first.source.setting, run.source.setting).values())
        for task in tasks if not problems else ():
            other = own.get(task.key)
            if other is None or len(episodes := run.of(other, "candidate")) != task.seeds:
                problems.append(f"it does not have the {task.seeds} seeds of {task.label}")
                continue
            problems += differences(_contract(task), _contract(other))
            if any(episodes["start"] != first.of(task, "candidate")["start"]):
                problems.append(f"{task.label} has other starts")
            outcomes[task.label].append(episodes["success"])
        if not problems:
            policy = own[tasks[0].key].policies["candidate"]
            if (owner := owners.setdefault(policy.get("weights", name), name)) != name:
                problems.append(f"it has the same weights as {owner}")
        if problems:
            raise SetupError(
                f"{name} cannot stand beside {first_name}: {some(problems, '; ')}. "
                "Give one whole run of the same gated suite for each checkpoint."
            )
    return {label: np.array(rows) for label, rows in outcomes.items()}


def _contract(task: Task) -> dict[str, Any]:
    """What must agree for two runs to be compared. The policy and the machine may differ."""
    setting = task.setting.model_dump() if task.setting else {}
    return {**setting, "body": task.body, "policy_fps": task.policies["candidate"].get("fps")}


def resumable_rows(run: Run) -> list[dict[str, Any]]:
    # Where every seed must succeed, a miss has to fail its test again, so it is run again.
    strict = {task.key for task in run.protocol.tasks if task.must_always_pass}
    rows = run.episodes.rows()
    return [row for row in rows if row["success"] or (row["task"], row["condition"]) not in strict]


def check_resume(earlier: Protocol, now: Protocol, folder: Path) -> None:
    """Only the seeds may differ, by growing to a later look of the plan."""
    stored, tasks = ({task.key: task for task in each.tasks} for each in (earlier, now))
    changes = list(differences(earlier.plan.model_dump(), now.plan.model_dump(), "plan"))
    changes += differences(earlier.shard, now.shard, "shard")
    changes += [f"{stored[key].label} is gone" for key in stored if key not in tasks]
    for key, task in tasks.items():
        if key not in stored or (stored[key].setting and not task.setting):
            changes.append(f"{task.label} is {'not selected' if key in stored else 'new'}")
        else:
            changes += [f"{task.label}: {text}" for text in _changes(stored[key], task, now.plan)]
    if (device := earlier.runtime["device"]) not in ("unknown", now.runtime["device"]):
        changes.append(f"it ran on {device}, and this would run on {now.runtime['device']}")
    if changes:
        raise SetupError(
            f"Cannot resume {folder}: {some(changes, '; ')}. "
            "Undo the change, or start a new run in another folder."
        )


def _changes(stored: Task, task: Task, plan: Plan) -> Iterator[str]:
    before, after = (
        each.identity(stored.setting is not None) | {"seeds": 0} for each in (stored, task)
    )
    yield from differences(before, after)
    allowed = [seeds for m in plan.multiples if (seeds := stored.first_look * m) >= stored.seeds]
    if task.seeds < stored.seeds or (task.is_gated and task.seeds not in allowed):
        yield f"seeds is {task.seeds}, and the plan allows {' or '.join(map(str, allowed))}"
