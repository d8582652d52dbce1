"""`labels.json`: what people saw in a run's episodes, kept apart from what rules derived."""

import shlex
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from filelock import FileLock, Timeout
from pydantic import Field, ValidationError

from pytest_rollout.errors import SetupError, first_complaint
from pytest_rollout.records.formats import read_stored
from pytest_rollout.records.protocol import Arm, Frozen, Task
from pytest_rollout.records.run import Run, row_key
from pytest_rollout.records.store import replacing
from pytest_rollout.records.videos import tasks_to_replay
from pytest_rollout.text import seed_list, some

LABELS_FILE = "labels.json"
WAIT_SECONDS = 30


class Label(Frozen):
    task: str
    condition: str
    arm: Arm
    seed: int
    trajectory: str
    """A resumed run may play a seed again, and the label is of the episode that was watched."""
    label: str | None = Field(min_length=1, max_length=80)
    """None takes the episode's label away."""
    note: str = Field(default="", max_length=4000)
    by: str = Field(default="", max_length=80)
    at: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))

    @classmethod
    def on(cls, row: Mapping[str, Any], label: str | None, note: str = "", by: str = "") -> Self:
        episode = {name: row[name] for name in ("task", "condition", "arm", "seed", "trajectory")}
        try:
            return cls(**episode, label=label, note=note, by=by)
        except ValidationError as error:
            raise SetupError(f"Cannot store that {first_complaint(error)}.") from error


class _Stored(Frozen):
    format: Literal["pytest-rollout.labels/1"] = "pytest-rollout.labels/1"
    labels: list[Label]
    """Oldest first. None is ever dropped."""


def find_episode(run: Run, name: str | None, arm: Arm, seed: int) -> tuple[Task, dict[str, Any]]:
    """Of the task that `rollout replay` would draw, if there is just one."""
    found = tasks_to_replay(run, seed, name)
    if len(found) > 1:
        labels = some([shlex.quote(task.label) for task in found], most=20)
        raise SetupError(f"More than one task has seed {seed}. Give --task one of: {labels}.")
    episodes = run.of(found[0], arm)
    for row in episodes.take(episodes["seed"] == seed).rows():
        return found[0], row
    has = seed_list(episodes["seed"].tolist()) if len(episodes) else "no episodes"
    raise SetupError(f"The {arm} has no seed {seed} in {found[0].label}. It has {has}.")


def read_labels(folder: Path) -> list[Label]:
    """The latest label of each episode that has one."""
    latest = {row_key(dict(label)): label for label in _history(folder / LABELS_FILE)}
    return [label for label in latest.values() if label.label]


def add_label(folder: Path, label: Label) -> None:
    path = folder / LABELS_FILE
    try:
        with FileLock(folder / ".labels.lock", timeout=WAIT_SECONDS):
            stored = _Stored(labels=[*_history(path), label])
            with replacing(path) as partial:
                partial.write_text(stored.model_dump_json(indent=1) + "\n", encoding="utf-8")
    except Timeout as error:
        raise SetupError(f"Another command is still writing {path}. Try again.") from error
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}. Mend that.") from error


def _history(path: Path) -> list[Label]:
    return read_stored(path, _Stored, "Restore it").labels if path.exists() else []
