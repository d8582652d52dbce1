"""Where a table disagrees with itself, or leaves a doubt."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.errors import SetupError
from pytest_rollout.readers import cells, tallies
from pytest_rollout.readers.evaluation import Evaluation, repeats
from pytest_rollout.readers.headers import TIERS, plain
from pytest_rollout.readers.layout import Layout
from pytest_rollout.text import number_list, one_line, some

TELL_APART = {
    name
    for tier in TIERS
    for role in ("version", "suite", "task", "seed", "episode", "block", "pick", "occasion")
    for name in tier.get(role, ())
}


def contradictions(layout: Layout) -> Iterator[str]:
    yield from _wrong_totals(layout)
    if not layout.is_counts:
        return
    sheet, successes, episodes = layout.sheet, layout.tallies.successes, layout.tallies.episodes
    is_sum = all(each[-1] == each[:-1].sum() > 0 for each in (successes, episodes))
    if is_sum and len(episodes) > 2 and not layout.is_total.any():
        raise SetupError(
            f"Is row {sheet.rows[-1]} of {sheet.name} a total? It is the sum of the others. "
            "If so, label it Total; if not, move it above another row."
        )
    if (rates := layout.roles.first("rate")) and rates is not layout.outcome:
        for row, counts in enumerate(zip(successes.tolist(), episodes.tolist(), strict=True)):
            fits = (cells.fits_rate(rates[row], *counts, scale) for scale in (1, 100))
            if cells.number(rates[row].rstrip("% ")) is not None and not any(fits):
                yield (
                    f"{sheet.name}, row {sheet.rows[row]}, has a {rates.header} of {rates[row]}, "
                    f"but counts {counts[0]}/{counts[1]}. Mend it, or give --column rate=none."
                )


def _wrong_totals(layout: Layout) -> Iterator[str]:
    """A total must be the sum of the rows next to it, of a version or a task, or of the table."""
    whole, outcomes = layout.whole.sheet, layout.whole.sheet.columns[layout.place]
    rows = np.flatnonzero(layout.is_total & ~layout.is_mean).tolist()
    if not rows:
        return
    parts = np.zeros((len(whole.rows), 2), int)
    parts[layout.is_result] = np.stack([layout.tallies.successes, layout.tallies.episodes], 1)
    running = np.vstack([[0, 0], parts.cumsum(0)])
    labels = (
        layout.whole.version(layout.is_counts),
        layout.whole.task(),
        layout.whole.first("suite"),
    )
    groups = [(g, np.stack([np.bincount(g.codes, p) for p in parts.T], 1)) for g in labels if g]
    # Counts that come from rounded rates can be a little off.
    slack = 0.01 if tallies.is_rate(layout.roles, layout.outcome) else 0
    for before, row, after in zip([0, *rows], rows[:1000], [*rows[1:], len(parts)], strict=False):
        # A total that cannot be read as a count claims nothing.
        with suppress(SetupError):
            if not (layout.is_counts or cells.FRACTION.fullmatch(outcomes[row])):
                continue
            alone = replace(layout.whole, sheet=whole.take(np.array([row])))
            stated = tallies.of_counts(alone, alone.sheet.columns[layout.place])
            k, n = int(stated.successes[0]), int(stated.episodes[0])
            sums = [running[row] - running[before], running[after] - running[row], running[-1]]
            sums += [each[group.codes[row]] for group, each in groups]
            if not any(total == n and abs(won - k) <= slack * n for won, total in sums):
                yield (
                    f"{whole.name}, row {whole.rows[row]}, is a total of {k}/{n}, but the rows "
                    f"above it give {sums[0][0]}/{sums[0][1]}. Mend it or, if it is no total, "
                    "rename it."
                )


def twins(layout: Layout, rows: NDArray[Any]) -> list[int]:
    """Rows of one task that nothing tells apart, as when they are pasted twice."""
    if layout.is_counts:
        columns = layout.sheet.columns
    elif layout.episode and repeats(layout.episode.codes[rows]):
        named = (column for column in layout.sheet.columns if plain(column.header) in TELL_APART)
        columns = [layout.episode, *named, *filter(None, [layout.block])]
    else:
        return []
    if len(rows) < 2:
        return []
    codes = np.array([column.codes[rows] for column in columns])
    _, kinds, sizes = np.unique(codes, axis=1, return_inverse=True, return_counts=True)
    alike = rows[kinds.ravel() == sizes.argmax()] if sizes.max() > 1 else rows[:0]
    return sorted(layout.sheet.rows[alike].tolist())


def doubt_blanks(layout: Layout, found: Mapping[str, Evaluation]) -> None:
    is_blank = layout.is_blank.copy()
    is_blank[layout.is_result] = layout.tallies.episodes == 0
    if not is_blank.any():
        return
    version, by_owner = layout.whole.version(layout.is_counts), defaultdict(list)
    for row in np.flatnonzero(is_blank).tolist():
        by_owner[version[row] if version else ""].append(int(layout.whole.sheet.rows[row]))
    empty = [one_line(name) for name in by_owner if name and name not in found]
    for name, each in found.items():
        if rows := by_owner.get(name) or by_owner.get(""):
            each.doubt_missing(number_list("row", rows))
        if empty:  # It may be the newest, and another version must not be judged in its place.
            each.doubts["empty"] = (
                f"In {layout.sheet.name}, {some(empty)} has no outcome at all. Fill its rows in, "
                "or to judge only the other versions give --allow empty."
            )
