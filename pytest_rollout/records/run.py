"""A run record: a protocol and the episodes that followed it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NotRequired, Self

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from pytest_rollout.records.protocol import REFERENCE, Arm, Protocol, Task
from pytest_rollout.records.source import Source

Ending = Literal["success", "timeout", "diverged", "invalid_action"]


class Row(TypedDict):
    """One episode, as it is stored."""

    task: str
    condition: str
    arm: Arm
    seed: int
    variant: str | None
    """What the scene made of this seed, such as the object to pick."""
    success: bool
    """The scene's rule held, and the test's body passed."""
    ending: Ending
    steps: int
    start: str
    trajectory: str
    miss: str | None
    """Why it is not a success."""
    stage: NotRequired[str | None]
    """The last of its scene's stages that it reached."""
    category: NotRequired[str | None]
    """How it failed, derived by rule."""
    position: NotRequired[tuple[float, float] | None]
    """Where the object that matters started, in metres."""


def row_key(row: Mapping[str, Any]) -> tuple[str, str, str, int]:
    return row["task"], row["condition"], row["arm"], row["seed"]


@dataclass(frozen=True)
class Episodes:
    """Rows held as columns, so that a million of them stay small and quick."""

    columns: Mapping[str, NDArray[Any]]

    @classmethod
    def of(cls, rows: Iterable[Mapping[str, Any]]) -> Self:
        rows = list(rows)
        types = {"success": bool, "seed": np.int64, "steps": np.int64}
        return cls(
            {
                name: np.fromiter((row.get(name) for row in rows), types.get(name, object))
                for name in Row.__annotations__
            }
        )

    def __len__(self) -> int:
        return len(self["success"])

    def __add__(self, other: Self) -> Self:
        return type(self)({name: np.append(self[name], other[name]) for name in self.columns})

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    @property
    def successes(self) -> int:
        return int(self["success"].sum())

    def take(self, selection: NDArray[Any]) -> Self:
        return type(self)({name: column[selection] for name, column in self.columns.items()})

    def rows(self) -> Iterator[dict[str, Any]]:
        for values in zip(*(column.tolist() for column in self.columns.values()), strict=True):
            yield dict(zip(self.columns, values, strict=True))


NO_EPISODES = Episodes.of([])


def in_rounds(protocol: Protocol, rows: Mapping[Any, Mapping[str, Any]]) -> Episodes:
    """Rows by `row_key`, in the one order that does not depend on which finished first."""
    order = {task.key: place for place, task in enumerate(protocol.tasks)}
    keys = sorted(rows, key=lambda key: (key[3], order[key[:2]], key[2] == "baseline"))
    return Episodes.of(rows[key] for key in keys)


@dataclass(frozen=True)
class Run:
    protocol: Protocol
    episodes: Episodes
    repeats: Episodes = field(default_factory=lambda: NO_EPISODES)
    """The candidate's second go at the same seeds. No gate counts these."""
    problems: list[str] = field(default_factory=list)
    """What broke while it ran. Any of these makes the verdict INVALID."""
    gaps: list[str] = field(default_factory=list)
    """Why it may be less than the whole suite. It can then hold a release, but not ship one."""
    notices: list[str] = field(default_factory=list)
    stopped_after: int | None = None
    """The round that settled an early stop."""
    seconds: float = 0.0
    """How long it took, over all the times that it was resumed."""
    unpaired: bool = False
    source: Source | None = None
    """None for a run that the plugin made. Other runs have None in the columns that they lack."""

    def of(self, task: Task, arm: Arm) -> Episodes:
        """One arm's episodes of one task, in seed order."""
        found = self._groups.get((*task.key, arm))
        return NO_EPISODES if found is None else found

    def reference(self, task: Task) -> Task | None:
        """The task whose starts a shifted task shares."""
        tasks = self.protocol.tasks if task.condition != REFERENCE else []
        return next((each for each in tasks if each.key == (task.name, REFERENCE)), None)

    @cached_property
    def repeated(self) -> "Run":
        return Run(self.protocol, self.repeats)

    @cached_property
    def _groups(self) -> Mapping[tuple[str, str, str], Episodes]:
        order = np.argsort(self.episodes["seed"], kind="stable")
        columns = (self.episodes[name][order] for name in ("task", "condition", "arm"))
        indices = defaultdict(list)
        for index, key in zip(order.tolist(), zip(*columns, strict=True), strict=True):
            indices[key].append(index)
        return {key: self.episodes.take(np.array(group)) for key, group in indices.items()}
