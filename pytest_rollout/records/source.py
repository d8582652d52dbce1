"""Where a run that another tool made was read from, and what its files do and do not say."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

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
    setting: dict[str, object] = field(default_factory=dict)
    """What the files say of the simulator and the success rule. Compared runs must agree on it."""
    training: Training = Training()
    picked_from: int = 1
    """How many checkpoints competed on these same seeds."""
    allowed: frozenset[str] = frozenset()
    """The doubts about these files that the user has answered."""
