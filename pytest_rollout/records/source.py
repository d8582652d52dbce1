"""Where a run that another tool made was read from, and what its files do and do not say."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pytest_rollout.records.protocol import differences

UNNAMED = "all"
"""The task of a file that names none."""


@dataclass(frozen=True)
class Training:
    """Of the checkpoint that was evaluated. Whatever its files leave out is None."""

    folder: Path | None = None
    """The trainer's output, if the evaluation lies in it."""
    step: int | None = None
    last_step: int | None = None
    """How far the training got."""
    planned_steps: int | None = None
    seed: int | None = None
    recipe: str | None = None
    """A hash of the data and settings, which is equal for replicate retrains."""

    @property
    def is_truncated(self) -> bool:
        return self.last_step is not None and self.last_step < (self.planned_steps or 0)


@dataclass(frozen=True)
class Source:
    kind: str
    """Such as "LeRobot eval_info.json"."""
    files: tuple[Path, ...]
    reading: tuple[str, ...] = ()
    """How the files were understood, in sentences for the user to check."""
    seeds: Literal["recorded", "sidecar", "none"] = "none"
    """With none, an episode's `seed` is only its position in its task, from 0."""
    is_counts: bool = False
    """The episodes were made up from totals, so their order means nothing."""
    is_log: bool = False
    """It grows row by row and states no plan, so it reads the same when it has been cut short."""
    setting: dict[str, Any] = field(default_factory=dict)
    """What the files say of the simulator and the success rule. Compared runs must agree on it."""
    training: Training = Training()
    passed_over: tuple[Path, ...] = ()
    """Files and folders that are named like its own, and gave no result."""
    date: str | None = None
    """When it was first evaluated, as YYYY-MM-DD."""
    picked_from: int = 1
    """How many checkpoints competed on these same seeds."""
    allowed: frozenset[str] = frozenset()
    """The doubts about these files that the user has answered."""


def mismatches(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, list[str]]:
    """For each field of two settings, how it differs. What only one of them says is no mismatch."""

    def shared(one: Any, other: Any) -> Any:
        if not (isinstance(one, dict) and isinstance(other, dict)):
            return one
        known = (key for key in one if one[key] is not None and other.get(key) is not None)
        return {key: shared(one[key], other[key]) for key in known}

    old, new = shared(before, after), shared(after, before)
    return {name: list(differences(old[name], new[name], name)) for name in old}
