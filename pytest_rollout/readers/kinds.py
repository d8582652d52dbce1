"""Tells what kind of file it is by its content, and hands it to that kind's reader."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from pytest_rollout.errors import SetupError
from pytest_rollout.readers import documents, grids, table, vpg
from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.files import parse_json, read_bytes, read_utf8
from pytest_rollout.readers.reading import Reading
from pytest_rollout.readers.sheet import Sheet
from pytest_rollout.records.run import Run
from pytest_rollout.records.source import Source
from pytest_rollout.records.store import read_run

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
ONE_LINE = rb"\s*\{[^\r\n]*\}[ \t]*([\r\n]|$)"
OWN_RUN = rb'\{\s*"format": "pytest-rollout.run/'
Found = Run | list[Evaluation]


def read_file(name: str, path: Path, reading: Reading) -> Found:
    def tabulated(kind: str, sheet: Sheet) -> list[Evaluation]:
        return table.evaluations(name, sheet, Source(kind, (path,), is_log=True), reading)

    if path.is_dir():
        return [vpg.evaluation(name, path, reading)]
    if reading.tasks_are_folders:
        reading = replace(reading, columns={**reading.columns, "task": ["none"]})
    if path.suffix.lower() in WORKBOOKS:
        sheets = grids.workbook(path, reading)
        if len(sheets) == 1:
            return tabulated("workbook", *sheets.values())
        return [
            replace(each, name=title if each.name == name else f"{title}/{each.name}")
            for title, sheet in sheets.items()
            for each in tabulated("workbook", sheet)
        ]
    if path.is_file() and re.match(OWN_RUN, read_bytes(path, 100)):  # A pipe is read only once.
        return read_run(path)
    text = read_utf8(path)
    if not re.match(rb"\s*(\{|\[\s*[\[\]{])", text) and ".json" not in path.suffix.lower():
        return tabulated("table", grids.delimited(str(path), text, reading))

    # Each of these builds its pydantic models when imported, which a table need not wait for.
    from pytest_rollout.readers import course, lerobot, orbit, sweep, training

    rows: Iterator[tuple[int, Any]]
    document = None
    if re.match(ONE_LINE + (rb"" if path.suffix.lower() == ".jsonl" else rb"\s*\{"), text):
        rows = _lines(path, text)
    elif isinstance(document := parse_json(text, path), list):
        rows = enumerate(document, 1)
    elif not isinstance(document, dict):
        raise SetupError(f"{path} holds one JSON value, and no results. Check the path.")
    elif document.get("format") == sweep.FORMAT:
        return sweep.evaluations(path, document)
    elif str(document.get("format")).startswith("pytest-rollout."):
        return read_run(path)
    elif document.get("schema_name") == course.SCHEMA:
        return [course.report(name, path, document)]
    elif course.is_sweep(document):
        return course.sweep(path, document)
    elif lerobot.is_eval_info(document):
        training.annotate(found := lerobot.evaluation(name, path, document), path)
        return [found]
    else:
        rows = enumerate(documents.records_in(path, document), 1)
    first = next(rows, None)
    if first is None:
        raise SetupError(f"{path} lists no episodes. Check that the evaluation finished.")
    if orbit.is_result(first[1]):
        return orbit.evaluations(name, path, chain([first], rows))
    sheet = grids.records(str(path), chain([first], rows), reading)
    listed = tabulated("JSON records", sheet)
    if first[1] is document and not listed[0].source.is_counts:
        raise SetupError(
            f"{path} is one JSON object, with neither a list of episodes nor counts of them. Give "
            "it `successes` and `episodes`, or name those with --column."
        )
    if isinstance(document, dict) and first[1] is not document and len(listed) == 1:
        documents.check_header(listed[0], path, document)
    return listed


def _lines(path: Path, text: bytes) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(text), "utf-8"), 1):
        try:
            yield number, from_json(line)
        except ValueError:
            if not line.isspace():
                parse_json(line, f"{path}, line {number},")
