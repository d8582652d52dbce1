"""`run.json`: how a run is stored and read back."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from pytest_rollout.records.formats import read_stored
from pytest_rollout.records.protocol import Protocol
from pytest_rollout.records.run import Episodes, Row, Run

FORMAT = "pytest-rollout.run/1"
RUN_FILE = "run.json"
EPISODES = re.compile(rb'(?s)\n "episodes": \[(.*)\n \],\n "repeats"')
SOME_LINES = re.compile(rb"(?s)(.{100000}.*?(?=,\n)|.+),?")
"""100 KB of that table, up to the end of a row. A line break cannot be inside a JSON string."""


class _Stored(BaseModel, defer_build=True):
    format: str = FORMAT
    exit_code: int = 0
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
    draft = path.with_name(f"{path.name}.partial")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
    with replacing(folder / RUN_FILE) as draft:
        draft.write_text(f"{head},\n{tables}\n}}\n", encoding="utf-8")


def _table(episodes: Episodes) -> str:
    """One episode to a line keeps the file easy to grep and to diff."""
    return "[" + ",".join(f"\n  {json.dumps(row)}" for row in episodes.rows()) + "\n ]"


def read_run(path: Path) -> Run:
    """Open a `run.json`, or the one in a folder."""
    file = path / RUN_FILE if path.is_dir() else path
    pieces: list[Episodes] = []
    stored = read_stored(file, _Stored, "Give a whole run.json", partial(_take_episodes, pieces))
    fields = {name: value for name, value in stored if name != "format"}
    tables: dict[str, Any] = {
        "episodes": Episodes.joined([*pieces, Episodes.of(stored.episodes)]),
        "repeats": Episodes.of(stored.repeats),
    }
    return Run(**fields | tables, file=file)


def _take_episodes(pieces: list[Episodes], file: Path) -> bytes:
    """Move the episodes into `pieces` a few at a time, and return the rest of the file.

    Parsed all at once, they take three times the time and memory. A file that is damaged or laid
    out anew is returned whole, for the parser that can say where.
    """
    content = file.read_bytes()
    if table := EPISODES.search(content):
        rows = TypeAdapter(list[Row])
        with suppress(ValidationError):
            lines = SOME_LINES.finditer(content, *table.span(1))
            pieces += [Episodes.of(rows.validate_json(b"[%b]" % each[1])) for each in lines]
            blank = b"\n" * content.count(b"\n", *table.span(1))  # Later lines keep their numbers.
            return content[: table.start(1)] + blank + content[table.end(1) :]
    return content
