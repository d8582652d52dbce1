"""Seeds become test items, and test items become tasks."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_rollout.errors import SetupError, collect_into
from pytest_rollout.fingerprint import file_fingerprint, fingerprint
from pytest_rollout.plugin.settings import Marker, Settings
from pytest_rollout.plugin.trials import Replay, SavedCases, Search, id_without, trial_of
from pytest_rollout.records.protocol import REFERENCE, Arm, Plan, Task
from pytest_rollout.scenes.shift import Shift


@dataclass(frozen=True)
class Sampling:
    first_look: int
    seeds: int
    live_baseline: bool


@dataclass(frozen=True)
class Case:
    """The parameter that makes a test item one episode."""

    seed: int
    condition: str
    shift: Shift | None
    arm: Arm
    repeat: bool
    sampling: Sampling

    @cached_property
    def id(self) -> str:
        parts = [f"seed{self.seed:05d}", self.condition, self.arm, "repeat" if self.repeat else ""]
        return "-".join(part for part in parts if part not in (REFERENCE, "candidate", ""))


def is_episode(item: object) -> bool:
    return hasattr(item, "callspec") and isinstance(item.callspec.params.get("episode"), Case)


def uses_given_policy(item: Any) -> bool:
    """Whether the test's `policy` is the plugin's, or is made from it."""
    # Private: pytest has no public way to ask which definitions of a fixture a test will get.
    for definition in reversed(item._fixtureinfo.name2fixturedefs.get("policy", ())):
        if "policy" not in definition.argnames:
            return bool(definition.func.__module__ == "pytest_rollout.plugin")
    return False


def case_of(item: Any) -> Case:
    case: Case = item.callspec.params["episode"]
    return case


class Suite:
    def __init__(self, settings: Settings, earlier: Mapping[str, tuple[int, int]]) -> None:
        """`earlier` has the first look and the seeds of each test in the run being resumed."""
        self.problems: list[str] = []
        self.locks: set[Path] = set()
        """Lock files that collection came across."""
        self.skipped_files: set[Path] = set()
        self.gated_before: set[Path] = set()
        """Under --lf, the files that had gates in earlier runs."""
        self.has_live_baseline = bool(settings.baseline) and not settings.baseline_is_a_run
        self._settings = settings
        self._earlier = earlier
        self._first_items: dict[tuple[str, str], pytest.Function] = {}
        self._saved: SavedCases | None = None
        self._key_of = cache(_task_key)

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        test = metafunc.definition
        if "episode" not in metafunc.fixturenames:
            self.problems.append(f"{test.name} is marked `rollout`. Give it an `episode` argument.")
            return
        self._saved = self._saved or SavedCases(metafunc.config.rootpath, self.problems)
        cases: list[Case | Search | Replay] = []
        if test.get_closest_marker("rollout_search"):
            with collect_into(self.problems):
                cases.append(Search.of(test))
            cases += self._saved.replays(test, {})
            # It has no use for a baseline, which would take time and memory to load.
            metafunc.parametrize("baseline", [None], ids=[pytest.HIDDEN_PARAM], scope="session")
        else:
            marker = self._marker(test)
            cases += self._saved.replays(test, marker.conditions)
            cases += self._cases(metafunc, marker)
        metafunc.parametrize("episode", cases, ids=[case.id for case in cases], indirect=True)

    def note(self, items: list[Any]) -> None:
        if self._saved:
            items[:] = filter(self._saved.place, items)
        for item in filter(is_episode, items):
            self._first_items.setdefault(self._key_of(item), item)

    def check_trials(self, session: pytest.Session) -> None:
        if self._saved:
            self.problems += self._saved.problems(session)
        # The runner refuses a policy that nothing opens, and a search must not hide that from it.
        source, episodes = session.config.getoption("rollout_policy"), self._first_items.values()
        is_searched = any(map(uses_given_policy, filter(trial_of, session.items)))
        if source and is_searched and episodes and not any(map(uses_given_policy, episodes)):
            self.problems.append(
                f"Only a search uses --rollout-policy {source}, so the verdict would be about "
                "another policy. Run the search by itself."
            )

    def task_of(self, item: pytest.Item) -> Task:
        return self.tasks[self._key_of(item)]

    @cached_property
    def tasks(self) -> dict[tuple[str, str], Task]:
        """Every collected task, selected or not. Read it only after collection."""
        items = self._first_items.values()
        files = Counter(test for test, _ in {(_test_name(item), item.path) for item in items})
        sources = {path: file_fingerprint(path) for path in {item.path for item in items}}
        tasks = {}
        for (task_id, condition), item in self._first_items.items():
            sampling, marker = case_of(item).sampling, self._marker(item)
            own_marks = (mark for mark in item.callspec.marks if mark.name == "rollout")
            if any(mark.kwargs.keys() - {"min_rate", "gate"} for mark in own_marks):
                self.problems.append(f"{task_id}: one parameter can set only min_rate and gate.")
            has_stored_baseline = self._settings.baseline_is_a_run and marker.baseline
            tasks[task_id, condition] = Task(
                name=task_id if files[_test_name(item)] > 1 else task_id.partition("::")[2],
                condition=condition,
                file=_file(item),
                seeds=sampling.seeds,
                first_seed=self._settings.first_seed,
                first_look=sampling.first_look,
                gate=marker.gate,
                min_rate=marker.min_rate,
                paired=sampling.live_baseline or has_stored_baseline,
                has_pooled_floor="min_rate" in self._settings.plan,
                body=_body(item),
                source=sources[item.path],
            )
        return tasks

    def plan(self) -> Plan:
        """Tasks are pooled, so those with a gate must agree on it."""
        gated = (item for key, item in self._first_items.items() if self.tasks[key].is_gated)
        asked = {_test_name(item): self._settings.plan_for(self._marker(item)) for item in gated}
        (first, plan), *others = [(n, Plan.checked(v)) for n, v in asked.items()] or [
            ("", Plan.checked(self._settings.plan))
        ]
        for name, other in others:
            for field in (field for field, value in plan if value != getattr(other, field)):
                raise SetupError(
                    f"{first} has {field}={getattr(plan, field)} and {name} has "
                    f"{getattr(other, field)}, but one gate judges both. Set rollout_{field} in "
                    "pyproject.toml, or give both markers the same."
                )
        return plan

    def in_rounds(self, items: list[pytest.Item]) -> list[pytest.Item]:
        """Other tests first, then one seed of every task and arm before the next seed."""
        order = {key: place for place, key in enumerate(self._first_items)}

        def place(item: pytest.Item) -> tuple[int, ...]:
            if not is_episode(item):
                return ()
            case = case_of(item)
            return case.seed, order[self._key_of(item)], case.arm == "baseline", case.repeat

        return sorted(items, key=place)

    def _cases(self, metafunc: pytest.Metafunc, marker: Marker) -> Iterator[Case]:
        test, settings = metafunc.definition, self._settings
        name = _test_name(test)
        if earlier := self._earlier.get(f"{_file(test)}::{name}") or self._earlier.get(name):
            first_look, seeds = earlier
            seeds = settings.seeds_for(first_look) if settings.seeds else seeds
        else:
            first_look = seeds = settings.seeds_for(marker.seeds)
        live = marker.baseline and (self.has_live_baseline or _has_own_baseline(metafunc))
        sampling = Sampling(first_look, seeds, live)
        for seed in range(settings.first_seed, settings.first_seed + seeds):
            for condition, shift in {REFERENCE: None, **marker.conditions}.items():
                yield Case(seed, condition, shift, "candidate", False, sampling)
                if settings.repeat:
                    yield Case(seed, condition, shift, "candidate", True, sampling)
                if live:
                    yield Case(seed, condition, shift, "baseline", False, sampling)

    def _marker(self, node: pytest.Item) -> Marker:
        with collect_into(self.problems):
            return Marker.of(node)
        return Marker(seeds=1)


def _task_key(item: pytest.Item) -> tuple[str, str]:
    """The item's id without its seed and arm, and its condition."""
    case = case_of(item)
    return id_without(item, case.id), case.condition


def _body(item: pytest.Function) -> str:
    """The test's code, with the parameters and class attributes that can hold its limits."""
    code = item.function.__code__
    arguments = set(code.co_varnames[: code.co_argcount]) - {"policy", "baseline", "episode"}
    parameters = [
        value for name, value in sorted(item.callspec.params.items()) if name in arguments
    ]
    attributes = [getattr(item.cls, name) for name in code.co_names if hasattr(item.cls, name)]
    return fingerprint(item.function, values=[*parameters, *attributes])


def _file(node: pytest.Item) -> str:
    return node.nodeid.partition("::")[0]


def _test_name(node: pytest.Item) -> str:
    return node.nodeid.partition("::")[2].partition("[")[0]


def _has_own_baseline(metafunc: pytest.Metafunc) -> bool:
    # Private: pytest has no public way to ask which definition of a fixture a test will get.
    return metafunc._arg2fixturedefs["baseline"][-1].func.__module__ != "pytest_rollout.plugin"
