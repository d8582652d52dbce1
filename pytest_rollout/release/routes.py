"""Builds a release: each task keeps its incumbent, unless another is shown to be better."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pytest_rollout.errors import SetupError
from pytest_rollout.records.protocol import REFERENCE
from pytest_rollout.records.release import Candidate, Release, Route
from pytest_rollout.records.run import Run
from pytest_rollout.release.budget import budget
from pytest_rollout.release.held_out import held_out, splits_for
from pytest_rollout.release.incumbents import files_among, incumbents
from pytest_rollout.release.ledger_entries import hashes_of
from pytest_rollout.release.trials import Trial, trials
from pytest_rollout.text import some

IDENTITY = ("weights", "settings", "code", "state", "fps")


def build_release(
    runs: Mapping[str, Run],
    incumbent: Sequence[str],
    *,
    alpha: float = 0.05,
    by_position: bool = False,
    sources: Mapping[str, str] = {},
    folder: Path = Path(),
) -> Release:
    """`sources` say where candidates' policies are, and `folder` is where the release will be."""
    names, tasks = list(runs), trials(runs, by_position)
    if unknown := sorted(sources.keys() - set(names)):
        raise SetupError(f"There is no candidate {some(unknown)}. Choose from: {some(names)}.")
    today = [names.index(name) for name in incumbents(incumbent, names, [t.name for t in tasks])]
    routes = [_route(task, names, own, alpha) for task, own in zip(tasks, today, strict=True)]
    outcomes = {task.name: task.outcomes for task in tasks}
    candidates = {name: _candidate(name, runs[name], sources.get(name), folder) for name in names}
    files = [file for run in runs.values() for file in run.files]
    episodes = int(np.median([min(route.episodes.values()) for route in routes]))
    discordance = float(np.mean([_discordance(task) for task in tasks]))
    return Release(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        version=version("pytest-rollout"),
        inputs=hashes_of([*files, *files_among(incumbent, names)]),
        candidates=candidates,
        routes=routes,
        held_out=held_out(outcomes, today, alpha),
        splits=splits_for(outcomes),
        optimistic_gain=sum(route.advantage for route in routes if route.switches) / len(routes),
        budget=budget(len(names), len(tasks), episodes, discordance, alpha),
        notices=list(dict.fromkeys(_notices(runs, routes, candidates))),
    )


def _route(task: Trial, names: Sequence[str], incumbent: int, alpha: float) -> Route:
    contest = task.outcomes.contest(incumbent)
    leader, blocks = int(contest.leader), {}
    if len(task.blocks) > 1:
        leads = task.outcomes.rates_by_block(leader) - task.outcomes.rates_by_block(incumbent)
        blocks = dict(zip(task.blocks, leads.tolist(), strict=True))
    return Route(
        task=task.name,
        instruction=task.instruction,
        scene=task.scene,
        incumbent=names[incumbent],
        candidate=names[int(contest.choice(alpha))],
        leader=names[leader],
        successes=dict(zip(names, contest.counts.successes.tolist(), strict=True)),
        episodes=dict(zip(names, contest.counts.episodes.tolist(), strict=True)),
        advantage=contest.advantages[leader],
        p_value=float(contest.p_value),
        paired=task.outcomes.paired,
        blocks=blocks,
        seeds=task.seeds,
    )


def _discordance(task: Trial) -> float:
    """How often two candidates disagree, on average. Unpaired, that is by chance alone."""
    outcomes, candidates = task.outcomes, len(task.outcomes.won)
    rate = outcomes.won.mean(axis=0) if outcomes.paired else outcomes.won[outcomes.ran].mean()
    correction = candidates / (candidates - 1) if outcomes.paired else 1
    return float(np.mean(2 * rate * (1 - rate)) * correction)


def _candidate(name: str, run: Run, source: str | None, folder: Path) -> Candidate:
    policies: list[dict[str, Any]] = [
        task.policies["candidate"]
        for task in run.protocol.tasks
        if task.condition == REFERENCE and not run.source
    ]
    identities = [{field: each[field] for field in IDENTITY if field in each} for each in policies]
    if any(identity != identities[0] for identity in identities):
        raise SetupError(f"The tasks of {name} ran different policies. Give a run for each policy.")
    # A policy that a factory made is recorded under its own name, which does not lead back to it.
    if not source and policies:
        is_source = "weights" in policies[0] or ":" in policies[0]["name"]
        typed = run.protocol.runtime.get("options", {}).get("policy")
        source = policies[0]["name"] if is_source else typed
    if source and (path := Path(source).expanduser()).exists() and not path.is_absolute():
        source = os.path.relpath(path.resolve(), folder.resolve())
    return Candidate(source=source, identity=identities[0] if identities else {})


def _was_picked(run: Run) -> bool:
    """As a sweep's winner or another release is. A file of all the rivals hides none of them."""
    policies = (task.policies.get("candidate", {}) for task in run.protocol.tasks)
    is_picked = run.protocol.plan.best_of > 1 or any("picked_from" in each for each in policies)
    return is_picked and not run.source


def _notices(
    runs: Mapping[str, Run], routes: Sequence[Route], candidates: Mapping[str, Candidate]
) -> Iterator[str]:
    if unpaired := [route.task for route in routes if not route.paired]:
        yield (
            f"These tasks are unpaired, for want of the same seeds in all candidates: "
            f"{some(unpaired)}. If unrecorded starts were shared, give --pair-by-position."
        )
    if any(route.paired and route.seeds is None for route in routes):
        yield "Episodes are paired by position, on your word that they shared their starts."
    if any(task.condition != REFERENCE for run in runs.values() for task in run.protocol.tasks):
        yield "Shifted conditions had no say. Each follows the route of its task."
    if picked := [name for name, run in runs.items() if _was_picked(run)]:
        yield (
            f"These seeds also picked {some(picked)}, so its lead may be luck that p does not "
            "allow for. Run the candidates again with --rollout-first-seed."
        )
    if lost := sorted({r.candidate for r in routes if not candidates[r.candidate].source}):
        yield f"To serve it, build it with --policy-path NAME=CHECKPOINT for: {some(lost)}."
    for run in runs.values():
        yield from run.notices if run.source else ()
