"""`run.json`: how a run is stored and read back."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pytest_rollout.records.formats import read_stored
from pytest_rollout.records.protocol import Protocol
from pytest_rollout.records.run import Episodes, Row, Run

FORMAT = "pytest-rollout.run/1"
RUN_FILE = "run.json"


class _Stored(BaseModel, defer_build=True):
    format: str = FORMAT
    protocol: Protocol
    problems: list[str]
    gaps: list[str]
    notices: list[str]
    stopped_after: int | None
    seconds: float
    episodes: list[Row]
    repeats: list[Row]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Write to the path given, and readers of `path` see either the old file or all the new."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_run(folder: Path, run: Run, conclusion: Mapping[str, Any]) -> None:
    document = {
        "format": FORMAT,
        **conclusion,
        "problems": run.problems,
        "gaps": run.gaps,
        "notices": run.notices,
        "stopped_after": run.stopped_after,
        "seconds": run.seconds,
        "protocol": run.protocol.model_dump(mode="json"),
    }
    head = json.dumps(document, indent=1).removesuffix("\n}")
    tables = f' "episodes": {_table(run.episodes)},\n "repeats": {_table(run.repeats)}'
    with replacing(folder / RUN_FILE) as partial:
        partial.write_text(f"{head},\n{tables}\n}}\n", encoding="utf-8")


def _table(episodes: Episodes) -> str:
    """One episode to a line keeps the file easy to grep and to diff."""
    return "[" + ",".join(f"\n  {json.dumps(row)}" for row in episodes.rows()) + "\n ]"


def read_run(path: Path) -> Run:
    """Open a `run.json`, or the one in a folder."""
    file = path / RUN_FILE if path.is_dir() else path
    stored = read_stored(file, _Stored, "Give a whole run.json")
    fields = {name: value for name, value in stored if name != "format"}
    tables: dict[str, Any] = {
        "episodes": Episodes.of(stored.episodes),
        "repeats": Episodes.of(stored.repeats),
    }
    return Run(**fields | tables, file=file)
