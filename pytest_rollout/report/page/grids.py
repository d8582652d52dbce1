"""The grid of each task's seeds and the map of its starts, with the data that a click opens."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_rollout.report.page import commands
from pytest_rollout.report.page.board import OUTCOMES, Board, Side
from pytest_rollout.report.page.cards import Cards, derived, result

MOST_CELLS = 20_000
MOST_GRIDS = 100
ANY_SEED = 9_999_999_999
"""Stands in each task's commands, for the page to replace with the seed that is clicked."""
SIZE = 1000
"""The longer side of a map, in its own units."""
MARKS = {
    "ok": "h0",
    "miss": "m-{r} -{r}h{d}v{d}h-{d}z",
    "fixed": "m-{r} 0h{d}m-{r} -{r}v{d}",
    "broke": "m-{r} -{r}l{d} {d}m0 -{d}l-{d} {d}",
}
"""Shapes as well as colours, for readers who see few of those."""


class Map(NamedTuple):
    paths: dict[str, str]
    radius: int
    left: float
    bottom: float
    span: float
    """In metres, like the two before it. It is equal for both axes."""
    points: list[list[int] | None]


class Grid(NamedTuple):
    board: Board
    outcomes: list[str]
    """Of the seeds that there is room for."""
    counts: Counter[str]
    starts: Map | None
    data: dict[str, Any]


def grids(boards: Sequence[Board], cards: Cards) -> list[Grid]:
    """Where there is no room for all, the tasks in which most seeds broke or failed."""
    if len(boards) > MOST_GRIDS:
        boards = sorted(boards, key=lambda b: (-len(b.seeds_that("broke")), -_misses(b)))
        boards = boards[:MOST_GRIDS]
    is_whole = sum(len(board.seeds) for board in boards) <= MOST_CELLS
    most = MOST_CELLS if is_whole else MOST_CELLS // len(boards)
    return [_grid(board, cards, most) for board in boards]


def _misses(board: Board) -> int:
    return len(board.seeds) - board.own.episodes.successes


def _grid(board: Board, cards: Cards, most: int) -> Grid:
    seeds, outcomes = board.seeds[:most], board.outcomes[:most]
    starts = _map(board.own.episodes["position"][:most], outcomes)
    label = commands.on_episode(cards.subject, "label", board.task, ANY_SEED, "LABEL", "--note", "")
    data = {
        "name": board.name,
        "seeds": list(map(str, seeds.tolist())),  # JavaScript rounds numbers past 2**53.
        "sides": [_side(side, seeds, cards) for side in board.sides],
        "clips": cards.clips(board),
        "commands": [*cards.commands(board.task, ANY_SEED).items(), ("Label", label)],
        "points": starts and starts.points,
    }
    return Grid(board, outcomes.tolist(), Counter(board.outcomes.tolist()), starts, data)


def _side(side: Side, seeds: NDArray[Any], cards: Cards) -> dict[str, Any]:
    """Most episodes read like some other, so each refers to a list of the distinct accounts."""
    accounts: dict[tuple[bool, str, str], int] = defaultdict(count().__next__)
    rows = side.episodes.take(np.isin(side.episodes["seed"], seeds)).rows()
    codes = {row["seed"]: accounts[row["success"], result(row), derived(row)] for row in rows}
    return {
        "name": side.name,
        "accounts": list(accounts),
        "codes": [codes.get(seed) for seed in seeds.tolist()],
        "labels": {
            seed: [each.label, each.note, each.by] for seed, each in cards.labels(side).items()
        },
    }


def _map(positions: NDArray[Any], outcomes: NDArray[Any]) -> Map | None:
    metres = np.array([(np.nan, np.nan) if each is None else each for each in positions], float)
    known = np.isfinite(metres).all(axis=1)
    if not known.any():
        return None
    low, high = metres[known].min(axis=0), metres[known].max(axis=0)
    span = max(float((high - low).max()) * 1.15, 0.01)
    left, bottom = (low + high - span) / 2
    x, y = np.nan_to_num((metres - (left, bottom)) / span * SIZE).round().astype(int).T
    points = np.column_stack([x, SIZE - y])
    radius = int(np.clip(160 / np.sqrt(known.sum()), 4, 18))
    paths = {}
    for outcome in OUTCOMES:
        mark = MARKS[outcome].format(r=radius, d=2 * radius)
        chosen = points[known & (outcomes == outcome)].tolist()
        paths[outcome] = "".join(f"M{across} {down}{mark}" for across, down in chosen)
    listed = [
        point if is_known else None for point, is_known in zip(points.tolist(), known, strict=True)
    ]
    return Map(paths, radius, left, bottom, span, listed)
