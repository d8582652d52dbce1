"""A run record: a protocol and the episodes that followed it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, pairwise, repeat
from pathlib import Path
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
    """Rows held as columns, so that a million of them stay small and quick.

    Any column but `success` may be absent, and then reads as None.
    """

    columns: Mapping[str, NDArray[Any]]

    @classmethod
    def of(cls, rows: Iterable[Any]) -> Self:
        """From dicts with the keys of `Row`."""
        rows, types = list(rows), {"success": bool, "seed": np.int64, "steps": np.int64}
        return cls(
            {
                name: np.fromiter(map(dict.get, rows, repeat(name)), types.get(name, object))
                for name in Row.__annotations__
            }
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = dict.fromkeys(name for part in parts for name in part.columns)
        return cls({name: np.concatenate([part[name] for part in parts]) for name in names})

    def __len__(self) -> int:
        return len(self.columns["success"])

    def __add__(self, other: Self) -> Self:
        return self.joined([self, other])

    def __getitem__(self, column: str) -> NDArray[Any]:
        found = self.columns.get(column)
        return np.empty(len(self), object) if found is None else found

    def with_columns(self, **columns: str | NDArray[Any]) -> Self:
        """A text is given to every row."""
        added = {
            name: np.array([each], object).repeat(len(self)) if isinstance(each, str) else each
            for name, each in columns.items()
        }
        return type(self)({**self.columns, **added})

    @property
    def successes(self) -> int:
        return int(self["success"].sum())

    def take(self, selection: NDArray[Any] | slice) -> Self:
        return type(self)({name: column[selection] for name, column in self.columns.items()})

    def rows(self) -> Iterator[dict[str, Any]]:
        names = list({**Row.__annotations__, **self.columns})
        for values in zip(*(self[name].tolist() for name in names), strict=True):
            yield dict(zip(names, values, strict=True))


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
    """None for a run that the plugin made. Other runs lack some columns."""
    file: Path | None = field(default=None, compare=False)
    """The `run.json` that it was read from."""
    exit_code: int = field(default=0, compare=False)
    """That it ended with, which is not 0 under a SHIP when another test failed."""

    @property
    def files(self) -> tuple[Path, ...]:
        return self.source.files if self.source else (self.file,) if self.file else ()

    @property
    def name(self) -> str:
        """Of its candidate."""
        policies = (task.policies.get("candidate") for task in self.protocol.tasks)
        return next((str(policy["name"]) for policy in policies if policy), "unknown")

    def of(self, task: Task, arm: Arm) -> Episodes:
        """One arm's episodes of one task, in seed order."""
        found = self._groups.get((*task.key, arm))
        return NO_EPISODES if found is None else found

    def reference(self, task: Task) -> Task | None:
        """The task whose starts a shifted task shares."""
        return None if task.condition == REFERENCE else self._references.get(task.name)

    @cached_property
    def _references(self) -> Mapping[str, Task]:
        return {task.name: task for task in self.protocol.tasks if task.condition == REFERENCE}

    @cached_property
    def repeated(self) -> "Run":
        return Run(self.protocol, self.repeats)

    @cached_property
    def _groups(self) -> Mapping[tuple[str, str, str], Episodes]:
        codes = defaultdict[tuple[str, str, str], int](count().__next__)
        labels = (self.episodes[name].tolist() for name in ("task", "condition", "arm"))
        groups = np.fromiter(map(codes.__getitem__, zip(*labels, strict=True)), int)
        by_seed = np.argsort(self.episodes["seed"], kind="stable")
        ordered = self.episodes.take(by_seed[np.argsort(groups[by_seed], kind="stable")])
        spans = pairwise([0, *np.bincount(groups).cumsum().tolist()])
        return {key: ordered.take(slice(*span)) for key, span in zip(codes, spans, strict=True)}
