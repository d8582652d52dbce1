"""What a test item's result means: a success, a miss, or a broken set-up."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from pytest_rollout.engine.episode import Episode
from pytest_rollout.errors import SetupError
from pytest_rollout.records.protocol import Arm, Task
from pytest_rollout.records.run import Row

STATUSES = {
    "missed": ("missed", "x", "MISSED"),
    "kept": ("kept", "", "KEPT"),
    "not run": ("not run", "", ""),
}
"""How the terminal counts and shows each status that an episode can have beyond pytest's own."""


def record(
    report: pytest.TestReport, task: Task, arm: Arm, episode: Episode, objection: str | None
) -> Row:
    """Put the episode on its report, which carries it to the controller."""
    miss = objection if episode.success else f"{episode.ending} after {episode.seconds:g} s"
    row = Row(
        task=task.name,
        condition=task.condition,
        arm=arm,
        seed=episode.seed,
        success=miss is None,
        ending=episode.ending,
        steps=episode.steps,
        start=episode.start,
        trajectory=episode.trajectory,
        miss=miss,
    )
    states = io.BytesIO()
    np.save(states, episode.states)
    vars(report)["rollout"] = {"row": row, "states": base64.b64encode(states.getvalue()).decode()}
    if miss and not task.must_always_pass:
        mark_missed(report, miss)
    elif miss and not report.failed:
        vars(report).pop("wasxfail", None)
        report.outcome = "failed"
        report.longrepr = (
            f"The episode missed: {miss}. With no min_rate and no baseline, every seed must "
            "succeed. To report without judging, use rollout(gate=False)."
        )
    return row


def take_record(report: pytest.TestReport) -> tuple[Row, bytes] | None:
    """Take the episode off its report, which pytest keeps until the end of the run."""
    carried = vars(report).pop("rollout", None)
    return carried and (carried["row"], base64.b64decode(carried["states"]))


def mark_missed(report: pytest.TestReport, reason: str) -> None:
    """A miss is a measurement, not a red test."""
    report.outcome, report.longrepr, report.wasxfail = "skipped", None, reason
    vars(report)["rollout_status"] = "missed"


def mark_skipped(report: pytest.TestReport, status: str, reason: str) -> None:
    path, line, _ = report.location
    report.outcome, report.longrepr = "skipped", (path, (line or 0) + 1, reason)
    vars(report).pop("wasxfail", None)
    vars(report)["rollout_status"] = status


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def problem(item: pytest.Item, error: pytest.ExceptionInfo[Any]) -> str:
    if isinstance(error.value, SetupError):
        return str(error.value)
    where = error.traceback[-1]
    notes = "".join(f" {note}" for note in getattr(error.value, "__notes__", ()))
    return (
        f"{item.name} raised {error.typename} at {Path(where.path).name}:{where.lineno + 1}: "
        f"{first_line(error.value)}{notes}. Only a failed assertion in a test's body is a miss, "
        "so fix this first; its traceback is above."
    )
