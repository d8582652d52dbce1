"""Several candidates' runs, laid side by side task by task, or refused if they cannot be."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_rollout.errors import SetupError, refuse
from pytest_rollout.gates.files import join_runs
from pytest_rollout.gates.imported import Pairing
from pytest_rollout.gates.pairs import join
from pytest_rollout.records.protocol import Task
from pytest_rollout.records.release import without_shift
from pytest_rollout.records.run import Episodes, Run
from pytest_rollout.release.evaluations import candidate_alone, shortened, unfitness
from pytest_rollout.stats.routing import Outcomes
from pytest_rollout.text import seed_list, some

MOST_CANDIDATES = 200
MOST_CELLS = 20_000_000
"""Of one task's table of candidates by episodes."""
FEWEST_EPISODES = 4


@dataclass(frozen=True)
class Trial:
    """All candidates on one task."""

    name: str
    instruction: str
    scene: dict[str, Any] | None
    outcomes: Outcomes
    blocks: list[str]
    seeds: tuple[int, int] | None


def trials(runs: Mapping[str, Run], by_position: bool) -> list[Trial]:
    if not 2 <= len(runs) <= MOST_CANDIDATES:
        raise SetupError(
            f"Routing takes 2 to {MOST_CANDIDATES} candidates, and found {len(runs)}: "
            f"{some(list(runs))}. Give each one's results, or name a table's column of candidates "
            "with --column version=HEADER."
        )
    runs = {name: candidate_alone(run) for name, run in runs.items()}
    refuse("Cannot route", (f"{name}: {why}" for name in runs for why in unfitness(runs[name])))
    can_pair = _can_pair(runs, by_position)
    # Episodes know their scene and not their test, so tests of one scene must share a route.
    by_scene = defaultdict(list)
    for task in next(iter(runs.values())).protocol.tasks:
        by_scene[json.dumps(task.setting.scene if task.setting else task.name)].append(task)
    return [_trial(tasks, runs, can_pair) for tasks in by_scene.values()]


def _can_pair(runs: Mapping[str, Run], by_position: bool) -> bool:
    """Refuses, as a comparison would, runs that do not measure the same thing."""
    (first_name, first), *others = runs.items()
    are_own = not any(run.source for run in runs.values())
    pairing: Pairing = "position" if by_position else "auto"
    if are_own:  # They may differ in their number of seeds, and their starts are checked later.
        first, pairing = shortened(first, lambda _: 1), "none"
    can_pair = True
    for name, run in others:
        joined = _joined(first_name, first, name, run, pairing)
        if not are_own:
            can_pair &= not joined.unpaired
            if joined.unpaired or len(joined.episodes) < 2 * len(run.episodes):
                _joined(name, run, first_name, first, pairing)  # The first may lack seeds too.
    return can_pair


def _joined(old_name: str, old: Run, new_name: str, new: Run, pairing: Pairing) -> Run:
    try:
        return join_runs(old, new, old_name, pairing)
    except SetupError as error:
        subject = f"Cannot route between {old_name}, as the baseline, and {new_name}"
        raise SetupError(*error.problems, subject=subject) from error


def _trial(tasks: Sequence[Task], runs: Mapping[str, Run], can_pair: bool) -> Trial:
    name, setting = " + ".join(task.name for task in tasks), tasks[0].setting
    episodes = [_in_all_tests(run, tasks) for run in runs.values()]
    sources = [run.source for run in runs.values() if run.source]
    has_seeds = all(source.seeds != "none" for source in sources)
    are_counts = any(source.is_counts for source in sources)
    if short := [who for who, e in zip(runs, episodes, strict=True) if len(e) < FEWEST_EPISODES]:
        raise SetupError(
            f"{some(short)}: fewer than {FEWEST_EPISODES} episodes of {name} cannot be split into "
            "halves. Run more, or leave the task out."
        )
    if are_counts:  # Their successes come first, which would look like agreement.
        rng = np.random.default_rng(0)
        episodes = [each.take(rng.permutation(len(each))) for each in episodes]
    who = np.repeat(np.arange(len(runs)), [len(each) for each in episodes])
    labels = [label or "" for each in episodes for label in each["block"].tolist()]
    blocks, block = np.unique(labels, return_inverse=True)
    _check_block_mix(name, list(runs), blocks.tolist(), who, block)
    seeds = np.concatenate([each["seed"] for each in episodes])
    place = seeds if has_seeds else _positions(who * len(blocks) + block)
    place = np.unique(place, return_inverse=True)[1]
    keys, column = np.unique(place * len(blocks) + block, return_inverse=True)
    if len(runs) * len(keys) > MOST_CELLS:
        raise SetupError(f"{name} has over {MOST_CELLS:,} candidates times episodes. Use fewer.")
    won, ran = np.zeros((2, len(runs), len(keys)), bool)
    won[who, column] = np.concatenate([each["success"] for each in episodes])
    ran[who, column] = True
    paired = can_pair and bool(ran.all())
    if paired:
        _check_starts(name, list(runs), episodes)
    return Trial(
        name,
        instruction=setting.instruction if setting else "",
        scene=without_shift(setting.scene) if setting else None,
        outcomes=Outcomes(won, ran, keys % len(blocks), paired),
        blocks=blocks.tolist(),
        seeds=(int(seeds.min()), int(seeds.max())) if has_seeds else None,
    )


def _in_all_tests(run: Run, tasks: Sequence[Task]) -> Episodes:
    """An episode counts as a success if it is one in each test of its scene."""
    episodes = run.of(tasks[0], "candidate")
    for task in tasks[1:]:
        episodes, other = join(episodes, run.of(task, "candidate"))
        episodes = episodes.with_columns(success=episodes["success"] & other["success"])
    return episodes


def _positions(groups: Any) -> Any:
    """Each item's place among those of its group."""
    order = np.argsort(groups, kind="stable")
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return positions


def _check_block_mix(task: str, names: list[str], blocks: list[str], who: Any, block: Any) -> None:
    counts = np.zeros((len(names), len(blocks)), int)
    np.add.at(counts, (who, block), 1)
    totals = counts.sum(axis=1, keepdims=True)
    for odd in np.flatnonzero((counts * totals[0] != counts[0] * totals).any(axis=1))[:1]:
        one, other = (
            some([f"{n} in {label or 'no block'}" for label, n in zip(blocks, row, strict=True)])
            for row in counts[[0, odd]]
        )
        raise SetupError(
            f"The candidates ran {task} on different block mixes, so a better block would pass for "
            f"a better policy: {names[0]} has {one}, and {names[odd]} has {other}. "
            "Give each candidate the same share of every block."
        )


def _check_starts(task: str, names: list[str], episodes: Sequence[Episodes]) -> None:
    known = [(n, e) for n, e in zip(names, episodes, strict=True) if e["start"][0] is not None]
    for name, own in known[1:]:
        first_name, first = known[0]
        if unequal := own["seed"][own["start"] != first["start"]].tolist():
            raise SetupError(
                f"{name} and {first_name} had different starts in {task}, on {seed_list(unequal)}. "
                "A start must depend on its seed alone."
            )
