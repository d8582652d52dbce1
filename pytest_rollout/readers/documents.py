"""A JSON object of no known tool: a list of episodes with fields around it, columns, or counts."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_rollout.errors import SetupError
from pytest_rollout.readers import cells
from pytest_rollout.readers.evaluation import Evaluation
from pytest_rollout.readers.headers import TIERS, plain
from pytest_rollout.readers.sheet import as_text
from pytest_rollout.text import some

LABELS = {
    name for tier in TIERS for role in ("version", "suite", "task") for name in tier.get(role, ())
}
SUMMARIES = ("overall", "summary", "aggregated", "meta", "config")


def records_in(path: Path, document: dict[str, Any]) -> list[Any]:
    """Each takes the names that stand around it. With no list, the document is one record."""
    lists = {key: value for key, value in document.items() if value and isinstance(value, list)}
    objects = [key for key, value in lists.items() if isinstance(value[0], dict)]
    if len(objects) > 1:
        raise SetupError(
            f"Which list in {path} has the episodes? It has: {some(objects)}. Save that one alone."
        )
    outcomes = [value for key, value in lists.items() if plain(key) in TIERS[0]["success"]]
    if objects:
        records = lists[objects[0]]
    elif outcomes:
        columns = {key: value for key, value in lists.items() if len(value) == len(outcomes[0])}
        records = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
    else:
        return [document]
    labels = {key: value for key, value in _fields(document).items() if plain(key) in LABELS}
    return [labels | each if labels and isinstance(each, dict) else each for each in records]


def check_header(found: Evaluation, path: Path, document: dict[str, Any]) -> None:
    """The counts around a list must be the list's. One of episodes then shows that it is whole."""
    fields = {plain(key): as_text(value) for key, value in _fields(document).items()}
    successes, episodes, rate = (
        next(
            (
                fields[name]
                for name in TIERS[0][role]
                if cells.number(fields.get(name, "")) is not None
            ),
            None,
        )
        for role in ("successes", "episodes", "rate")
    )
    sizes = {str(len(each)) for each in found.tasks.values()}
    claims = [f"{successes} successes"] if successes not in (None, str(found.counts[0])) else []
    if episodes not in (None, str(found.counts[1])) and sizes != {episodes}:
        claims.append(f"{episodes} episodes")
    if rate and not any(cells.fits_rate(rate, *found.counts, scale) for scale in (1, 100)):
        claims.append(f"a rate of {rate}")
    found.contradict(f"The header of {path}", claims, found.counts)
    if episodes:
        found.source = replace(found.source, is_log=False)


def _fields(document: dict[str, Any]) -> dict[str, Any]:
    parts = [*(part for key in SUMMARIES if isinstance(part := document.get(key), dict)), document]
    return {k: v for part in parts for k, v in part.items() if isinstance(v, str | int | float)}
