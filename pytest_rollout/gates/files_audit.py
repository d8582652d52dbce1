"""What is wrong with stored results, or worth knowing before anyone relies on them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from pytest_rollout.gates.comparison import FEWEST_SEEDS
from pytest_rollout.gates.evidence import flaws
from pytest_rollout.records.protocol import FIRST_SEED
from pytest_rollout.records.run import Run
from pytest_rollout.stats.wilson import wilson
from pytest_rollout.text import count, some

TINY = 30
TOO_LIKE_FOR_CHANCE = 1e-6


def errors(runs: Mapping[str, Run]) -> Iterator[str]:
    """What would make a comparison INVALID."""
    for name, run in runs.items():
        own = [] if run.source else [f"{name}: {flaw}" for flaw in run.problems or flaws(run)]
        yield from own or run.problems + run.gaps


def notices(runs: Mapping[str, Run]) -> Iterator[str]:
    yield from _seeds(runs)
    for name, run in runs.items():
        yield from run.notices
        yield from _sample_size(name, run)
    yield from _duplicates(runs)
    yield from _replicates(runs)


def _seeds(runs: Mapping[str, Run]) -> Iterator[str]:
    imported = {name: (run, run.source) for name, run in runs.items() if run.source}
    if seedless := [name for name, (_, source) in imported.items() if source.seeds == "none"]:
        yield (
            f"No seeds are recorded in {some(seedless)}, so comparisons are unpaired and need more "
            f"episodes. LeRobot counts from {FIRST_SEED} unless it is told otherwise."
        )
    if default := [
        name
        for name, (run, source) in imported.items()
        if source.seeds != "none" and run.episodes["seed"].min() == FIRST_SEED
    ]:
        yield (
            f"The seeds of {some(default)} start at {FIRST_SEED}, LeRobot's default. They pair "
            "with other default runs, but are not fresh for a checkpoint that was chosen on them."
        )


def _sample_size(name: str, run: Run) -> Iterator[str]:
    tasks = {task.label: run.of(task, "candidate") for task in run.protocol.tasks}
    successes, episodes = sum(e.successes for e in tasks.values()), sum(map(len, tasks.values()))
    if 0 < episodes < TINY:
        low, high = wilson(successes, episodes)
        yield (
            f"{name} has only {count(episodes, 'episode')}: {successes}/{episodes} fits any rate "
            f"from {low:.0%} to {high:.0%}."
        )
    elif few := {task: len(each) for task, each in tasks.items() if 0 < len(each) < FEWEST_SEEDS}:
        low, high = wilson((most := max(few.values())) / 2, most)
        yield (
            f"{name} has too few episodes to judge {some(list(few))}: with {most}, a rate of 50% "
            f"fits any from {low:.0%} to {high:.0%}."
        )


def _duplicates(runs: Mapping[str, Run]) -> Iterator[str]:
    alike = defaultdict(list)
    for name, run in runs.items():
        if len(run.episodes) and not (run.source and run.source.is_counts):
            outcomes = [run.of(task, "candidate")["success"] for task in run.protocol.tasks]
            rate = np.hstack(outcomes).mean()
            if (rate**2 + (1 - rate) ** 2) ** sum(map(len, outcomes)) < TOO_LIKE_FOR_CHANCE:
                alike[tuple(each.tobytes() for each in outcomes)].append(name)
    for names in (names for names in alike.values() if len(names) > 1):
        yield f"{some(names)} agree on every episode, so they may be duplicates of one evaluation."


def _replicates(runs: Mapping[str, Run]) -> Iterator[str]:
    sets = defaultdict[object, dict[object, str]](dict)
    for name, run in runs.items():
        if run.source and (training := run.source.training).recipe:
            retrain = name if training.seed is None else training.seed
            sets[training.recipe, training.step].setdefault(retrain, name)
    for names in (list(each.values()) for each in sets.values() if len(each) > 1):
        rates = [runs[name].episodes["success"].mean() for name in names]
        yield (
            f"{some(names)} are a replicate set: one recipe, trained {len(names)} times. Their "
            f"rates run from {min(rates):.0%} to {max(rates):.0%}, and no change caused that."
        )
