"""One task's seeds, each with its outcome beside the one that it is measured against."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.gates.pairs import Pairs
from pytest_rollout.records.protocol import Arm, Task
from pytest_rollout.records.run import Episodes
from pytest_rollout.report.page.subject import Subject

OUTCOMES = ("ok", "miss", "fixed", "broke")
"""From the least striking to the most, which is also the order in which a map draws them."""


class Side(NamedTuple):
    name: str
    task: Task
    arm: Arm
    episodes: Episodes


@dataclass(frozen=True)
class Board:
    own: Side
    other: Side | None = None
    """The baseline or, for a shifted task without one, the reference."""

    @property
    def task(self) -> Task:
        return self.own.task

    @property
    def sides(self) -> list[Side]:
        return [self.other, self.own] if self.other else [self.own]

    @property
    def name(self) -> str:
        return self.task.label + (", baseline" if self.own.arm == "baseline" else "")

    @property
    def seeds(self) -> NDArray[Any]:
        return self.own.episodes["seed"]

    @cached_property
    def outcomes(self) -> NDArray[Any]:
        outcomes = np.where(self.own.episodes["success"], "ok", "miss").astype(object)
        if self.other:
            pairs = Pairs.of(self.other.episodes, self.own.episodes)
            outcomes[np.isin(self.seeds, pairs.broke)] = "broke"
            outcomes[np.isin(self.seeds, pairs.fixed)] = "fixed"
        return outcomes

    def seeds_that(self, outcome: str) -> list[int]:
        return list(self.seeds[self.outcomes == outcome].tolist())


def flip_counts(boards: Iterable[Board]) -> dict[str, Counter[str]]:
    """Outcomes, by what they are against. Those against a reference are in no gate's count."""
    counts = defaultdict[str, Counter[str]](Counter)
    for board in boards:
        counts[board.other.name if board.other else ""].update(board.outcomes.tolist())
    return {name: each for name, each in counts.items() if each.total() > each["ok"]}


def boards(subject: Subject) -> Iterator[Board]:
    run = subject.run
    for task in subject.tasks if subject.has_order else ():
        arms: list[Arm] = ["candidate", "baseline"]
        sides = [Side(arm, task, arm, run.of(task, arm)) for arm in arms if len(run.of(task, arm))]
        reference = run.reference(task)
        if len(sides) == 2 and not run.unpaired:
            yield Board(*sides)
        elif len(sides) == 1 and sides[0].arm == "candidate" and reference:
            other = Side("reference", reference, "candidate", run.of(reference, "candidate"))
            yield Board(sides[0]._replace(name=task.condition), other)
        else:
            yield from map(Board, reversed(sides))
