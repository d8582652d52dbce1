"""A sweep: the checkpoints of one training run, on the same seeds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pytest_rollout.records.protocol import Frozen, Task
from pytest_rollout.records.run import Ending
from pytest_rollout.stats.wilson import wilson

FORMAT = "pytest-rollout.sweep/1"
FRESH_SEEDS = 1_000_000
"""Added to a suite's seeds, it gives ones that no run of any suite reaches."""


class Request(Frozen):
    """What `rollout sweep` asks of the pytest that it starts."""

    training_run: str
    checkpoints: dict[int, Path]
    out: Path | None = None
    drop_early: bool = False
    confirm: bool = True
    answer: Path
    """Where to leave the summary and its text."""


class Attempt(NamedTuple):
    """One episode of one checkpoint."""

    task: str
    seed: int
    success: bool
    ending: Ending
    steps: int
    start: str
    trajectory: str
    miss: str | None


@dataclass
class Score:
    """A checkpoint's episodes on one set of seeds."""

    counted: list[Attempt] = field(default_factory=list)
    """Those that rank it."""
    others: list[Attempt] = field(default_factory=list)
    """Under a condition, or of a test that only reports."""

    @property
    def successes(self) -> int:
        return sum(attempt.success for attempt in self.counted)

    @property
    def rate(self) -> float:
        return self.successes / len(self.counted)

    @property
    def interval(self) -> tuple[float, float]:
        # Two tests of one scene judge the same episodes, which is no more evidence than one.
        starts = len({attempt.start for attempt in self.counted})
        low, high = wilson(self.successes * starts / len(self.counted), starts)
        return float(low), float(high)

    def record(self) -> dict[str, Any]:
        return {
            "successes": self.successes,
            "episodes": len(self.counted),
            "rate": self.rate,
            "wilson": list(self.interval),
            "tasks": _by_task([*self.counted, *self.others]),
        }


@dataclass
class Entrant:
    step: int
    path: str
    policy: dict[str, Any] = field(default_factory=dict)
    selection: Score = field(default_factory=Score)
    fresh: Score = field(default_factory=Score)
    dropped_for: int | None = None
    """The step that it was clearly worse than, if it did not run every seed."""


@dataclass
class Sweep:
    training_run: str
    alpha: float = 0.05
    entrants: list[Entrant] = field(default_factory=list)
    """Those that have been through the selection, by step."""
    tasks: list[Task] = field(default_factory=list)
    runtime: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why it did not finish. It then has no winner."""


def _by_task(attempts: Iterable[Attempt]) -> dict[str, dict[str, int]]:
    outcomes = defaultdict(list)
    for attempt in attempts:
        outcomes[attempt.task].append(attempt.success)
    return {task: {"successes": sum(won), "episodes": len(won)} for task, won in outcomes.items()}
