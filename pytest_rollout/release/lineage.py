"""How past evaluations are related: as retrains, as checkpoints, or as rivals."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

from pytest_rollout.records.run import Run
from pytest_rollout.records.source import Training
from pytest_rollout.release.capture import evaluation_id, setting_of
from pytest_rollout.release.evaluations import candidate_alone, unfitness

Pair = tuple["Past", "Past"]
"""A baseline and a candidate."""


@dataclass(frozen=True, eq=False)
class Past:
    name: str
    run: Run
    recipe: str | None
    training: Hashable
    """Equal for the checkpoints of one training."""
    step: int | None

    @classmethod
    def of(cls, name: str, run: Run, declared_recipe: str | None) -> Self:
        known = run.source.training if run.source else Training()
        training: Hashable = known.folder or name
        if known.recipe and known.seed is not None:
            training = known.recipe, known.seed
        elif weights := run.protocol.tasks[0].policies["candidate"].get("weights"):
            training = weights
        return cls(name, run, declared_recipe or known.recipe, training, known.step)

    @property
    def rate(self) -> float:
        return self.run.episodes.successes / len(self.run.episodes)

    @cached_property
    def tasks(self) -> frozenset[str]:
        return frozenset(task.label for task in self.run.protocol.tasks)

    @cached_property
    def simulator(self) -> str:
        return str(setting_of(self.run).get("simulator") or "unknown")


@dataclass(frozen=True)
class Lineage:
    evaluations: list[Past]
    left_out: dict[str, str]
    """Why, by name."""

    @classmethod
    def of(cls, runs: Mapping[str, Run], recipes: Mapping[str, str]) -> Self:
        """`recipes` has those that the user declared, by the evaluation's name."""
        kept: dict[str, Past] = {}
        left_out = {}
        for name, whole in runs.items():
            run = candidate_alone(whole)
            if reasons := unfitness(run):
                left_out[name] = reasons[0]
            elif (identity := evaluation_id(run)) in kept:
                left_out[name] = f"It repeats {kept[identity].name}."
            else:
                kept[identity] = Past.of(name, run, recipes.get(name))
        return cls(list(kept.values()), left_out)

    @cached_property
    def trainings(self) -> list[list[Past]]:
        """The evaluations of each training, in order of their steps."""
        in_order = sorted(self.evaluations, key=lambda past: past.step or 0)
        return _grouped(in_order, lambda past: (past.tasks, past.simulator, past.training))

    @cached_property
    def checkpoints(self) -> list[list[Past]]:
        """The same, with one evaluation for each step."""
        return [list({past.step: past for past in each}.values()) for each in self.trainings]

    @cached_property
    def replicates(self) -> list[list[Past]]:
        """Trainings of one recipe, each at its last evaluation, where that is the same step."""
        known = (each[-1] for each in self.trainings if each[-1].recipe)
        groups = _grouped(known, lambda past: (past.tasks, past.simulator, past.recipe, past.step))
        return [group for group in groups if len(group) > 1]

    @property
    def rivals(self) -> list[Pair]:
        """Pairs of trainings that are not known to be of one recipe."""
        return [
            (a, b)
            for a, b in self._same_tasks
            if a.simulator == b.simulator and not (a.recipe and a.recipe == b.recipe)
        ]

    @property
    def across_simulators(self) -> int:
        """The pairs that are not formed, since a new simulator can shift every rate."""
        return sum(a.simulator != b.simulator for a, b in self._same_tasks)

    @property
    def _same_tasks(self) -> Iterable[Pair]:
        groups = _grouped((each[-1] for each in self.trainings), lambda past: past.tasks)
        return (pair for group in groups for pair in combinations(group, 2))


def _grouped(evaluations: Iterable[Past], key: Callable[[Past], Hashable]) -> list[list[Past]]:
    groups = defaultdict(list)
    for past in evaluations:
        groups[key(past)].append(past)
    return list(groups.values())
