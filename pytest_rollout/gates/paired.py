"""The paired gate: is the candidate shown to be no more than the margin worse than the baseline?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from pytest_rollout.gates.pairs import Pairs
from pytest_rollout.records.protocol import Plan, Task
from pytest_rollout.records.run import Run
from pytest_rollout.stats.critical import critical_value
from pytest_rollout.stats.paired import difference_interval, holm, mcnemar, tango

Label = Literal["REGRESSED", "SUSPECT", "UNDERPOWERED", "OK"]
REGRESSED_DROP = 0.05
SUSPECT_DROP = 0.30
SUSPECT_P = 0.125
FEWEST_SEEDS = 10


@dataclass(frozen=True)
class TaskComparison:
    task: str
    pairs: int
    broke: int
    fixed: int
    p_worse: float
    label: Label


@dataclass(frozen=True)
class PairedGate:
    condition: str
    pairs: int
    broke: int
    fixed: int
    difference: float
    interval: tuple[float, float]
    """The differences that the deciding statistic cannot rule out."""
    margin: float
    statistic: float
    critical_value: float
    within_margin: bool
    meets_min_effect: bool
    shown_worse: bool
    tasks: list[TaskComparison]
    """Empty for a single task, which the pooled test already judges."""

    def labelled(self, label: Label) -> list[TaskComparison]:
        return [task for task in self.tasks if task.label == label]


def paired_gate(run: Run, tasks: Sequence[Task]) -> PairedGate:
    """Judge the tasks of one condition together."""
    plan = run.protocol.plan
    by_task = {t.label: Pairs.of(run.of(t, "baseline"), run.of(t, "candidate")) for t in tasks}
    pooled = Pairs.pooled(list(by_task.values()))
    first_look = max(1, len(pooled) * tasks[0].first_look // tasks[0].seeds)
    looks = tuple(first_look * multiple for multiple in plan.multiples)
    critical = critical_value(looks, plan.margin, plan.alpha)
    score = partial(tango, len(pooled), len(pooled.broke), len(pooled.fixed))
    return PairedGate(
        condition=tasks[0].condition,
        pairs=len(pooled),
        broke=len(pooled.broke),
        fixed=len(pooled.fixed),
        difference=pooled.difference,
        interval=difference_interval(score, critical),
        margin=plan.margin,
        statistic=float(score(plan.margin)),
        critical_value=critical,
        within_margin=bool(score(plan.margin) >= critical),
        meets_min_effect=pooled.difference >= plan.min_effect,
        shown_worse=bool(score(0) <= -critical),
        tasks=_compare_tasks(by_task, plan) if len(by_task) > 1 else [],
    )


def _compare_tasks(by_task: Mapping[str, Pairs], plan: Plan) -> list[TaskComparison]:
    p_values = [mcnemar(len(pairs.broke), len(pairs.fixed)) for pairs in by_task.values()]
    comparisons = []
    for (name, pairs), p, adjusted in zip(by_task.items(), p_values, holm(p_values), strict=True):
        drop = -pairs.difference
        label: Label
        if drop >= REGRESSED_DROP and adjusted <= plan.alpha / plan.looks:
            label = "REGRESSED"
        # Three broken pairs give exactly 1/8, which floating point can put just above it.
        elif drop >= SUSPECT_DROP and p <= SUSPECT_P * (1 + 1e-9):
            label = "SUSPECT"
        else:
            label = "UNDERPOWERED" if len(pairs) < FEWEST_SEEDS else "OK"
        counts = len(pairs), len(pairs.broke), len(pairs.fixed)
        comparisons.append(TaskComparison(name, *counts, p_worse=p, label=label))
    return comparisons
