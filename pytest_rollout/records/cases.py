"""`rollout-cases.json`: episodes that once failed, kept as regression tests."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from pytest_rollout.errors import SetupError
from pytest_rollout.records.formats import read_stored
from pytest_rollout.records.protocol import REFERENCE, Frozen
from pytest_rollout.records.run import Run
from pytest_rollout.records.store import replacing
from pytest_rollout.records.videos import tasks_to_replay

FORMAT = "pytest-rollout.cases/1"
SEARCH_FORMAT = "pytest-rollout.search/1"
CASES_FILE = "rollout-cases.json"
SEARCH_FILE = "search.json"
MAX_CASES = 10_000


class SavedCase(Frozen):
    test: Annotated[str, Field(pattern=r"^[^:]+::.")]
    """Its id from pytest's root, with every parameter but the episode."""
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)]
    condition: str = REFERENCE
    change: dict[str, float] = Field(default_factory=dict)
    start: str | None = None
    """The hash of its start, which shows if the seed comes to mean another one."""
    note: str = ""

    @property
    def file(self) -> str:
        return self.test.partition("::")[0]

    @property
    def id(self) -> str:
        """What tells it from the other cases of its test."""
        condition = [self.condition] if self.condition != REFERENCE else []
        change = [f"{name}={value:.9g}" for name, value in sorted(self.change.items())]
        return "-".join(["saved", f"seed{self.seed:05d}", *condition, *change])


class _Cases(BaseModel):
    format: str = FORMAT
    cases: list[SavedCase] = Field(max_length=MAX_CASES)


class _Search(_Cases):
    format: str = SEARCH_FORMAT


def read_cases(path: Path) -> list[SavedCase]:
    """From a file of saved cases, or from a search's record."""
    kind = _Search if path.name == SEARCH_FILE else _Cases
    return read_stored(path, kind, "Mend or restore it").cases


def add_cases(path: Path, cases: Iterable[SavedCase]) -> list[SavedCase]:
    """Returns those that were new. One case to a line, in order, keeps the file easy to merge."""
    kept = {(case.test, case.id): case for case in (read_cases(path) if path.exists() else [])}
    new = {key: case for case in cases if (key := (case.test, case.id)) not in kept}
    ordered = [case for _, case in sorted((kept | new).items())]
    if len(ordered) > MAX_CASES:
        raise SetupError(f"{path} can hold {MAX_CASES} cases, not {len(ordered)}. Keep fewer.")
    if new:
        lines = ",".join(f"\n  {json.dumps(c.model_dump(exclude_defaults=True))}" for c in ordered)
        with replacing(path) as partial:
            partial.write_text(f'{{\n "format": "{FORMAT}",\n "cases": [{lines}\n ]\n}}\n')
    return list(new.values())


def misses_of(run: Run, seeds: Iterable[int] = ()) -> Iterator[SavedCase]:
    """The seeds that the candidate broke. With `seeds`, all its misses on those."""
    chosen = set(seeds)
    for seed in chosen:
        tasks_to_replay(run, seed, None)  # It refuses a seed that was never run.
    for task in run.protocol.tasks:
        baseline = run.of(task, "baseline")
        wanted = chosen or set(baseline["seed"][baseline["success"]].tolist())
        test = f"{task.file}::{task.name.removeprefix(f'{task.file}::')}"
        for row in run.of(task, "candidate").rows():
            if row["seed"] in wanted and not row["success"]:
                facts = {name: row[name] for name in ("seed", "condition", "start")}
                yield SavedCase(test=test, note=row["miss"] or "", **facts)
