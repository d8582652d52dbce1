"""What the newest version broke, and how often releases have done so."""

from collections.abc import Iterator
from typing import Any

from pytest_rollout.records.source import UNNAMED
from pytest_rollout.release.history import History, Step
from pytest_rollout.report import terminal
from pytest_rollout.report.machine import comparison_json
from pytest_rollout.text import count, points, some, table

LABELS = {"broke": "REGRESSED", "suspect": "SUSPECT", "unjudged": "UNDERPOWERED"}


def history_lines(history: History) -> Iterator[str]:
    newest = history.newest
    yield _answer(newest)
    yield from terminal.conclusion(newest.decision)
    yield ""
    yield from terminal.results(newest.run, newest.decision)
    if newest.added:
        yield f"New, with nothing to compare with: {some(newest.added)}."
    if history.past:
        steps, hidden = [*history.past, newest], _hidden(history)
        yield ""
        yield from table([["release", "average", "broke or dropped"], *map(_row, steps)])
        yield (
            f"Of {count(len(history.past), 'earlier release')}, {_damaging(history)} broke or "
            f"dropped a skill, {hidden} of them while the average held."
        )
    yield from history.unjudged


def history_json(history: History) -> dict[str, Any]:
    newest = history.newest
    return {
        **comparison_json(newest.run, newest.decision),
        "baseline": newest.baseline,
        "candidate": newest.candidate,
        "skills": _skills(newest),
        "history": {
            "releases": [
                {
                    "baseline": step.baseline,
                    "candidate": step.candidate,
                    "difference": step.difference,
                    "average_held": step.average_held,
                    "skills": _skills(step),
                }
                for step in history.past
            ],
            "broke_a_skill": _damaging(history),
            "while_the_average_held": _hidden(history),
            "not_judged": history.unjudged,
        },
    }


def _skills(step: Step) -> dict[str, list[str]]:
    labelled = {word: step.labelled(label) for word, label in LABELS.items()}
    return labelled | {"dropped": step.dropped, "added": step.added}


def _damaging(history: History) -> int:
    return sum(bool(step.broke or step.dropped) for step in history.past)


def _hidden(history: History) -> int:
    return sum(bool(step.broke or step.dropped) and step.average_held for step in history.past)


def _answer(step: Step) -> str:
    verbs = {
        "broke": step.broke,
        "dropped": step.dropped,
        "may have broken": step.labelled("SUSPECT"),
    }
    verbs = {verb: ["its task" if s == UNNAMED else s for s in own] for verb, own in verbs.items()}
    found = [f"{verb} {some(skills)}" for verb, skills in verbs.items() if skills]
    answer = "; ".join(found) or "is not shown to have broken any skill"
    few = step.labelled("UNDERPOWERED")
    doubt = f" Too few episodes to judge: {some(few)}." if few else ""
    return f"Against {step.baseline}, {step.candidate} {answer}.{doubt}"


def _row(step: Step) -> list[str]:
    damage = some(step.broke + step.dropped) or "-"
    return [f"{step.baseline} -> {step.candidate}", points(step.difference, signed=True), damage]
