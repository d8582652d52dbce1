"""The floor gate: is a task's success rate shown to be above its `min_rate`?"""

from dataclasses import dataclass

from pytest_rollout.records.protocol import Plan, Task
from pytest_rollout.records.run import Run
from pytest_rollout.stats.binomial import successes_needed


@dataclass(frozen=True)
class FloorGate:
    task: str
    min_rate: float
    successes: int
    episodes: int
    needed: int
    """Successes that pass at this look. Above `episodes`, this look is too small to pass."""
    passed: bool
    shown_below: bool


def needed_now(task: Task, plan: Plan, floor: float) -> int:
    looks = tuple(task.first_look * multiple for multiple in plan.multiples)
    return successes_needed(looks, floor, plan.alpha)[looks.index(task.seeds)]


def floor_gate(run: Run, task: Task, floor: float) -> FloorGate:
    plan, successes = run.protocol.plan, run.of(task, "candidate").successes
    needed = needed_now(task, plan, floor)
    return FloorGate(
        task=task.label,
        min_rate=floor,
        successes=successes,
        episodes=task.seeds,
        needed=needed,
        passed=successes >= needed,
        shown_below=task.seeds - successes >= needed_now(task, plan, 1 - floor),
    )
