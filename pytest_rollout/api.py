"""Read, summarise and compare results from Python. `rollout compare` calls the same code."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_rollout import readers
from pytest_rollout.errors import SetupError
from pytest_rollout.gates.decision import Decision, decide, settle
from pytest_rollout.gates.files import join_runs, replanned, within_budget
from pytest_rollout.gates.imported import Pairing
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.run import Run
from pytest_rollout.report import terminal
from pytest_rollout.report.machine import comparison_json
from pytest_rollout.report.summary import Summary, summaries
from pytest_rollout.text import count

Results = str | os.PathLike[str] | Run | Mapping[str, Run]
"""A path, a run, or what `read` returned."""


def read(path: str | os.PathLike[str], **options: Any) -> dict[str, Run]:
    """Each version in a file or a folder, by name.

    Options: `columns={"success": "code"}`, `success_values`, `sheet`, `allow`, and for VPG logs
    `method` and `num_obj_complete`.
    """
    return readers.read(path, readers.Reading(**options))


def summarise(results: Results) -> dict[str, Summary]:
    """The successes, episodes and Wilson interval of each version, and of each of its tasks."""
    found = list(summaries(_runs(results)))
    if problems := [text for each in found for text in each.problems]:
        raise SetupError(*problems)
    return {each.name: each for each in found}


@dataclass(frozen=True, repr=False)
class Comparison:
    run: Run
    decision: Decision

    @property
    def verdict(self) -> Verdict | None:
        return self.decision.verdict

    @cached_property
    def figures(self) -> dict[str, Any]:
        """What `rollout compare --json` prints."""
        return comparison_json(self.run, self.decision)

    def __repr__(self) -> str:
        lines = terminal.results(self.run, self.decision) + terminal.conclusion(self.decision)
        if self.verdict is Verdict.COLLECT_MORE and self.run.source:
            more = count(sum(task.seeds for task in self.run.protocol.tasks), "more episode")
            lines.append(f"Run {more} of each version on new seeds, and compare all of them again.")
        return "\n".join(lines)


def compare(
    baseline: Results | None,
    candidate: Results,
    *,
    pairing: Pairing = "auto",
    max_episodes: int | None = None,
    history: Path | None = None,
    **plan: Any,
) -> Comparison:
    """The verdict on the candidate. `plan` takes `margin`, `alpha`, `min_rate` and the like.

    With no baseline, the candidate is a run that has its own, or it is held to `min_rate`.
    Results that cannot be read or compared raise `SetupError`.
    """
    if pairing not in ("auto", "position", "none"):
        raise SetupError(f"pairing={pairing!r} must be 'auto', 'position' or 'none'.")
    _, run = _one(candidate, "candidate")
    if baseline is not None:
        name, earlier = _one(baseline, "baseline")
        run = join_runs(earlier, run, name, pairing)
    run = settle(replanned(run, plan, history))
    decision = within_budget(decide(run), max_episodes) if max_episodes else decide(run)
    return Comparison(run, decision)


def _runs(results: Results) -> dict[str, Run]:
    if isinstance(results, Run):
        return {results.name: results}
    if isinstance(results, str | os.PathLike):
        return read(results)
    if not isinstance(results, Mapping):
        raise SetupError(f"Give a path, a run or runs by name, and not a {type(results).__name__}.")
    return dict(results)


def _one(results: Results, arm: str) -> tuple[str, Run]:
    runs = _runs(results)
    name = readers.choose(runs, None, f"The {arm}", "compare()")
    return name, runs[name]
