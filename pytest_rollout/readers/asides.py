"""The rows of a table that are not results: totals, notes, and the header again."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.readers import cells
from pytest_rollout.readers.roles import Roles
from pytest_rollout.readers.sheet import Sheet
from pytest_rollout.text import number_list


def repeated_headers(sheet: Sheet) -> NDArray[Any]:
    """As joining files end to end leaves them."""
    if len(sheet.columns) < 2 or not all(c.header in c.texts for c in sheet.columns[1:]):
        return np.zeros(len(sheet.rows), bool)
    return np.all([c.map(c.header.__eq__) for c in sheet.columns[1:]], axis=0)


def remarks(sheet: Sheet, is_blank: NDArray[Any]) -> NDArray[Any]:
    """Comments, units, and sentences under the last result. `is_blank` is for no outcome."""
    first, *others = sheet.columns
    if not is_blank.any():
        return is_blank
    is_below = np.arange(len(is_blank)) > np.flatnonzero(~is_blank).max(initial=-1)
    is_alone = np.all([is_blank, *(column.map(cells.is_blank) for column in others)], axis=0)
    is_new = ~np.isin(first.codes, first.codes[~is_blank])
    is_sentence = is_below & is_alone & is_new & first.map(lambda text: " " in text)
    is_units = is_alone & first.map("".__eq__) & bool(others)
    is_comment = is_blank & first.map(lambda text: text.startswith("# "))
    return np.asarray(is_sentence | is_units | is_comment)


def totals(roles: Roles) -> tuple[NDArray[Any], NDArray[Any]]:
    """The rows that are labelled as a total or a mean, and of those the means."""
    groups = [column for role in ("version", "suite", "task") for column in roles.candidates(role)]
    ids = [column for role in ("episode", "seed") for column in roles.candidates(role)]
    found, means = np.zeros((2, len(roles.sheet.rows)), bool)
    for column in (roles.sheet.columns[0], *groups, *ids):
        # Among a million ids, a total first appears after the first task, or at the very end.
        texts = (*column.texts[:100_000], *column.texts[-100:])
        words = {text for text in texts if not text[:1].isdecimal() and cells.is_total(text)}
        if words and len(column.texts) > 1:  # A column that says "all" on every row labels nothing.
            found |= column.map(words.__contains__)
            means |= column.map(set(filter(cells.is_mean, words)).__contains__)
    if found.any() and groups:  # A name that many rows of one version share is a task's own.
        keys = [column.codes[found] for column in groups]
        _, kinds, sizes = np.unique(keys, axis=1, return_inverse=True, return_counts=True)
        found[found] = sizes[kinds.ravel()] <= 2
    return found, means & found


def left_out(sheet: Sheet, rows: NDArray[Any], kind: str) -> Iterator[str]:
    if rows.any():
        yield f"Left out as {kind}: {number_list('row', sheet.rows[rows].tolist())}."
