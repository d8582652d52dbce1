"""What a sheet's rows and columns mean, for one column of outcomes."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.errors import SetupError
from pytest_rollout.readers import asides, cells, tallies
from pytest_rollout.readers.reading import MAX_GROUPS, Reading, check_size
from pytest_rollout.readers.roles import Roles
from pytest_rollout.readers.sheet import Column, Sheet


class Layout:
    def __init__(self, whole: Sheet, place: int, reading: Reading) -> None:
        """`place` is that of the column of outcomes. `sheet` keeps only the rows of results."""
        self.whole, self.place = Roles(whole, reading), place
        has_none = whole.columns[place].map(cells.is_blank)
        is_remark = asides.remarks(whole, has_none)
        self.is_total, self.is_mean = asides.totals(self.whole)
        self.is_blank = has_none & ~is_remark & ~self.is_total
        self.is_result = ~(has_none | is_remark | self.is_total)
        if not self.is_result.any():
            raise SetupError(
                f"No row of {whole.name} has an outcome in {whole.columns[place].header}, and a "
                "blank is not a failure. Fill it in, or name another: --column success=HEADER."
            )
        self.sheet = whole.take(self.is_result)
        self.roles, self.outcome = Roles(self.sheet, reading), self.sheet.columns[place]
        self.is_counts = tallies.holds_counts(self.roles, self.outcome)
        count = tallies.of_counts if self.is_counts else tallies.of_episodes
        self.tallies = count(self.roles, self.outcome)
        self.version, self.task = self.roles.version(self.is_counts), self.roles.task()
        if self.is_counts and not (self.version or self.task or "task" in reading.columns):
            self.task = self.roles.row_names(self.outcome)
        for role, column in {"version": self.version, "task": self.task}.items():
            if column and "" in column.texts:
                complaint = f". Fill it in, or give --column {role}=none."
                raise self.sheet.refusal(column, column.map("".__eq__), complaint)
        self.notes = [
            *whole.notes,
            self.tallies.note,
            *asides.left_out(whole, is_remark, "a remark"),
            *asides.left_out(whole, self.is_total, "a total"),
        ]
        self.seed, self.seeds = self._seeds()
        self.episode, self.block, pick = map(self.roles.first, ("episode", "block", "pick"))
        self.pick = None if pick and self.task and self.task.decides(pick) else pick
        self.notes += self._columns()

    @cached_property
    def groups(self) -> list[NDArray[Any]]:
        """The rows of each version's each task, in the order of their first rows."""
        keys = np.zeros(len(self.sheet.rows), np.int64)
        for column in filter(None, (self.version, self.task)):
            keys = keys * len(column.texts) + column.codes
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order])) + 1
        check_size(self.sheet.name, len(starts), MAX_GROUPS, "tasks over all its versions")
        return sorted(np.split(order, starts), key=lambda rows: rows[0])

    def _seeds(self) -> tuple[Column | None, NDArray[Any] | None]:
        for column in [] if self.is_counts else self.roles.candidates("seed"):
            seeds = as_numbers(column)
            if seeds is None and "seed" in self.roles.reading.columns:
                wrong = [number is None for number in cells.whole_numbers(column.texts)]
                complaint = ". Write a seed as plain digits, or give --column seed=none."
                raise self.sheet.refusal(column, np.array(wrong)[column.codes], complaint)
            if seeds is None:
                self.notes.append(f"{column.header} is not all whole numbers, so it is not used.")
            elif self.roles.first("episode") and self._is_one_for_each(column):
                self.notes.append(f"{column.header} is a whole evaluation's, not an episode's.")
            else:
                return column, seeds
        return None, None

    def _is_one_for_each(self, column: Column) -> bool:
        is_constant = not any(np.ptp(column.codes[rows]) for rows in self.groups)
        return is_constant and len(self.groups) < len(self.sheet.rows)

    def _columns(self) -> Iterator[str]:
        roles = ("version", "task", "seed", "episode", "block", "pick")
        used = {role: column.header for role in roles if (column := getattr(self, role))}
        if used:
            yield f"Columns: {'; '.join(f'{role} is {header}' for role, header in used.items())}."
        said = {part for header in used.values() for part in (header, *header.split(" and "))}
        said |= {column.header for column in self.tallies.columns}
        if unused := [
            header[:40] for header in self.sheet.headers if header and header not in said
        ]:
            yield f"Not used: {', '.join(unused[:10])}{', ...' if unused[10:] else '.'}"


def as_numbers(column: Column) -> NDArray[Any] | None:
    if any(text[:1].isalpha() for text in column.texts[:100]):
        return None
    numbers: list[Any] = cells.whole_numbers(column.texts)
    if None in numbers:
        return None
    fits = max(numbers) < 2**63 and min(numbers) >= -(2**63)
    return np.asarray(np.array(numbers, np.int64 if fits else object)[column.codes])
