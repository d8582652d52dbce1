"""Seeds become test items, and test items become tasks."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pytest

from pytest_rollout.errors import collect_into
from pytest_rollout.plugin.fingerprint import fingerprint
from pytest_rollout.plugin.settings import Marker, Settings
from pytest_rollout.records.protocol import FIRST_SEED, Arm, Task


@dataclass(frozen=True)
class Sampling:
    first_look: int
    seeds: int
    live_baseline: bool


@dataclass(frozen=True)
class Case:
    """The parameter that makes a test item one episode."""

    seed: int
    arm: Arm
    sampling: Sampling

    @property
    def id(self) -> str:
        return f"seed{self.seed:05d}" + ("-baseline" if self.arm == "baseline" else "")


def case_of(item: object) -> Case | None:
    case = item.callspec.params.get("episode") if hasattr(item, "callspec") else None
    return case if isinstance(case, Case) else None


class Suite:
    def __init__(self, settings: Settings, earlier: dict[str, tuple[int, int]]) -> None:
        """`earlier` has the first look and the seeds of each test in the run being resumed."""
        self.problems: list[str] = []
        self._settings = settings
        self._earlier = earlier
        self._first_items: dict[str, pytest.Function] = {}

    @cached_property
    def has_live_baseline(self) -> bool:
        return bool(self._settings.baseline) and not self._settings.stored_baseline

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        test = metafunc.definition
        if "episode" not in metafunc.fixturenames:
            self.problems.append(f"{test.name} is marked `rollout`. Give it an `episode` argument.")
            return
        usual = self._marker(test).seeds
        name = _test_name(test)
        if earlier := self._earlier.get(f"{_file(test)}::{name}") or self._earlier.get(name):
            first_look, seeds = earlier
            seeds = self._settings.seeds_for(first_look) if self._settings.seeds else seeds
        else:
            first_look = seeds = self._settings.seeds_for(usual)
        sampling = Sampling(
            first_look, seeds, self.has_live_baseline or _has_own_baseline(metafunc)
        )
        arms: tuple[Arm, ...] = (
            ("candidate", "baseline") if sampling.live_baseline else ("candidate",)
        )
        cases = [Case(FIRST_SEED + n, arm, sampling) for n in range(seeds) for arm in arms]
        metafunc.parametrize("episode", cases, ids=[case.id for case in cases], indirect=True)

    def note(self, items: Iterable[Any]) -> None:
        for item in items:
            if case_of(item):
                self._first_items.setdefault(_task_id(item), item)

    def task_of(self, item: pytest.Item) -> Task:
        return self.tasks[_task_id(item)]

    @cached_property
    def tasks(self) -> dict[str, Task]:
        """Every collected task, selected or not. Read it only after collection."""
        files = Counter(
            test for test, _ in {(_test_name(i), i.path) for i in self._first_items.values()}
        )
        bodies = {f: fingerprint(f) for f in {item.function for item in self._first_items.values()}}
        tasks = {}
        for task_id, item in self._first_items.items():
            case, marker = case_of(item), self._marker(item)
            assert case
            if any("seeds" in m.kwargs for m in item.callspec.marks if m.name == "rollout"):
                self.problems.append(f"{task_id}: set `seeds` on the test, not on one parameter.")
            tasks[task_id] = Task(
                name=task_id if files[_test_name(item)] > 1 else task_id.partition("::")[2],
                seeds=case.sampling.seeds,
                first_look=case.sampling.first_look,
                gate=marker.gate,
                min_rate=marker.min_rate,
                paired=case.sampling.live_baseline or bool(self._settings.stored_baseline),
                body=bodies[item.function],
            )
        return tasks

    def in_rounds(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """Other tests first, then one seed of every task and arm before the next seed."""
        order = {task_id: place for place, task_id in enumerate(self._first_items)}

        def place(item: pytest.Item) -> tuple[int, int, bool]:
            case = case_of(item)
            return (
                (case.seed, order[_task_id(item)], case.arm == "baseline")
                if case
                else (0, 0, False)
            )

        return sorted(items, key=place)

    def _marker(self, node: pytest.Item) -> Marker:
        with collect_into(self.problems):
            return Marker.of(node)
        return Marker(seeds=1)


def _task_id(item: pytest.Item) -> str:
    """The item's id without its seed and arm."""
    case = case_of(item)
    assert case
    before, _, after = item.nodeid.rpartition(case.id)
    # xdist's loadgroup appends "@group" to ids.
    parameters = (before.removesuffix("-") + after).rpartition("]")[0] + "]"
    return parameters.removesuffix("[]")


def _file(node: pytest.Item) -> str:
    return node.nodeid.partition("::")[0]


def _test_name(node: pytest.Item) -> str:
    return node.nodeid.partition("::")[2].partition("[")[0]


def _has_own_baseline(metafunc: pytest.Metafunc) -> bool:
    # Private: pytest has no public way to ask which definition of a fixture a test will get.
    return metafunc._arg2fixturedefs["baseline"][-1].func.__module__ != "pytest_rollout.plugin"
