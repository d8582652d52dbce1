"""What every reader gathers, and how it becomes a run record."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.errors import SetupError
from pytest_rollout.readers.reading import MAX_EPISODES, MAX_GROUPS, Reading, check_size
from pytest_rollout.records.protocol import MAX_BEST_OF, REFERENCE, Plan, Protocol, Task
from pytest_rollout.records.run import Episodes, Run
from pytest_rollout.records.source import UNNAMED, Source
from pytest_rollout.text import count, one_line, seed_list, some

RATE_ROUNDING = 0.00051
"""Headers often give a percentage to one decimal."""


@dataclass
class Evaluation:
    """One version's episodes."""

    name: str
    source: Source
    tasks: dict[str, Episodes] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)
    """By the word that answers each in `--allow`."""
    counted: int = 0
    """Episodes that were given as counts, which a small file can make very many."""

    def __post_init__(self) -> None:
        self.name = one_line(self.name)

    def add(self, task: str, success: Any, **columns: Any) -> None:
        """A column that is None is left out. An outcome that is None was not measured."""
        arrays = {name: _array(name, each) for name, each in columns.items() if each is not None}
        episodes = Episodes({"success": np.asarray(success, bool), **arrays})
        if isinstance(success, list) and (blank := success.count(None)):
            self.doubt_missing(f"{count(blank, 'episode')} of {task}")
            episodes = episodes.take(np.array([each is not None for each in success]))
        if len(episodes):
            task = one_line(task)
            self.tasks[task] = self.tasks[task] + episodes if task in self.tasks else episodes

    def add_counts(self, task: str, successes: int, episodes: int) -> None:
        self.counted += episodes
        check_size(self.name, self.counted, MAX_EPISODES, "episodes")
        self.source = replace(self.source, is_counts=True)
        self.add(task, np.arange(episodes) < successes)

    def count_seeds_from(self, first: int, named_in: str) -> None:
        """LeRobot gives each task's episodes the seeds that follow its first."""
        lacking = {task: each for task, each in self.tasks.items() if "seed" not in each.columns}
        if lacking and not self.source.is_counts and "missing" not in self.doubts:
            for task, each in lacking.items():
                seeds = _array("seed", range(first, first + len(each)))
                self.tasks[task] = each.with_columns(seed=seeds)
            self.source = replace(self.source, seeds="sidecar")
            self.note(f"Seeds count up from {first}, which {named_in} gives as the first.")

    def absorb(self, other: Self) -> None:
        for task, episodes in other.tasks.items():
            self.add(task, **episodes.columns)
        self.problems += other.problems
        self.doubts |= other.doubts
        own, added = self.source, other.source
        setting = {
            key: value | extra if isinstance(extra := own.setting.get(key), dict) else value
            for key, value in added.setting.items()
            if isinstance(value, dict)
        }
        self.source = replace(
            own,
            setting=own.setting | setting,
            reading=tuple(dict.fromkeys(own.reading + added.reading)),
            is_counts=own.is_counts or added.is_counts,
            is_log=own.is_log or added.is_log,
        )

    def put_tasks_under(self, name: str) -> None:
        self.tasks = {
            one_line(name) + ("" if task == UNNAMED else f"/{task}"): episodes
            for task, episodes in self.tasks.items()
        }

    def note(self, *sentences: str) -> None:
        self.source = replace(self.source, reading=(*self.source.reading, *sentences))

    def doubt_missing(self, which: str) -> None:
        self.doubts["missing"] = (
            f"{self.name} has no outcome for {which}. A blank is not a failure, and is not "
            "counted. Fill it in, or if it hides no failure give --allow missing."
        )

    def doubt_repeats(self, finding: str) -> None:
        self.doubts["repeats"] = (
            f"In {self.name}, {finding}, and repeats are not evidence. Remove them, name the "
            "column that tells them apart (as in --column task=HEADER), or if each is a start of "
            "its own give --allow repeats."
        )

    @property
    def counts(self) -> tuple[int, int]:
        parts = self.tasks.values()
        return sum(each.successes for each in parts), sum(map(len, parts))

    def check_header(
        self,
        where: str,
        counted: tuple[int, int],
        successes: int | None = None,
        episodes: int | None = None,
        rate: float | None = None,
    ) -> None:
        """A header that contradicts its episodes means that one of the two was cut or edited."""
        found, total = counted
        claims = [f"{episodes} episodes"] if episodes not in (None, total) else []
        claims += [f"{successes} successes"] if successes not in (None, found) else []
        if rate is not None and not math.isnan(rate):
            is_off = abs(rate - found / max(total, 1)) > RATE_ROUNDING
            claims += [f"{rate:.1%}"] if is_off else []
        self.contradict(where, claims, counted)

    def contradict(self, where: str, claims: list[str], counted: tuple[int, int]) -> None:
        if claims and "missing" not in self.doubts:
            self.problems.append(
                f"{where} says {' and '.join(claims)}, but its episodes give {counted[0]}/"
                f"{counted[1]}. Restore the file, or evaluate again."
            )

    def as_run(self, reading: Reading) -> Run:
        if not self.tasks:
            raise SetupError(
                f"{some([str(file) for file in self.source.files])} has no episode with a success "
                "or a failure. Check that the evaluation measured success."
            )
        check_size(self.name, len(self.tasks), MAX_GROUPS, "tasks")
        if (training := self.source.training).is_truncated:
            self.doubts["truncated"] = (
                f"The training of {training.folder or self.name} stopped at step "
                f"{training.last_step} of {training.planned_steps}, which tends to score low. "
                "Finish it, or give --allow truncated."
            )
        has_seeds = self._has_distinct_seeds()
        seeds: Any = "sidecar" if self.source.seeds == "sidecar" else "recorded"
        policies: Any = {"candidate": {"name": self.name}}
        common: dict[str, Any] = {"gate": True, "min_rate": None, "paired": False, "body": ""}
        tasks = [
            Task(name=name, seeds=len(each), first_look=len(each), policies=policies, **common)
            for name, each in self.tasks.items()
        ]
        parts = [_labelled(name, each, has_seeds) for name, each in self.tasks.items()]
        allowed = frozenset(reading.allow)
        source = replace(self.source, seeds=seeds if has_seeds else "none", allowed=allowed)
        first, *others = source.files
        files = f"{first}" + (f" and {count(len(others), 'more file')}" if others else "")
        return Run(
            Protocol(plan=Plan(best_of=min(source.picked_from, MAX_BEST_OF)), tasks=tasks),
            Episodes.joined(parts),
            problems=self.problems,
            gaps=[text for word, text in self.doubts.items() if word not in allowed],
            notices=[
                f"Allowed: {text.partition('. ')[0]}."
                for word, text in self.doubts.items()
                if word in allowed
            ],
            source=replace(source, reading=(f"Read {files} as: {source.kind}.", *source.reading)),
        )

    def _has_distinct_seeds(self) -> bool:
        if not all("seed" in each.columns for each in self.tasks.values()):
            return False
        for task, episodes in self.tasks.items():
            if repeated := repeats(episodes["seed"]):
                where = "" if task == UNNAMED else f" of {task}"
                self.doubt_repeats(f"more than one episode{where} has {seed_list(repeated, 3)}")
                return False
        return True


def repeats(values: NDArray[Any]) -> list[Any]:
    ordered = np.sort(values)
    return list(Counter(ordered[1:][ordered[1:] == ordered[:-1]].tolist()))


def _array(name: str, values: Any) -> NDArray[Any]:
    if isinstance(values, np.ndarray):
        return values
    fits = name == "seed" and max(map(abs, values), default=0) < 2**63
    return np.array(values, np.int64 if fits else object)


def _labelled(task: str, episodes: Episodes, has_seeds: bool) -> Episodes:
    labels = {"task": task, "condition": REFERENCE, "arm": "candidate"}
    positions = {} if has_seeds else {"seed": np.arange(len(episodes))}
    return episodes.with_columns(**labels, **positions)
