"""CSV, TSV, workbooks and JSON records, as sheets."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress, islice, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from pytest_rollout.errors import SetupError
from pytest_rollout.readers.headers import TIERS, plain
from pytest_rollout.readers.reading import MAX_BYTES, MAX_EPISODES, Reading, check_size
from pytest_rollout.readers.sheet import Encoder, Sheet, as_text, chunks
from pytest_rollout.text import count, some

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
HEADER_WITHIN = 50
MAX_COLUMNS = 20_000
MAX_CELLS = 50_000_000
OUTCOMES = {name for role in ("success", "successes", "rate") for name in TIERS[0][role]}
Row = Sequence[Any]


def delimited(name: str, text: bytes, reading: Reading) -> Sheet:
    def rows(separator: str, strict: bool = False) -> Any:
        lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    def fit(separator: str) -> tuple[int, int]:
        with suppress(csv.Error):
            return _find_header(list(islice(rows(separator), HEADER_WITHIN)), reading)[1]
        return 0, 0

    separator = max(SEPARATORS, key=fit)
    # Unless it is strict, a quote that is never closed swallows the rows after it.
    reader = rows(separator, strict=True)
    try:
        return _sheet(name, reader, reading, f"Cells are separated by {SEPARATORS[separator]}.")
    except csv.Error as error:
        raise SetupError(
            f"{name}, by line {reader.line_num}: {error}. Look for a stray quotation mark."
        ) from error


def workbook(path: Path, reading: Reading) -> dict[str, Sheet]:
    """The sheets that were asked for, or else the one that has results."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_unpacked_size(path)
        book, can_merge = CalamineWorkbook.from_path(path), path.suffix.lower() != ".ods"
        names = [name for name in book.sheet_names if name in (reading.sheet or [name])]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=can_merge) for name in names}
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise SetupError(f"Cannot read the workbook {path}: {error}. Save it again.") from error
    filled = [name for name, sheet in sheets.items() if sheet.start]
    if sheets and not filled:
        raise SetupError(f"{path} is empty. Check that it was saved.")
    heads = {name: list(islice(sheets[name].iter_rows(), HEADER_WITHIN)) for name in filled}
    tables = [name for name in filled if _find_header(heads[name], reading)[1][0] > 1]
    chosen = filled if reading.sheet else tables or filled
    if len(chosen) != (len(set(reading.sheet)) or 1):
        raise SetupError(
            f"Which sheet of {path} has the results? Give --sheet one of: "
            f"{some(book.sheet_names)}. If each is a version, give it once for each."
        )
    others = [name for name in book.sheet_names if name not in chosen]
    note = f"Read the sheet {some(chosen)}" + (f", and not {some(others)}." if others else ".")
    return {name: _sheet(str(path), _unmerged(sheets[name]), reading, note) for name in chosen}


def records(name: str, numbered: Iterable[tuple[int, Any]], reading: Reading) -> Sheet:
    """JSON objects, one for each row. They need not all have the same keys."""
    wanted, numbers = reading.known_headers, list[int]()
    encoders: dict[str, Encoder | None] = {}
    for chunk in chunks(numbered):
        objects = list(map(itemgetter(1), chunk))
        if set(map(type, objects)) != {dict}:
            number = next(number for number, each in chunk if not isinstance(each, dict))
            raise SetupError(f'{name}, row {number}, is not an object such as {{"success": true}}.')
        found = {}
        for key, values in _columns(objects):
            if key not in encoders:
                encoders[key] = Encoder(key) if plain(key) in wanted or not encoders else None
                if encoder := encoders[key]:
                    encoder.add(repeat(None, len(numbers)))
                check_size(name, len(encoders), MAX_COLUMNS, "columns")
            found[key] = values if encoders[key] else None
        for key, encoder in encoders.items():
            if encoder:
                encoder.add(found.get(key) or repeat(None, len(chunk)))
        numbers += map(itemgetter(0), chunk)
        check_size(name, len(numbers), MAX_EPISODES, "rows")
    columns = [encoder.column() for encoder in encoders.values() if encoder]
    return Sheet(name, list(encoders), columns, np.array(numbers, int))


def _columns(objects: list[Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key in dict.fromkeys(chain.from_iterable(objects)):
        values = list(map(dict.get, objects, repeat(key)))
        kinds = set(map(type, values))
        if dict in kinds:
            yield from _columns([v if type(v) is dict else {} for v in values], f"{prefix}{key}.")
        if kinds - {dict}:
            is_plain = kinds.isdisjoint((dict, list))
            yield prefix + key, values if is_plain else [_in_one_cell(each) for each in values]


def _in_one_cell(value: object) -> object:
    return f"[a {type(value).__name__}]" if isinstance(value, dict | list) else value


def _find_header(head: Sequence[Row], reading: Reading) -> tuple[int, tuple[int, int]]:
    """The header's place, and its fit: how many of its cells are known names, and are filled."""
    wanted, place, best = reading.known_headers, 0, (0, 0)
    for index, row in enumerate(head):
        cells = [text for cell in row if (text := as_text(cell))]
        fit = len({plain(cell) for cell in cells if len(cell) < 200} & wanted), len(cells)
        # One known word in a row no wider than the last proves nothing: "success" is also a value.
        is_wider = fit[1] > best[1] and best[0] < 2 and fit[0] >= best[0]
        if is_wider or fit[0] > max(best[0], 1):
            place, best = index, fit
        # A later header, as from a logger that gained a column, must not hide the rows above it.
        has_outcome = not OUTCOMES.isdisjoint(plain(cell) for cell in cells if len(cell) < 200)
        if place == index and fit[0] > 1 and has_outcome and not any(c[0].isdigit() for c in cells):
            break
    return place, best


def _sheet(name: str, rows: Iterator[Row], reading: Reading, note: str) -> Sheet:
    head = list(islice(rows, HEADER_WITHIN))
    place = _find_header(head, reading)[0]
    headers, wanted = list(map(as_text, head[place])), reading.known_headers
    check_size(name, len(headers), MAX_COLUMNS, "columns")
    first = next((index for index, header in enumerate(headers) if header), 0)
    encoders = {i: Encoder(h) for i, h in enumerate(headers) if i == first or plain(h) in wanted}
    numbers, done, width = [np.zeros(0, int)], place + 1, len(headers)
    for chunk in chunks(chain(head[place + 1 :], rows)):
        if set(map(len, chunk)) != {width}:
            chunk = [_fitted(row, width, name, done + i) for i, row in enumerate(chunk, 1)]
        is_filled = np.array([row.count("") for row in chunk]) < width
        numbers.append(np.flatnonzero(is_filled) + done + 1)
        check_size(name, done := done + len(chunk), MAX_EPISODES, "rows")
        filled = chunk if is_filled.all() else list(compress(chunk, is_filled))
        for index, encoder in encoders.items():
            encoder.add(map(itemgetter(index), filled))
    above = sum(any(map(as_text, row)) for row in head[:place])
    title = [f"The header is row {place + 1}, under {count(above, 'row')} of other text."]
    columns = [encoder.column() for encoder in encoders.values()]
    return Sheet(name, headers, columns, np.concatenate(numbers), [note, *title[:above]])


def _fitted(row: Row, width: int, name: str, number: int) -> list[Any]:
    if any(map(as_text, row[width:])) and not row[0].startswith("#"):
        raise SetupError(
            f"{name}, row {number}, has {len(row)} cells, and the header has {width}. Put "
            "quotation marks around any cell that holds the separator."
        )
    return [*row[:width], *[""] * (width - len(row))]


def _unmerged(sheet: Any) -> Iterator[Row]:
    """A cell that is merged down over several rows is in each of them."""
    merged = [(top, bottom) for top, bottom in sheet.merged_cell_ranges or [] if bottom[0] > top[0]]
    if not merged:
        yield from sheet.iter_rows()
        return
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    yield from rows


def _check_unpacked_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return check_size(path, path.stat().st_size, MAX_BYTES, "bytes")
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        check_size(path, sum(part.file_size for part in parts), MAX_BYTES, "bytes when unpacked")
        # A sheet is loaded as a full rectangle, so one stray cell far away could fill the memory.
        for part in parts:
            with archive.open(part) as file:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', file.read(4096))
            if corner:
                width = sum((c - 64) * 26**i for i, c in enumerate(reversed(corner[1])))
                check_size(path, width * int(corner[2]), MAX_CELLS, "cells in one sheet")
    return None
