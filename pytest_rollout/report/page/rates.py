"""Success rates with their intervals, and each gate's difference beside its margin."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from pytest_rollout.records.protocol import Arm, Task
from pytest_rollout.records.run import Episodes
from pytest_rollout.report import terminal
from pytest_rollout.report.page.subject import Subject
from pytest_rollout.stats.sequential import rate_interval
from pytest_rollout.stats.wilson import wilson

ALARMS = ("REGRESSED", "SUSPECT")


@dataclass(frozen=True)
class Rate:
    successes: int
    episodes: int
    low: float
    high: float

    @classmethod
    def of(cls, episodes: Episodes, planned: int | None = None) -> Self:
        """With `planned` seeds, the interval holds wherever an early stop fell."""
        counts = episodes.successes, len(episodes)
        return cls(*counts, *(rate_interval(*counts, planned) if planned else wilson(*counts)))

    @property
    def share(self) -> float:
        return self.successes / self.episodes


@dataclass(frozen=True)
class Line:
    name: str
    rates: Mapping[Arm, Rate]
    support: str = "reference"
    """How far its condition lies from the training data."""
    floor: float | None = None
    judgement: str = ""
    is_alarming: bool = False
    is_variant: bool = False


def lines(subject: Subject) -> Iterator[Line]:
    run, gates = subject.run, subject.decision.gates
    judged = {task["task"]: task for task in terminal.judged_tasks(subject.decision)}
    floors = {gate["task"]: gate for gate in gates if gate["kind"] == "floor"}
    for task in subject.tasks:
        arms = {arm: run.of(task, arm) for arm in subject.arms}
        comparison, floor = judged.get(task.label), floors.get(task.label)
        remarks = [terminal.task_label(comparison)] if comparison else []
        remarks += [_floor(floor)] if floor else []
        remarks += [] if task.gate else ["reported, and not judged"]
        is_missed = subject.breaks_its_rule(task)
        remarks += ["every seed must succeed, and one did not"] if is_missed else []
        yield Line(
            task.label,
            _rates(subject, task, arms),
            task.policies.get("candidate", {}).get("support", "reference"),
            task.min_rate if task.gate else None,
            "; ".join(remarks),
            is_missed
            or bool(comparison and comparison["label"] in ALARMS)
            or bool(floor and floor["shown_below"]),
        )
        variants = sorted({name for each in arms.values() for name in each["variant"] if name})
        for variant in variants if len(variants) > 1 else ():
            parts = {arm: each.take(each["variant"] == variant) for arm, each in arms.items()}
            yield Line(variant, _rates(subject, task, parts), is_variant=True)


def version_lines(subject: Subject) -> Iterator[Line]:
    for name, run in subject.versions.items():
        own = run.episodes.take(run.episodes["arm"] == "candidate")
        if run.problems or not len(own):
            yield Line(name, {}, judgement="INVALID", is_alarming=True)
        else:
            yield Line(name, {"candidate": Rate.of(own)})


def differences(subject: Subject) -> list[dict[str, Any]]:
    """Each comparison's record, with how far an axis must reach on both sides to hold them all."""
    gates = [gate for gate in subject.decision.gates if gate["kind"] != "floor"]
    ends = [abs(end) for gate in gates for end in (*gate["interval"], gate["margin"])]
    reach = min(math.floor(max(ends, default=0) * 10 + 1.2) / 10, 1)
    return [gate | {"reach": reach} for gate in gates]


def _rates(subject: Subject, task: Task, arms: Mapping[Arm, Episodes]) -> dict[Arm, Rate]:
    planned = task.seeds if subject.run.protocol.plan.stop_early else None
    return {arm: Rate.of(episodes, planned) for arm, episodes in arms.items() if len(episodes)}


def _floor(floor: Mapping[str, Any]) -> str:
    if floor["passed"]:
        return "above its floor"
    return "BELOW its floor" if floor["shown_below"] else "not shown to be above its floor"
