"""Searches and saved cases as test items. To a gate they are ordinary tests, and no episodes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from pytest_rollout.errors import SetupError, collect_into
from pytest_rollout.records.cases import CASES_FILE, SavedCase, read_cases
from pytest_rollout.records.protocol import REFERENCE
from pytest_rollout.scenes.shift import Shift
from pytest_rollout.search.factors import Factor
from pytest_rollout.search.ranges import Ranges
from pytest_rollout.text import some


@dataclass(frozen=True)
class Search:
    """The parameter that makes a test item a search."""

    ranges: Ranges
    id = "search"

    @classmethod
    def of(cls, test: pytest.Item) -> "Search":
        mark = test.get_closest_marker("rollout_search")
        assert mark
        if mark.args or test.get_closest_marker("rollout"):
            remedy = "name its ranges" if mark.args else "take its `rollout` marker off"
            raise SetupError(
                f"{test.name} is a search, so {remedy}. It needs only a marker such as "
                "rollout_search(friction=(0.2, 1))."
            )
        try:
            return cls(Ranges.of(mark.kwargs))
        except SetupError as error:
            raise SetupError(f"{test.name}: {error}") from error


@dataclass(frozen=True)
class Replay:
    """The parameter that makes a test item one saved case."""

    id: str
    shift: Shift | None
    cases: dict[str, SavedCase] = field(default_factory=dict)
    """By test id. pytest crosses it with the test's other parameters, and few of those have it."""


def trial_of(item: object) -> Search | Replay | None:
    param = item.callspec.params.get("episode") if hasattr(item, "callspec") else None
    return param if isinstance(param, Search | Replay) else None


def id_without(item: pytest.Item, episode_id: str) -> str:
    """The item's id with every parameter but the episode."""
    before, _, after = item.nodeid.rpartition(episode_id)
    # xdist's loadgroup appends "@group" to ids.
    return ((before.removesuffix("-") + after).rpartition("]")[0] + "]").removesuffix("[]")


class SavedCases:
    def __init__(self, root: Path, problems: list[str]) -> None:
        self._root = root
        self._by_function: dict[str, list[SavedCase]] = defaultdict(list)
        self._placed: set[tuple[str, str]] = set()
        with collect_into(problems):
            for case in read_cases(root / CASES_FILE) if (root / CASES_FILE).exists() else ():
                _check(case)
                self._by_function[_function(case.test)].append(case)

    def replays(self, test: pytest.Item, conditions: Mapping[str, Shift]) -> list[Replay]:
        replays: dict[str, Replay] = {}
        for case in self._by_function.get(test.nodeid, ()):
            if case.condition == REFERENCE or case.condition in conditions:
                replay = Replay(case.id, conditions.get(case.condition))
                replays.setdefault(case.id, replay).cases[case.test] = case
        return list(replays.values())

    def place(self, item: pytest.Item) -> bool:
        """False for an item that crosses a case with parameters that it was not saved for."""
        if not isinstance(replay := trial_of(item), Replay):
            return True
        test = id_without(item, replay.id)
        self._placed.add((test, replay.id))
        return test in replay.cases

    def problems(self, session: pytest.Session) -> Iterator[str]:
        """A case whose test has been renamed would otherwise just stop running."""
        config = session.config
        is_part = config.getoption("lf", False) or any("::" in given for given in config.args)
        seen = set() if is_part else {item.path for item in session.items}
        lost = [
            f"{case.test} ({case.id})"
            for cases in self._by_function.values()
            for case in cases
            if (case.test, case.id) not in self._placed
            and (self._root / case.file in seen or not (self._root / case.file).exists())
        ]
        if lost:
            yield (
                f"{CASES_FILE} has cases whose test or condition is gone: {some(lost, most=3)}. "
                "Rename or delete them there."
            )


def _function(test: str) -> str:
    file, _, name = test.partition("::")
    return f"{file}::{name.partition('[')[0]}"


def _check(case: SavedCase) -> None:
    try:
        for name, value in case.change.items():
            Factor.named(name).check(value)
    except SetupError as error:
        raise SetupError(f"A case of {case.test} in {CASES_FILE} is damaged: {error}") from error
