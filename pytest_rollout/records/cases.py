"""`rollout-cases.json`: episodes that once failed, kept as regression tests."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from pytest_rollout.errors import SetupError, first_complaint
from pytest_rollout.records.protocol import REFERENCE, Frozen
from pytest_rollout.records.run import Run
from pytest_rollout.records.store import replacing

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


def read_cases(path: Path, form: str = FORMAT) -> list[SavedCase]:
    try:
        document: Any = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot read {path}: {error}. Mend or restore it.") from error
    found = document.get("format") if isinstance(document, dict) else None
    if found != form or not isinstance(document.get("cases"), list):
        raise SetupError(
            f"{path} has the format {found!r}, and this version reads {form!r} with a list of "
            "cases. Restore it, or upgrade pytest-rollout if a newer version wrote it."
        )
    _refuse_too_many(document["cases"], path)
    try:
        return [SavedCase.model_validate(case) for case in document["cases"]]
    except ValidationError as error:
        raise SetupError(f"A case in {path} is damaged: {first_complaint(error)}.") from error


def add_cases(path: Path, cases: Iterable[SavedCase]) -> list[SavedCase]:
    """Returns those that were new. One case to a line, in order, keeps the file easy to merge."""
    kept = {(case.test, case.id): case for case in (read_cases(path) if path.exists() else [])}
    new = {key: case for case in cases if (key := (case.test, case.id)) not in kept}
    ordered = [case for _, case in sorted((kept | new).items())]
    _refuse_too_many(ordered, path)
    if new:
        lines = ",".join(f"\n  {json.dumps(c.model_dump(exclude_defaults=True))}" for c in ordered)
        with replacing(path) as partial:
            partial.write_text(f'{{\n "format": "{FORMAT}",\n "cases": [{lines}\n ]\n}}\n')
    return list(new.values())


def misses_of(run: Run, seeds: Iterable[int] = ()) -> Iterator[SavedCase]:
    """The seeds that the candidate broke. With `seeds`, all its misses on those."""
    chosen = set(seeds)
    for task in run.protocol.tasks:
        baseline = run.of(task, "baseline")
        wanted = chosen or set(baseline["seed"][baseline["success"]].tolist())
        test = f"{task.file}::{task.name.removeprefix(f'{task.file}::')}"
        for row in run.of(task, "candidate").rows():
            if row["seed"] in wanted and not row["success"]:
                facts = {name: row[name] for name in ("seed", "condition", "start")}
                yield SavedCase(test=test, note=row["miss"] or "", **facts)


def _refuse_too_many(cases: list[Any], path: Path) -> None:
    if len(cases) > MAX_CASES:
        raise SetupError(f"{path} can hold {MAX_CASES} cases, not {len(cases)}. Keep fewer.")
