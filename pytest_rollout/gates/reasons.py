"""A verdict's grounds, in plain sentences, from the records of its gates."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pytest_rollout.gates.comparison import FEWEST_SEEDS
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.protocol import REFERENCE
from pytest_rollout.text import count, percent, points, some

Record = Mapping[str, Any]


def reasons(verdict: Verdict, gates: Sequence[Record], has_succeeded: bool) -> list[str]:
    floors = [gate for gate in gates if gate["kind"] == "floor"]
    comparisons = [gate for gate in gates if gate["kind"] != "floor"]
    if verdict is Verdict.SHIP:
        return list(_passes(floors, comparisons))
    if verdict is Verdict.HOLD:
        return list(_failures(floors, comparisons))
    doubts = [] if has_succeeded else ["The candidate never succeeded."]
    return [*doubts, *_doubts(floors, comparisons)]


def _failures(floors: Sequence[Record], comparisons: Sequence[Record]) -> Iterator[str]:
    for gate in comparisons:
        if gate["shown_worse"]:
            yield f"{_subject(gate)} is shown to be worse {_evidence(gate)}"
        for task in _labelled(gate, "REGRESSED"):
            yield f"{task['task']} regressed: {_counts(task)}."
    for floor in floors:
        if floor["shown_below"]:
            yield f"{floor['task']} is shown to be below {_floor(floor)}."


def _doubts(floors: Sequence[Record], comparisons: Sequence[Record]) -> Iterator[str]:
    for gate in comparisons:
        if not gate["within_margin"]:
            yield f"{_subject(gate)} {doubt(gate['margin'])} {_evidence(gate)}"
        elif not gate["meets_min_effect"]:
            yield f"The minimum effect is not met, though it is {_claim(gate)} {_evidence(gate)}"
        for task in _labelled(gate, "SUSPECT"):
            yield f"{task['task']} may have regressed: {_counts(task)}."
    for floor in floors:
        if not floor["passed"]:
            can_pass = floor["needed"] <= floor["episodes"]
            needs = f"needs {floor['needed']}" if can_pass else "is too few seeds to pass"
            yield f"{floor['task']} is not shown to be above {_floor(floor)}, which {needs}."


def _passes(floors: Sequence[Record], comparisons: Sequence[Record]) -> Iterator[str]:
    for gate in comparisons:
        yield f"{_subject(gate)} is shown to be {_claim(gate)} {_evidence(gate)}"
        unjudged = [task["task"] for task in _labelled(gate, "UNDERPOWERED")]
        if unjudged and len(gate["tasks"]) > 1:
            yield f"Not judged singly, with fewer than {FEWEST_SEEDS} seeds: {some(unjudged)}."
    if len(floors) == 1:
        yield f"{floors[0]['task']} is shown to be above {_floor(floors[0])}."
    elif floors:
        rates = [percent(rate) for rate in sorted({floor["min_rate"] for floor in floors})]
        yield f"All {len(floors)} floors are shown to be cleared ({some(rates)})."


def _labelled(gate: Record, label: str) -> list[Record]:
    return [task for task in gate["tasks"] if task["label"] == label]


def _subject(gate: Record) -> str:
    return "The candidate's recipe" if gate["kind"] == "recipe" else "The candidate"


def doubt(margin: float) -> str:
    return (
        f"could still be more than {points(margin)} worse"
        if margin
        else "is not shown to be better"
    )


def _claim(gate: Record) -> str:
    return f"no more than {points(gate['margin'])} worse" if gate["margin"] else "better"


def _evidence(gate: Record) -> str:
    low, high = (points(end, signed=True) for end in gate["interval"])
    where = "" if gate["condition"] == REFERENCE else f" under {gate['condition']}"
    kind = "sequential interval" if gate["kind"] == "sequential" else "interval"
    text = (
        f"than the baseline{where}: {points(gate['difference'], signed=True)} "
        f"({kind} {low} to {high}); {_counts(gate)}"
    )
    if "p_better" not in gate:
        return f"{text}."
    # An exact test of one look would overstate what an early stop or a recipe gate has shown.
    role = "" if gate["kind"] == "paired" else ", for information only"
    p = min(gate["p_better"], gate["p_worse"])
    return f"{text} (one-sided McNemar p = {p:.3g}{role})."


def _counts(counts: Record) -> str:
    if "pairs" not in counts:
        return (
            f"unpaired, {counts['successes']}/{counts['episodes']} against "
            f"{counts['baseline_successes']}/{counts['baseline_episodes']}"
        )
    pairs = count(counts["pairs"], "pair")
    return f"of {pairs}, {counts['broke']} broke and {counts['fixed']} got fixed"


def _floor(floor: Record) -> str:
    return f"its floor of {percent(floor['min_rate'])}, at {floor['successes']}/{floor['episodes']}"
