"""What makes a run unfit to judge, whatever its outcomes were."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from pytest_rollout.gates.comparison import FEWEST_SEEDS
from pytest_rollout.gates.pairs import differing
from pytest_rollout.gates.retraining import misfit_message, rate_misfits, task_misfits
from pytest_rollout.records.protocol import Arm, Protocol, Task, is_in_shard
from pytest_rollout.records.run import Run
from pytest_rollout.text import count, seed_list, some

BROKEN_ENDINGS = {"diverged", "invalid_action"}
LEAST_DISTINCT_SHARE = 0.9
"""Fair draws can coincide now and then. More repeats than this mean that seeds are ignored."""


def flaws(run: Run) -> list[str]:
    tasks = run.protocol.tasks
    gated = [task for task in tasks if task.is_gated]
    if run.source:  # Other tools record neither their plan nor their starts.
        tasks = []
    # A run with no gate promises nothing, so any part of it may run alone.
    missing = list(_missing(run, [task for task in tasks if task.gate])) if gated else []
    if missing:
        return [
            f"The run is incomplete, so it has no verdict. Missing: {some(missing, '; ')}. "
            "Run the whole suite, with nothing deselected, skipped or stopped."
        ]
    if run.protocol.shard:  # The rest can be judged only on the whole.
        return []
    return [
        *(flaw for task in tasks for flaw in _start_flaws(run, task)),
        *plan_flaws(run.protocol),
        *_rate_flaws(run, gated),
        *_never_worked(run, gated, "candidate"),
        *_never_worked(run, gated, "baseline"),
    ]


def plan_flaws(protocol: Protocol) -> Iterator[str]:
    """Those that are known before the first episode."""
    plan, gated = protocol.plan, [task for task in protocol.tasks if task.is_gated]
    if plan.stop_early and len({task.seeds for task in gated}) > 1:
        yield (
            "An early stop needs the same seeds for every gated task, or the mix of tasks would "
            "change from round to round. Give --rollout-seeds."
        )
    if plan.stop_early and protocol.shard:
        yield "A shard cannot stop early, since it never sees a verdict. Drop one of the two."
    if plan.calibration and (misfits := list(task_misfits(plan.calibration, gated))):
        yield misfit_message(plan.calibration, misfits)


def _rate_flaws(run: Run, tasks: Sequence[Task]) -> Iterator[str]:
    calibration, compared = run.protocol.plan.calibration, [task for task in tasks if task.paired]
    if calibration and compared:
        arms: list[Arm] = ["baseline", "candidate"]
        old, new = (np.hstack([run.of(t, arm)["success"] for t in compared]).mean() for arm in arms)
        if misfits := list(rate_misfits(calibration, old, new)):
            yield misfit_message(calibration, misfits)


def _missing(run: Run, tasks: Sequence[Task]) -> Iterator[str]:
    for task in tasks:
        due = task.seed_range[: run.stopped_after] if task.is_gated else task.seed_range
        planned = np.arange(due.start, due.stop)
        seeds = set(planned[is_in_shard(planned, run.protocol.shard)].tolist())
        for arm in task.arms[: 1 if run.unpaired else 2]:
            if missing := sorted(seeds.difference(run.of(task, arm)["seed"].tolist())):
                yield f"{task.label}, {arm}, {seed_list(missing)}"


def _start_flaws(run: Run, task: Task) -> Iterator[str]:
    candidate, reference = run.of(task, "candidate"), run.reference(task)
    distinct = len(set(candidate["start"]))
    if distinct < LEAST_DISTINCT_SHARE * len(candidate):
        yield (
            f"{task.label} has {len(candidate)} episodes but {count(distinct, 'distinct start')}, "
            "and repeats are not evidence. Draw each start from its seed."
        )
    others = {
        "the baseline": run.of(task, "baseline"),
        "its repeat": run.repeated.of(task, "candidate"),
    }
    if run.unpaired:
        del others["the baseline"]
    if reference:
        others["the reference"] = run.of(reference, "candidate")
    for name, other in others.items():
        if unequal := differing(candidate, other, "start"):
            yield (
                f"{task.label}: the candidate and {name} had different starts on "
                f"{seed_list(unequal)}. A start must depend on its seed alone."
            )


def _never_worked(run: Run, tasks: Sequence[Task], arm: Arm) -> Iterator[str]:
    # In a single task with few seeds, that can be chance.
    groups = {"": tasks, **{f" in {t.label}": [t] for t in tasks if t.seeds >= FEWEST_SEEDS}}
    for where, group in groups.items():
        columns = [run.of(task, arm)["ending"] for task in group]
        if all(map(BROKEN_ENDINGS.__contains__, chain(*columns))) and (
            endings := set(chain(*columns))
        ):
            yield (
                f"Every episode of the {arm}{where} ended as {' or '.join(sorted(endings))}, which "
                "points to a broken set-up. Check that its actions are finite and the right size."
            )
            return
