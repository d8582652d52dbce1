"""A sheet of episodes or of counts, with one version or many, as evaluations."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.errors import SetupError
from pytest_rollout.readers import asides, table_checks
from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.headers import plain
from pytest_rollout.readers.layout import Layout, as_numbers
from pytest_rollout.readers.reading import Reading
from pytest_rollout.readers.roles import Roles
from pytest_rollout.readers.sheet import Sheet
from pytest_rollout.records.source import UNNAMED, Source
from pytest_rollout.text import number_list, one_line

MOST_DESCRIPTIONS = 5
"""A column with more values than this in one task describes its episodes, and not the task."""


def evaluations(name: str, sheet: Sheet, source: Source, reading: Reading) -> list[Evaluation]:
    again = asides.repeated_headers(sheet)
    notes = [*sheet.notes, *asides.left_out(sheet, again, "the header again")]
    sheet = replace(sheet.take(~again), notes=notes)
    outcomes = Roles(sheet, reading).outcomes()
    if not len(sheet.rows):
        raise SetupError(f"{sheet.name} has a header and no rows. Check that it was saved whole.")
    found: dict[str, Evaluation] = {}
    for outcome, own in zip(outcomes, reading.for_each_outcome(len(outcomes)), strict=True):
        layout = Layout(sheet, next(i for i, c in enumerate(sheet.columns) if c is outcome), own)
        # Columns side by side are versions, unless the rows already are. Then they are tasks.
        for each in _versions(layout, name, source):
            if len(outcomes) > 1 and layout.version:
                each.put_tasks_under(outcome.header)
            elif len(outcomes) > 1:
                each.name = one_line(outcome.header)
            if found.setdefault(each.name, each) is not each:
                found[each.name].absorb(each)
    return list(found.values())


def _versions(layout: Layout, name: str, source: Source) -> list[Evaluation]:
    source = replace(source, reading=tuple(layout.notes), is_counts=layout.is_counts)
    problems = list(islice(table_checks.contradictions(layout), 3))
    labels = {"block": layout.block, "variant": layout.pick}
    columns = {key: column.map(str, object) for key, column in labels.items() if column}
    columns |= {} if layout.seeds is None else {"seed": layout.seeds}
    order = as_numbers(layout.episode) if layout.episode and layout.seeds is None else None
    by_version = defaultdict[str, dict[str, NDArray[Any]]](dict)
    for rows in layout.groups:
        version = layout.version[rows[0]] if layout.version else name
        task = layout.task[rows[0]] if layout.task else UNNAMED
        rows = rows if order is None else rows[np.argsort(order[rows], kind="stable")]
        if layout.tallies.episodes[rows].any():
            by_version[version][task] = rows
    found, dates = {}, _dates(layout)
    for version, tasks in by_version.items():
        own = replace(source, setting=_descriptions(layout, tasks), date=dates.get(version))
        each = found[version] = Evaluation(version, own, problems=[*problems])
        for task, rows in tasks.items():
            _add(each, task, layout, rows, columns)
            if layout.seeds is None and (twins := table_checks.twins(layout, rows)):
                each.doubt_repeats(f"{number_list('row', twins, 3)} look like one result")
        if layout.roles.reading.success_values and not layout.tallies.successes.any():
            each.doubts["zero"] = (
                f"No row of {layout.sheet.name} has the --success-value. {layout.tallies.note} "
                "Check the code or, if every episode failed, give --allow zero."
            )
    table_checks.doubt_blanks(layout, found)
    return list(found.values())


def _add(to: Evaluation, task: str, layout: Layout, rows: Any, columns: dict[str, Any]) -> None:
    successes = layout.tallies.successes[rows]
    if layout.is_counts:
        sizes = layout.tallies.episodes[rows]
        places = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        successes, rows = places < np.repeat(successes, sizes), np.repeat(rows, sizes)
    to.add(task, successes, **{key: column[rows] for key, column in columns.items()})


def _descriptions(layout: Layout, tasks: dict[str, NDArray[Any]]) -> dict[str, object]:
    """What other columns say of each task. Two tasks can share an id and nothing else."""
    setting: dict[str, object] = {}
    for column in layout.roles.descriptions(layout.task, layout.version):
        codes = {task: np.unique(column.codes[rows]) for task, rows in tasks.items()}
        setting[plain(column.header)] = {
            task: ", ".join(sorted(column.texts[code].casefold() for code in own))
            for task, own in codes.items()
            if len(own) <= MOST_DESCRIPTIONS
        }
    return setting


def _dates(layout: Layout) -> dict[str, str]:
    """Each version's first day."""
    dates, version = layout.roles.first("date"), layout.version
    if not (dates and version and all(re.match(r"\d{4}-\d\d-\d\d", t) for t in dates.texts)):
        return {}
    earliest = np.full(len(version.texts), len(dates.texts))
    np.minimum.at(earliest, version.codes, np.argsort(np.argsort(dates.texts))[dates.codes])
    days = sorted(dates.texts)
    return {name: days[rank] for name, rank in zip(version.texts, earliest.tolist(), strict=True)}
