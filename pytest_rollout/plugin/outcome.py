"""What a test item's result means: a success, a miss, or a broken set-up."""

import traceback
from pathlib import Path
from typing import Any

import pytest

from pytest_rollout.engine.diagnosis import Diagnosis
from pytest_rollout.engine.episode import Episode
from pytest_rollout.errors import SetupError
from pytest_rollout.plugin import link
from pytest_rollout.plugin.suite import case_of
from pytest_rollout.records.folder import Entry
from pytest_rollout.records.protocol import Task
from pytest_rollout.records.run import Row
from pytest_rollout.records.states import pack

EPISODE = pytest.StashKey[Episode]()
OBJECTION = pytest.StashKey[str]()
IN_BODY = pytest.StashKey[bool]()
STATUSES = {
    "missed": ("missed", "x", "MISSED"),
    "retried": ("retried", "R", "RETRIED"),
    "kept": ("kept", "", "KEPT"),
    "not run": ("not run", "", ""),
    "not needed": ("not needed", "", ""),
}
"""How the terminal counts and shows each status that an episode can have beyond pytest's own."""
SKIP_REASONS = {
    "kept": "Kept from the run that this one resumes.",
    "not run": "The set-up is broken; see rollout::gate.",
    "not needed": "The verdict was settled before this seed.",
}


def score(
    item: pytest.Item, task: Task, report: pytest.TestReport, error: BaseException | None
) -> None:
    """Join the scene's rule and the body's assertions into the episode's outcome."""
    if error or report.failed:
        item.stash.setdefault(OBJECTION, first_line(error) if error else "another plugin failed it")
    miss = item.stash.get(OBJECTION, None)
    if IN_BODY in item.stash:
        # A subtest reports while the body is still running, and its failure does not raise.
        miss = miss if error else None
    else:
        episode = item.stash[EPISODE]
        del item.stash[EPISODE]
        miss = miss if episode.success else f"{episode.ending} after {episode.seconds:g} s"
        _attach(item, task, report, episode, miss)
    if miss and not task.must_always_pass:
        # A miss is a measurement, not a red test.
        report.outcome, report.longrepr, report.wasxfail = "skipped", None, miss
        vars(report)["rollout_status"] = "missed"
    elif miss and not report.failed:
        vars(report).pop("wasxfail", None)
        report.outcome = "failed"
        report.longrepr = (
            f"The episode missed: {miss}. With no min_rate and no baseline, every seed must "
            "succeed. To report without judging, use rollout(gate=False)."
        )


def _attach(
    item: pytest.Item, task: Task, report: pytest.TestReport, episode: Episode, miss: str | None
) -> None:
    """Put the episode on its report, which carries it to the controller and into the XML."""
    case, diagnosis = case_of(item), Diagnosis(episode)
    row = Row(
        task=task.name,
        condition=task.condition,
        arm=case.arm,
        seed=episode.seed,
        variant=episode.scene.variant_name,
        success=miss is None,
        ending=episode.ending,
        steps=episode.steps,
        start=episode.start,
        trajectory=episode.trajectory,
        miss=miss,
        stage=_derived(item, diagnosis, "stage"),
        category=_derived(item, diagnosis, "category"),
        position=_derived(item, diagnosis, "position"),
    )
    vars(report)["rollout"] = row, pack(episode.states, episode.actions), case.repeat
    properties = {**row, "position": ",".join(map(str, row["position"] or ())) or None}
    item.user_properties.extend(pair for pair in properties.items() if pair[1] is not None)


def _derived(item: pytest.Item, diagnosis: Diagnosis, name: str) -> Any:
    """A mistake in a scene's stages costs the report a column, and changes no result."""
    try:
        return getattr(diagnosis, name)
    except Exception as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        text = (
            f"Episodes of {type(diagnosis.episode.scene).__name__} have no {name}: its rule raised "
            f"{type(error).__name__} at {Path(where.filename).name}:{where.lineno}. `stages` must "
            "map each name to a function of a trace."
        )
        link.call(item.config, "notice", text=text)
        return None


def take_episode(report: pytest.TestReport) -> Entry | None:
    """Take the episode off its report, which pytest keeps until the end of the run."""
    carried = vars(report).pop("rollout", None)
    return Entry(*carried) if carried else None


def mark_skipped(report: pytest.TestReport, status: str) -> None:
    path, line, _ = report.location
    report.outcome, report.longrepr = "skipped", (path, (line or 0) + 1, SKIP_REASONS[status])
    vars(report).pop("wasxfail", None)
    vars(report)["rollout_status"] = status


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def problem(item: pytest.Item, error: pytest.ExceptionInfo[Any]) -> str:
    if isinstance(error.value, SetupError):
        return str(error.value)
    where = error.traceback[-1]
    notes = "".join(f" {note}" for note in getattr(error.value, "__notes__", ()))
    subject = "An episode" if notes else item.name
    return (
        f"{subject} raised {error.typename} at {Path(where.path).name}:{where.lineno + 1}: "
        f"{first_line(error.value)}{notes}. Only a failed assertion in a test's body is a miss, "
        "so fix this first; its traceback is above."
    )
