"""A table's useful columns, each held as its distinct texts and a code for every row."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, islice
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.errors import SetupError
from pytest_rollout.readers.headers import TIERS, plain

Item = TypeVar("Item")
CHUNK = 2048
"""Rows held as Python objects at once, few enough to stay in the processor's cache."""


@dataclass(frozen=True)
class Column:
    header: str
    texts: Sequence[str]
    codes: NDArray[Any]

    def __getitem__(self, row: int) -> str:
        return self.texts[int(self.codes[row])]

    def map(self, function: Callable[[str], Any], dtype: type = bool) -> NDArray[Any]:
        values: NDArray[Any] = np.array([function(text) for text in self.texts], dtype)
        return np.asarray(values[self.codes])

    def take(self, rows: NDArray[Any]) -> Self:
        """With only the texts that those rows use."""
        codes = self.codes[rows]
        is_used = np.bincount(codes, minlength=len(self.texts)) > 0
        texts = [self.texts[code] for code in np.flatnonzero(is_used).tolist()]
        return replace(self, texts=texts, codes=(is_used.cumsum() - 1)[codes])

    @cached_property
    def as_labels(self) -> Self:
        """Names that differ only in case or spacing become the one that came first."""
        keys = [" ".join(unicodedata.normalize("NFC", t).casefold().split()) for t in self.texts]
        first: dict[str, tuple[int, str]] = {}
        for key, text in zip(keys, self.texts, strict=True):
            first.setdefault(key, (len(first), text))
        codes = np.array([first[key][0] for key in keys], int)[self.codes]
        return replace(self, texts=[text for _, text in first.values()], codes=codes)

    def joined(self, other: Self) -> Self:
        """Such as "libero_spatial/3", from a suite and an id."""
        pairs = self.codes.astype(np.int64) * len(other.texts) + other.codes
        _, rows, codes = np.unique(pairs, return_index=True, return_inverse=True)
        texts = ["/".join(filter(None, (self[row], other[row]))) for row in rows]
        return type(self)(f"{self.header} and {other.header}", texts, codes)

    def decides(self, other: Self) -> bool:
        """Whether rows that agree in this column always agree in the other."""
        seen = np.zeros(len(self.texts), other.codes.dtype)
        seen[self.codes] = other.codes
        return bool((seen[self.codes] == other.codes).all())


@dataclass(frozen=True)
class Sheet:
    name: str
    headers: list[str]
    columns: list[Column]
    """The first column, and those whose headers are known or were asked for."""
    rows: NDArray[Any]
    """The number of each row, as the user's editor shows it."""
    notes: list[str] = field(default_factory=list)

    def take(self, rows: NDArray[Any]) -> Self:
        if rows.dtype == bool and rows.all():
            return self
        return replace(self, columns=[c.take(rows) for c in self.columns], rows=self.rows[rows])

    def refusal(self, column: Column, bad: NDArray[Any], complaint: str) -> SetupError:
        row = int(bad.argmax())
        found = repr(column[row][:60]) if column[row] else "nothing"
        return SetupError(
            f"{self.name}, row {self.rows[row]}: the column {column.header} has {found}{complaint}"
        )


class Encoder:
    """Gathers one column, a chunk of rows at a time."""

    def __init__(self, header: str) -> None:
        self._header = header
        self._is_date = plain(header) in TIERS[0]["date"]
        self._codes: defaultdict[Hashable, int] = defaultdict(count().__next__)
        self._chunks: list[NDArray[Any]] = [np.zeros(0, np.int32)]

    def add(self, cells: Iterable[Hashable]) -> None:
        if self._is_date:  # A million distinct times would cost more than all the other columns.
            cells = [text[:10] if (text := str(c))[:1].isdigit() else c for c in cells]
        self._chunks.append(np.fromiter(map(self._codes.__getitem__, cells), np.int32))

    def column(self) -> Column:
        return Column(self._header, list(map(as_text, self._codes)), np.concatenate(self._chunks))


def as_text(cell: object) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, CHUNK)), [])
