"""Counts a run's episodes into gates, round by round. A round is one seed of every task."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import count

import numpy as np

from pytest_rollout.gates.comparison import Comparison
from pytest_rollout.gates.floor import Floor
from pytest_rollout.gates.look import Look
from pytest_rollout.gates.paired import Flips, paired
from pytest_rollout.gates.table import FEWEST_ROUNDS_TO_SHIP, Gates
from pytest_rollout.gates.unpaired import Unpaired
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.protocol import REFERENCE, Arm, Task
from pytest_rollout.records.run import Run
from pytest_rollout.stats.search import Numbers
from pytest_rollout.stats.unpaired import Counts


class Tally:
    """Reads only whole rounds, in seed order: successes finish first, and must not count first."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._plan = run.protocol.plan
        self._tasks = [task for task in run.protocol.tasks if task.is_gated]
        self.planned = max(task.seeds for task in self._tasks)
        self._episodes = {(t.key, arm): run.of(t, arm) for t in self._tasks for arm in t.arms}

    @cached_property
    def rounds(self) -> int:
        """How many are whole."""
        rounds = self.planned
        for task in self._tasks:
            for arm in ("candidate",) if self._run.unpaired else task.arms:
                seeds = self._episodes[task.key, arm]["seed"]
                unbroken = int(np.sum(seeds == task.first_seed + np.arange(len(seeds))))
                rounds = min(rounds, unbroken) if unbroken < task.seeds else rounds
        return rounds

    def settling_round(self) -> int | None:
        """The first round after which an early stop has its verdict."""
        rounds = np.arange(1, self.rounds + 1)
        settled = self.gates(rounds).verdict != Verdict.COLLECT_MORE if self.rounds else rounds
        return int(rounds[settled.argmax()]) if settled.any() else None

    def gates(self, rounds: Numbers) -> Gates:
        """As they stand after a number of rounds, or after each of several numbers."""
        by_condition = defaultdict(list)
        for task in self._tasks:  # Conditions share their starts, so they are never pooled.
            by_condition[task.condition].append(task)
        floors = [self._floor(t.label, [t], t.min_rate, rounds) for t in self._tasks if t.min_rate]
        comparisons = []
        for condition, tasks in by_condition.items():
            if self._plan.min_rate:
                name = "All tasks together" + ("" if condition == REFERENCE else f" ({condition})")
                floors.append(self._floor(name, tasks, self._plan.min_rate, rounds))
            if compared := [task for task in tasks if task.paired]:
                comparisons.append(self._comparison(condition, compared, rounds))
        enough = min(FEWEST_ROUNDS_TO_SHIP, self.planned) if len(self._tasks) > 1 else 1
        is_last = self._look(self._tasks[0], 1).multiple == self._plan.multiples[-1]
        return Gates(
            floors,
            comparisons,
            is_last_look=is_last & (rounds >= self.planned),
            has_succeeded=self._has_succeeded(rounds),
            has_enough_rounds=rounds >= enough,
        )

    def _has_succeeded(self, rounds: Numbers) -> Numbers:
        return _up_to(self._table(self._tasks, "candidate"), rounds).sum(-1) > 0

    def _floor(self, name: str, tasks: Sequence[Task], rate: float, rounds: Numbers) -> Floor:
        counted = self._counted(tasks)
        successes = _up_to(self._table(tasks, "candidate") & counted, rounds).sum(-1)
        episodes = _up_to(counted, rounds).sum(-1)
        return Floor(name, rate, self._pooled_look(tasks, counted), successes, episodes)

    def _comparison(self, condition: str, tasks: Sequence[Task], rounds: Numbers) -> Comparison:
        names = [task.label for task in tasks]
        if self._run.unpaired:
            return Unpaired(condition, names, self._look(tasks[0], 1), *self._counts(tasks))
        return paired(condition, names, *self._flips(tasks, rounds))

    def _flips(self, tasks: Sequence[Task], rounds: Numbers) -> tuple[Look, Flips, Flips]:
        """The look, then the flips by task and pooled."""
        counted = self._counted(tasks)
        old, new = self._table(tasks, "baseline"), self._table(tasks, "candidate")
        outcomes = self._present(tasks), old & ~new, new & ~old
        by_task = Flips(*(_up_to(each, rounds) for each in outcomes))
        pooled = Flips(*(_up_to(each & counted, rounds).sum(-1) for each in outcomes))
        return self._pooled_look(tasks, counted), by_task, pooled

    def _counts(self, tasks: Sequence[Task]) -> list[Counts]:
        arms: list[Arm] = ["baseline", "candidate"]
        groups = [[self._episodes[task.key, arm] for task in tasks] for arm in arms]
        return [Counts(*np.array([(e.successes, len(e)) for e in group]).T) for group in groups]

    def _look(self, task: Task, planned: int) -> Look:
        return Look(self._plan, planned, task.seeds // task.first_look)

    def _table(self, tasks: Sequence[Task], arm: Arm) -> Numbers:
        """Successes as (rounds, tasks)."""
        table = np.zeros((self.rounds, len(tasks)), bool)
        for column, task in enumerate(tasks):
            successes = self._episodes[task.key, arm]["success"][: self.rounds]
            table[: len(successes), column] = successes
        return table

    def _present(self, tasks: Sequence[Task]) -> Numbers:
        return np.arange(self.rounds)[:, None] < [task.seeds for task in tasks]

    def _counted(self, tasks: Sequence[Task]) -> Numbers:
        """Which episodes count when tasks are pooled: one for each distinct start.

        Tests that share a scene share their starts, so counting them all would invent evidence.
        A fixed lottery picks among them, which favours none.
        """
        present, codes = self._present(tasks), defaultdict[str, int](count().__next__)
        starts = np.full(present.shape, -1)
        for column, task in enumerate(tasks):
            hashes = self._episodes[task.key, "candidate"]["start"][: self.rounds]
            starts[: len(hashes), column] = [codes[each] for each in hashes]
        lots = np.arange(self.rounds)[:, None] + np.random.default_rng(0).random(present.shape)
        order = np.argsort(lots, axis=None)
        counted = np.zeros(present.size, bool)
        counted[order[np.unique(starts.ravel()[order], return_index=True)[1]]] = True
        return counted.reshape(present.shape) & present

    def _pooled_look(self, tasks: Sequence[Task], counted: Numbers) -> Look:
        planned = distinct_starts(tasks) if self._plan.stop_early else int(counted.sum())
        return self._look(tasks[0], planned)


class Totals(Tally):
    """For other tools' results, which have no rounds and do not record their starts."""

    @cached_property
    def rounds(self) -> int:
        return self.planned

    def _has_succeeded(self, rounds: Numbers) -> Numbers:
        return any(self._episodes[task.key, "candidate"].successes for task in self._tasks)

    def _floor(self, name: str, tasks: Sequence[Task], rate: float, rounds: Numbers) -> Floor:
        own = np.hstack([self._episodes[task.key, "candidate"]["success"] for task in tasks])
        return Floor(name, rate, self._look(tasks[0], len(own)), own.sum(), len(own))

    def _flips(self, tasks: Sequence[Task], rounds: Numbers) -> tuple[Look, Flips, Flips]:
        counts: Numbers = []
        for task in tasks:
            new, old = (self._episodes[task.key, arm]["success"] for arm in task.arms)
            counts.append((len(new), np.count_nonzero(old > new), np.count_nonzero(new > old)))
        pooled = Flips(*np.sum(counts, axis=0))
        return self._look(tasks[0], int(pooled.pairs)), Flips(*np.transpose(counts)), pooled


def gates_of(run: Run) -> Gates:
    """After all of its whole rounds."""
    tally = Totals(run) if run.source else Tally(run)
    return tally.gates(tally.rounds)


def distinct_starts(tasks: Sequence[Task]) -> int:
    """At most how many the tasks have, known before any is drawn. Equal settings share theirs."""
    seeds: Counter[str] = Counter()
    for task in tasks:
        setting = repr(task.setting or task.name)
        seeds[setting] = max(seeds[setting], task.seeds)
    return seeds.total()


def _up_to(table: Numbers, rounds: Numbers) -> Numbers:
    return table.cumsum(0)[rounds - 1]
