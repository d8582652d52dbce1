"""A sheet of episodes or of counts, with one version or many, as evaluations."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.errors import SetupError
from pytest_rollout.readers import asides, cells, tallies
from pytest_rollout.readers.evaluation import Evaluation, repeats
from pytest_rollout.readers.reading import MAX_GROUPS, Reading, check_size
from pytest_rollout.readers.roles import Roles
from pytest_rollout.readers.sheet import Column, Sheet
from pytest_rollout.records.source import UNNAMED, Source
from pytest_rollout.text import number_list, some


def evaluations(name: str, sheet: Sheet, source: Source, reading: Reading) -> list[Evaluation]:
    again = asides.repeated_headers(sheet)
    notes = [*sheet.notes, *_left_out(sheet, again, "the header again")]
    sheet = replace(sheet.take(~again), notes=notes)
    outcomes, found = Roles(sheet, reading).outcomes(), []
    if not len(sheet.rows):
        raise SetupError(f"{sheet.name} has a header and no rows. Check that it was saved whole.")
    for outcome in outcomes:
        place = next(i for i, column in enumerate(sheet.columns) if column is outcome)
        for each in _Table(sheet, place, reading).evaluations(name, source):
            if len(outcomes) > 1:
                each.name = outcome.header + ("" if each.name == name else f"/{each.name}")
            found.append(each)
    return found


class _Table:
    def __init__(self, sheet: Sheet, place: int, reading: Reading) -> None:
        """`place` is that of the column of outcomes."""
        self._whole = Roles(sheet, reading)
        is_blank = sheet.columns[place].map(cells.is_blank)
        is_remark = asides.remarks(sheet, is_blank)
        is_total, is_mean = asides.totals(self._whole)
        is_result = ~(is_blank | is_remark | is_total)
        if not is_result.any():
            raise SetupError(
                f"No row of {sheet.name} has an outcome in {sheet.columns[place].header}, and a "
                "blank is not a failure. Fill it in, or name another: --column success=HEADER."
            )
        self._is_blank = is_blank & ~is_remark & ~is_total
        self._problems: list[str] = []
        self._sheet = sheet.take(is_result)
        self._roles, outcome = Roles(self._sheet, reading), self._sheet.columns[place]
        self._is_counts = tallies.holds_counts(self._roles, outcome)
        count = tallies.of_counts if self._is_counts else tallies.of_episodes
        self._tallies = count(self._roles, outcome)
        self._version, self._task = self._roles.version(self._is_counts), self._roles.task()
        if self._is_counts and not (self._version or self._task or "task" in reading.columns):
            self._task = self._roles.row_names(outcome)
        self._notes = [
            *sheet.notes,
            self._tallies.note,
            *_left_out(sheet, is_remark, "a remark"),
            *_left_out(sheet, is_total, "a total"),
        ]
        if self._is_counts:
            self._check_counts(place, is_result | (is_total & ~is_mean & ~is_blank), is_total)
        for role, column in {"version": self._version, "task": self._task}.items():
            if column and "" in column.texts:
                complaint = f". Fill it in, or give --column {role}=none."
                raise self._sheet.refusal(column, column.map("".__eq__), complaint)

    def evaluations(self, name: str, source: Source) -> list[Evaluation]:
        groups = list(self._groups())
        seed, seeds = self._seeds(groups)
        episode, block, pick = map(self._roles.first, ("episode", "block", "pick"))
        pick = None if pick and self._task and self._task.decides(pick) else pick
        used = {"version": self._version, "task": self._task, "seed": seed, "episode": episode}
        notes = (*self._notes, *self._columns(used | {"block": block, "object": pick}))
        source = replace(source, reading=notes, is_counts=self._is_counts)
        columns = {
            "seed": seeds,
            "block": block and block.map(str, object),
            "variant": pick and pick.map(str, object),
        }
        order = _as_numbers(episode) if episode else None
        found: dict[str, Evaluation] = {}
        for rows in groups:
            version = self._version[rows[0]] if self._version else name
            task = self._task[rows[0]] if self._task else UNNAMED
            if version not in found:
                found[version] = Evaluation(version, source, problems=[*self._problems])
            each = found[version]
            if order is not None and seeds is None:
                rows = rows[np.argsort(order[rows], kind="stable")]
            self._add(each, task, rows, columns)
            if seeds is None and (twins := self._twins(rows, episode)):
                each.doubt_repeats(f"{number_list('row', twins, 3)} of {task} look like one result")
        self._doubt_blanks(found)
        return self._oldest_first(found)

    def _add(self, to: Evaluation, task: str, rows: NDArray[Any], columns: dict[str, Any]) -> None:
        successes = self._tallies.successes[rows]
        if self._is_counts:
            sizes = self._tallies.episodes[rows]
            places = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
            successes, rows = places < np.repeat(successes, sizes), np.repeat(rows, sizes)
        to.add(task, successes, **{k: v[rows] for k, v in columns.items() if v is not None})

    def _groups(self) -> Iterator[NDArray[Any]]:
        """The rows of each version's each task, in the order of their first rows."""
        keys = np.zeros(len(self._sheet.rows), np.int64)
        for column in filter(None, (self._version, self._task)):
            keys = keys * len(column.texts) + column.codes
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order])) + 1
        check_size(self._sheet.name, len(starts), MAX_GROUPS, "tasks over all its versions")
        yield from sorted(np.split(order, starts), key=lambda rows: rows[0])

    def _seeds(self, groups: list[NDArray[Any]]) -> tuple[Column | None, NDArray[Any] | None]:
        is_named = "seed" in self._roles.reading.columns
        for column in [] if self._is_counts else self._roles.candidates("seed"):
            seeds = _as_numbers(column)
            if seeds is None and is_named:
                wrong = [number is None for number in cells.whole_numbers(column.texts)]
                complaint = ". Write a seed as plain digits, or give --column seed=none."
                raise self._sheet.refusal(column, np.array(wrong)[column.codes], complaint)
            if seeds is None:
                self._notes.append(f"{column.header} is not all whole numbers, so it is not used.")
            elif self._roles.first("episode") and self._is_one_for_each(column, groups):
                self._notes.append(f"{column.header} is a whole evaluation's, not an episode's.")
            else:
                return column, seeds
        return None, None

    def _is_one_for_each(self, column: Column, groups: list[NDArray[Any]]) -> bool:
        is_constant = not any(np.ptp(column.codes[rows]) for rows in groups)
        return is_constant and len(groups) < len(self._sheet.rows)

    def _twins(self, rows: NDArray[Any], episode: Column | None) -> list[int]:
        """Rows that agree in every column that was read, as when they are pasted twice."""
        if not (episode or self._is_counts) or len(rows) < 2:
            return []
        if episode and not repeats(episode.codes[rows]):
            return []
        codes = np.array([column.codes[rows] for column in self._sheet.columns])
        _, kinds, sizes = np.unique(codes, axis=1, return_inverse=True, return_counts=True)
        twins = rows[kinds.ravel() == sizes.argmax()] if sizes.max() > 1 else rows[:0]
        return sorted(self._sheet.rows[twins].tolist())

    def _check_counts(self, place: int, is_summed: NDArray[Any], is_total: NDArray[Any]) -> None:
        sheet, (successes, episodes, _) = self._sheet, self._tallies
        if is_total[is_summed].any() and not tallies.is_rate(self._roles, sheet.columns[place]):
            roles = replace(self._whole, sheet=self._whole.sheet.take(is_summed))
            counted = tallies.of_counts(roles, roles.sheet.columns[place])
            groups = list(filter(None, (roles.version(True), roles.task(), roles.first("suite"))))
            found = asides.contradictions(roles.sheet, counted, is_total[is_summed], groups)
            self._problems += list(found)[:3]
        elif not is_total.any() and asides.unlabelled_total(self._tallies):
            raise SetupError(
                f"Is row {sheet.rows[-1]} of {sheet.name} a total? It is the sum of the others. "
                "If so, label it Total; if not, move it above another row."
            )
        rates = self._roles.first("rate")
        for row in range(len(sheet.rows)) if rates and rates is not sheet.columns[place] else ():
            assert rates
            counts = int(successes[row]), int(episodes[row])
            fits = (cells.fits_rate(rates[row], *counts, scale) for scale in (1, 100))
            if cells.number(rates[row].rstrip("% ")) is not None and not any(fits):
                self._problems.append(
                    f"{sheet.name}, row {sheet.rows[row]}, has a {rates.header} of {rates[row]}, "
                    f"but counts {counts[0]}/{counts[1]}. Mend it, or give --column rate=none."
                )
                break

    def _doubt_blanks(self, found: dict[str, Evaluation]) -> None:
        if not self._is_blank.any():
            return
        rows, version = self._whole.sheet.rows, self._whole.version(self._is_counts)
        owners = version.map(str, object)[self._is_blank] if version else np.array([None])
        for name, each in found.items():
            # A row of no known version may be the newest version's, so it concerns them all.
            own = [owner == name or owner not in found for owner in owners]
            if any(own):
                blank = rows[self._is_blank][own if version else slice(None)]
                each.doubt_missing(number_list("row", blank.tolist()))

    def _oldest_first(self, found: dict[str, Evaluation]) -> list[Evaluation]:
        dates, version = self._roles.first("date"), self._version
        if not (dates and version and all(re.match(r"\d{4}-\d\d-\d\d", t) for t in dates.texts)):
            return list(found.values())
        ranks = np.argsort(np.argsort(dates.texts))[dates.codes]
        earliest = np.full(len(version.texts), len(dates.texts))
        np.minimum.at(earliest, version.codes, ranks)
        dated = dict(zip(version.texts, earliest.tolist(), strict=True))
        return [found[name] for name in sorted(found, key=dated.__getitem__)]

    def _columns(self, used: dict[str, Column | None]) -> Iterator[str]:
        if roles := [f"{role} is {column.header}" for role, column in used.items() if column]:
            yield f"Columns: {'; '.join(roles)}."
        said = set(re.split(r"[ ,.;:]+", " ".join([*roles, self._tallies.note])))
        if unused := [h[:40] for h in self._sheet.headers if not set(h.split()) <= said]:
            yield f"Not used: {some(unused, most=10)}."


def _as_numbers(column: Column) -> NDArray[Any] | None:
    numbers: list[Any] = cells.whole_numbers(column.texts)
    if None in numbers:
        return None
    fits = max(numbers) < 2**63 and min(numbers) >= -(2**63)
    return np.array(numbers, np.int64 if fits else object)[column.codes]  # type: ignore[no-any-return]


def _left_out(sheet: Sheet, rows: NDArray[Any], kind: str) -> Iterator[str]:
    if rows.any():
        yield f"Left out as {kind}: {number_list('row', sheet.rows[rows].tolist())}."
