"""What a search found, as text, `search.json` and a video."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_rollout.records.cases import SEARCH_FILE, SEARCH_FORMAT, SavedCase
from pytest_rollout.records.store import replacing
from pytest_rollout.search.factors import CAMERA, Factor, in_words
from pytest_rollout.search.ranges import Ranges
from pytest_rollout.text import count, seed_list

if TYPE_CHECKING:
    from pytest_rollout.search.hunt import Finding
    from pytest_rollout.search.lab import Trial

VIDEO_FILE = "failure.mp4"


def headline(finding: "Finding", ranges: Ranges) -> str:
    failing = finding.failing
    if failing is None:
        spans = (
            f"{a.factor.in_words(a.ends[0])} to {a.factor.amount(a.ends[1])}" for a in ranges.axes
        )
        changes = count(finding.tried - finding.impossible, "change")
        return f"No failure in {changes} within {', '.join(spans)}."
    if not failing.change:
        return f"Fails with no change at all, on {seed_list(finding.already_failing)}."
    nearest = []
    for name, trial in finding.passing.items():
        factor = Factor.named(name)
        say = factor.in_words if len(failing.change) > 1 else factor.amount
        nearest.append(say(trial.change.get(name, factor.reference)))
    passes = f", passes at {' or at '.join(nearest)}" if nearest else ""
    return f"Fails at {in_words(failing.change)}{passes}."


def details(finding: "Finding") -> Iterator[str]:
    if failing := finding.failing:
        yield f"On seed {failing.episode.seed}: {failing.miss}."
        if failing.change and (lost := finding.already_failing):
            yield f"Not searched, for failing with no change: {seed_list(lost)}."
    if finding.impossible:
        yield (
            f"Passed over {count(finding.impossible, 'impossible start')}, where objects overlap, "
            "fall or already solve the task."
        )


def write_search(folder: Path, test: str, finding: "Finding", ranges: Ranges, policy: Any) -> None:
    failing = finding.failing
    assert failing
    case = SavedCase(
        test=test,
        seed=failing.episode.seed,
        change=dict(failing.change),
        start=failing.episode.start,
        note=headline(finding, ranges),
    )
    document = {
        "format": SEARCH_FORMAT,
        "test": test,
        "policy": policy,
        "ranges": {axis.factor.name: axis.ends for axis in ranges.axes},
        "seeds": list(ranges.seeds),
        "already_failing": finding.already_failing,
        "tried": finding.tried,
        "failing": _record(failing),
        "passing": {name: _record(trial) for name, trial in finding.passing.items()},
        "cases": [case.model_dump()],
    }
    with replacing(folder / SEARCH_FILE) as partial:
        partial.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


def draw_failure(path: Path, finding: "Finding") -> None:
    """The failure, under the nearest trial that passes."""
    from pytest_rollout.report.video import Take, draw_clip

    failing = finding.failing
    assert failing
    takes = [replace(Take.of(failing.episode, in_words(failing.change)), miss=failing.miss)]
    # A clip has one scene, so the passing row must share its camera, and cannot run on in it.
    for name, trial in finding.passing.items():
        if name not in CAMERA and len(takes) == 1:
            takes.insert(
                0, replace(Take.of(trial.episode, in_words(trial.change)), last_action=None)
            )
    draw_clip(path, failing.episode.scene, failing.episode.seed, takes)


def _record(trial: "Trial") -> dict[str, Any]:
    episode = trial.episode
    facts = {name: getattr(episode, name) for name in ("seed", "ending", "start", "trajectory")}
    return {"change": dict(trial.change), "miss": trial.miss, **facts}
