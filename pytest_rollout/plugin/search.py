"""Runs a test marked `rollout_search`: out of turn on many episodes, and then on the one found."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pytest

from pytest_rollout.engine.episode import Episode
from pytest_rollout.errors import SetupError
from pytest_rollout.plugin.progress import Progress
from pytest_rollout.plugin.recorder import RESULTS
from pytest_rollout.plugin.settings import Settings
from pytest_rollout.plugin.trials import Search, id_without
from pytest_rollout.records.folder import RunFolder
from pytest_rollout.records.paths import short
from pytest_rollout.report import search as report
from pytest_rollout.search.lab import Lab

if TYPE_CHECKING:
    from pytest_rollout.search.hunt import Finding


@dataclass(frozen=True)
class Found:
    episode: Episode
    """The smallest failure, or else an episode that passed."""
    has_failed: bool
    lines: list[str]


def run_search(
    item: pytest.Item, lab: Lab, settings: Settings, say: Callable[[str], None]
) -> Found:
    from pytest_rollout.search.hunt import hunt

    finding = hunt(lab)
    lines = [report.headline(finding, lab.ranges), *report.details(finding)]
    if finding.failing:
        say("saving the failure")
        try:
            lines += _store(item, lab, finding, settings)
        except (SetupError, OSError) as error:
            lines.append(f"It could not be saved: {error}")
    return Found((finding.failing or finding.sample).episode, bool(finding.failing), lines)


def _store(item: pytest.Item, lab: Lab, finding: "Finding", settings: Settings) -> Iterator[str]:
    folder = RunFolder.new(
        (settings.out or item.config.rootpath / RESULTS).expanduser() / "searches"
    )
    folder.release()
    shown = short(folder.path)
    policy = {"name": lab.policy.name, **lab.policy.describe()}
    report.write_search(folder.path, id_without(item, Search.id), finding, lab.ranges, policy)
    if settings.video != "none" and lab.scene.can_be_drawn:
        try:
            report.draw_failure(folder.path / report.VIDEO_FILE, finding)
        except Exception as error:  # What was found stands, whatever the renderer does.
            yield f"There is no video: {error}"
        else:
            yield f"Video: {shown / report.VIDEO_FILE}"
    yield f"To keep it as a regression test: {shlex.join(['rollout', 'save', str(shown)])}"


@contextmanager
def showing_progress(config: pytest.Config, is_wanted: bool) -> Iterator[Callable[[str], None]]:
    if not is_wanted or hasattr(config, "workerinput") or config.get_verbosity() < -1:
        yield lambda stage: None
        return
    progress = Progress(0)
    try:
        yield progress.stage
    finally:
        progress.stop()
