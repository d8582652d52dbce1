"""Decides which column of a sheet plays which role."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from pytest_rollout.errors import SetupError
from pytest_rollout.readers import cells
from pytest_rollout.readers.headers import TIERS, plain
from pytest_rollout.readers.reading import Reading
from pytest_rollout.readers.sheet import Column, Sheet
from pytest_rollout.text import some


@dataclass(frozen=True)
class Roles:
    sheet: Sheet
    reading: Reading

    def candidates(self, role: str) -> list[Column]:
        """The columns that the user named, or else those with the usual names, best first."""
        if role in self.reading.columns:
            return [self._named(h, role) for h in self.reading.headers(role) if h.lower() != "none"]
        taken = {plain(h) for other in self.reading.columns for h in self.reading.headers(other)}
        for tier in TIERS:
            names = [name for name in tier.get(role, ()) if name not in taken]
            if found := [c for name in names for c in self._called(name)]:
                return found
        return []

    def first(self, role: str) -> Column | None:
        return next(iter(self.candidates(role)), None)

    def outcomes(self) -> list[Column]:
        """One column, or several that the user named, of which each is a version."""
        if "success" in self.reading.columns and (named := self.candidates("success")):
            return named
        singly = self.candidates("success")
        is_certain = singly and plain(singly[0].header) in TIERS[0]["success"]
        found = singly if is_certain else self.candidates("successes") or singly
        found = found or self.candidates("rate")
        if not found:
            raise SetupError(
                f"Which column of {self.sheet.name} says whether an episode was a success? It has: "
                f"{some([h[:40] for h in self.sheet.headers if h], most=30)}. Give --column "
                "success=HEADER, once for each version if they stand side by side, and for codes "
                "also --success-value CODE."
            )
        return list(filter(None, [self._only(found, "success")]))

    def version(self, is_counts: bool) -> Column | None:
        columns = self.candidates("version")
        if "version" not in self.reading.columns:
            # In a table of episodes, `step` is a length, and a `run` on every row is an episode.
            columns += self.candidates("step") if is_counts else []
            columns = [c for c in columns if is_counts or not self._numbers_the_rows(c)]
        return _together(columns)

    def task(self) -> Column | None:
        columns, suite = self.candidates("task"), self.first("suite")
        if columns and "task" not in self.reading.columns:
            is_certain = plain(columns[0].header) in TIERS[0]["task"]
            columns = columns if is_certain else [_first_that_varies(columns)]
        task = _together(columns)
        if suite and task and not task.header.startswith(suite.header):
            is_id = all(text.isdecimal() for text in task.texts)
            return suite.as_labels.joined(task) if is_id or not task.decides(suite) else task
        return task or (None if "task" in self.reading.columns else suite and suite.as_labels)

    def descriptions(self, task: Column | None, version: Column | None) -> list[Column]:
        """The other columns that name what was attempted."""
        used = {h for column in (task, version) if column for h in column.header.split(" and ")}
        used |= {header for role in self.reading.columns for header in self.reading.headers(role)}
        names = [
            name for tier in TIERS for role in ("suite", "task") for name in tier.get(role, ())
        ]
        found = (c for name in names if name not in TIERS[0]["pick"] for c in self._called(name))
        return [column for column in found if column.header not in used and any(column.texts)]

    def agreed(self, role: str) -> Column | None:
        """The column of a role, where a second one that differs would be a doubt."""
        return self._only(self.candidates(role), role)

    def row_names(self, outcome: Column) -> Column | None:
        """The first column, if it has no other role."""
        first = self.sheet.columns[0]
        has_role = plain(first.header) in self.reading.known_headers or first is outcome
        return None if has_role else first.as_labels

    def _only(self, columns: list[Column], role: str) -> Column | None:
        for other in columns[1:]:
            if (columns[0].map(_meaning, object) != other.map(_meaning, object)).any():
                is_twice = other.header == columns[0].header
                raise SetupError(
                    f"{self.sheet.name} has both {columns[0].header} and {other.header}, and they "
                    f"differ. {'Give each a header of its own. ' * is_twice}Choose with --column "
                    f"{role}=HEADER."
                )
        return next(iter(columns), None)

    def _numbers_the_rows(self, column: Column) -> bool:
        is_certain = plain(column.header) in TIERS[0]["version"]
        return not is_certain and len(column.texts) == len(self.sheet.rows) > 1

    def _called(self, name: str) -> list[Column]:
        return [column for column in self.sheet.columns if plain(column.header) == name]

    def _named(self, header: str, role: str) -> Column:
        alike = self._called(plain(header))
        found = [column for column in alike if column.header == header] or alike
        if len(found) != 1:
            raise SetupError(
                f"{self.sheet.name} has {'more than one' if found else 'no'} column {header!r}. "
                f"Give --column {role}= one of: {some(self.sheet.headers, most=30)}."
            )
        return found[0]


def _meaning(text: str) -> object:
    return text if (outcome := cells.outcome(text)) is None else outcome


def _first_that_varies(columns: list[Column]) -> Column:
    return next((column for column in columns if len(column.texts) > 1), columns[0])


def _together(columns: list[Column]) -> Column | None:
    """Joins those that each tell some rows apart, so that unlike things are never pooled."""
    labels = [column.as_labels for column in columns if any(column.texts)]
    varying = [column for column in labels if np.ptp(column.codes)] or labels[:1]
    if not varying:
        return None
    return reduce(lambda kept, more: kept if kept.decides(more) else kept.joined(more), varying)
