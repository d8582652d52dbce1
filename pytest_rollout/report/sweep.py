"""A sweep as text, `sweep.json` and `sweep.csv`."""

import csv
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pytest_rollout.gates.selection import Pick
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.store import replacing
from pytest_rollout.records.sweep import FORMAT, Attempt, Entrant, Score, Sweep
from pytest_rollout.text import count, percent, points, table

JSON_FILE, CSV_FILE, CURVE_FILE = FILES = "sweep.json", "sweep.csv", "success_curve.png"
COLUMNS = (
    *("step", "success_rate", "ci_lo", "ci_hi", "n_success", "episodes"),
    *("n_diverged", "policy_type", "dropped"),
)
STANDINGS = {
    "ahead": "That confirms it is better than step {step}",
    "level": "That does not tell it apart from step {step}",
    "behind": "But there step {step} was the better one, so the pick is not confirmed",
}


def summary(sweep: Sweep) -> dict[str, Any]:
    pick = Pick.of(sweep)
    return {
        "format": FORMAT,
        "verdict": Verdict.INVALID if sweep.problems else None,
        "training_run": sweep.training_run,
        "winner": pick and pick.record(),
        "problems": sweep.problems,
        "notices": sweep.notices,
        "checkpoints": [
            {
                "step": each.step,
                "path": each.path,
                **each.selection.record(),
                "dropped_for": each.dropped_for,
                "fresh": each.fresh.record() if each.fresh.counted else None,
                "policy": each.policy,
            }
            for each in sweep.entrants
        ],
    }


def write_tables(sweep: Sweep, folder: Path) -> None:
    def rows(of: Callable[[Entrant], list[Attempt]]) -> list[dict[str, Any]]:
        return [{"version": str(e.step), **a._asdict()} for e in sweep.entrants for a in of(e)]

    tasks = [task.model_dump(mode="json") for task in sweep.tasks]
    document = summary(sweep) | {
        "protocol": {"alpha": sweep.alpha, "tasks": tasks, "runtime": sweep.runtime},
        "episodes": rows(lambda each: each.selection.counted),
        "other_episodes": rows(lambda each: each.selection.others),
        "fresh_episodes": rows(lambda each: each.fresh.counted),
    }
    with replacing(folder / JSON_FILE) as partial:
        partial.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    with replacing(folder / CSV_FILE) as partial, partial.open("w", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *map(_csv_row, sweep.entrants)])


def _csv_row(entrant: Entrant) -> tuple[object, ...]:
    score = entrant.selection
    kind = str(entrant.policy.get("type", ""))
    return (
        entrant.step,
        *(round(rate, 6) for rate in (score.rate, *score.interval)),
        score.successes,
        len(score.counted),
        sum(attempt.ending == "diverged" for attempt in score.counted),
        kind if kind.isidentifier() else "",  # Other text could be a spreadsheet's formula.
        int(entrant.dropped_for is not None),
    )


def text(sweep: Sweep) -> list[str]:
    if sweep.problems:
        return [*_results(sweep), *(f"{Verdict.INVALID}: {each}" for each in sweep.problems)]
    return [*_results(sweep), "", *_conclusion(Pick.of(sweep))]


def _results(sweep: Sweep) -> Iterator[str]:
    rows = [("step", "successes", "rate", "95% interval", "")]
    for each in sweep.entrants:
        dropped = f"dropped: clearly worse than step {each.dropped_for}"
        note = "" if each.dropped_for is None else dropped
        rows.append((str(each.step), *_cells(each.selection), note))
    if sweep.entrants:
        yield from table(rows)
    yield from (f"Note: {notice}" for notice in sweep.notices)


def _conclusion(pick: Pick | None) -> Iterator[str]:
    if pick is None:
        yield "No checkpoint succeeded even once, so none is the best. Check the set-up first."
        return
    winner = pick.winner
    yield f"Step {winner.step} is the best, with {in_words(winner.selection)}."
    if winner.fresh.counted:
        yield f"On fresh seeds it scored {in_words(winner.fresh)}. Quote this rate."
    elif pick.runner_up:
        yield f"That is not confirmed, and picking flatters it by about {points(pick.inflation)}."
    if pick.runner_up and pick.standing and (duel := pick.rematch):
        yield (
            f"{STANDINGS[pick.standing].format(step=pick.runner_up.step)}: it did better on "
            f"{count(duel.won, 'fresh start')} and worse on {duel.lost}."
        )


def in_words(score: Score) -> str:
    return "{} = {} (95% interval {})".format(*_cells(score))


def _cells(score: Score) -> tuple[str, str, str]:
    low, high = (round(end, 3) for end in score.interval)
    return (
        f"{score.successes}/{len(score.counted)}",
        percent(round(score.rate, 3)),
        f"{percent(low)} to {percent(high)}",
    )
