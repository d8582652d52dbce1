"""The one place where a run becomes a verdict."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from pytest_rollout.gates.evidence import flaws
from pytest_rollout.gates.floor import FloorGate, floor_gate
from pytest_rollout.gates.paired import FEWEST_SEEDS, PairedGate, TaskComparison, paired_gate
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.protocol import REFERENCE
from pytest_rollout.records.run import Run
from pytest_rollout.text import count, points, some


@dataclass(frozen=True)
class Decision:
    verdict: Verdict | None
    """None for a run with no gate."""
    reasons: list[str]
    floors: list[FloorGate] = field(default_factory=list)
    comparisons: list[PairedGate] = field(default_factory=list)

    @property
    def gates(self) -> list[dict[str, Any]]:
        return [
            *({"kind": "paired", **asdict(gate)} for gate in self.comparisons),
            *({"kind": "floor", **asdict(gate)} for gate in self.floors),
        ]


def decide(run: Run) -> Decision:
    if broken := run.problems or flaws(run):
        return Decision(Verdict.INVALID, list(broken))
    decision = _apply_gates(run)
    if run.gaps and decision.verdict is not Verdict.HOLD:
        return replace(decision, verdict=Verdict.INVALID, reasons=run.gaps)
    return decision


def _apply_gates(run: Run) -> Decision:
    tasks = [task for task in run.protocol.tasks if task.is_gated]
    if not tasks:
        return Decision(None, ["This run has no gate. Declare one with min_rate or a baseline."])

    # Conditions share their starts, so they are never pooled.
    by_condition = defaultdict(list)
    for task in tasks:
        if task.paired:
            by_condition[task.condition].append(task)
    gates = Decision(
        None,
        [],
        [floor_gate(run, task, task.min_rate) for task in tasks if task.min_rate is not None],
        [paired_gate(run, group) for group in by_condition.values()],
    )
    doubts = list(_doubts(gates))
    if not any(run.of(task, "candidate").successes for task in tasks):
        doubts.insert(0, "The candidate never succeeded.")

    if failures := list(_failures(gates)):
        return replace(gates, verdict=Verdict.HOLD, reasons=failures)
    if not doubts:
        return replace(gates, verdict=Verdict.SHIP, reasons=list(_passes(gates)))
    # Worse but within the margin may ship; worse and in any doubt may not.
    if worse := [gate for gate in gates.comparisons if gate.shown_worse]:
        reasons = [f"The candidate is shown to be worse{_evidence(gate)}" for gate in worse]
        return replace(gates, verdict=Verdict.HOLD, reasons=reasons)
    is_last_look = tasks[0].seeds == tasks[0].first_look * run.protocol.plan.multiples[-1]
    verdict = Verdict.UNRESOLVABLE if is_last_look else Verdict.COLLECT_MORE
    return replace(gates, verdict=verdict, reasons=doubts)


def _failures(gates: Decision) -> Iterator[str]:
    for gate in gates.comparisons:
        for task in gate.labelled("REGRESSED"):
            yield f"{task.task} regressed: {_flips(task)}."
    for floor in gates.floors:
        if floor.shown_below:
            yield f"{floor.task} is shown to be below {_floor(floor)}."


def _doubts(gates: Decision) -> Iterator[str]:
    for gate in gates.comparisons:
        if not gate.within_margin:
            yield f"The candidate is not shown to be {_claim(gate)}{_evidence(gate)}"
        elif not gate.meets_min_effect:
            yield f"Within the margin, but the candidate scores too much lower{_evidence(gate)}"
        for task in gate.labelled("SUSPECT"):
            yield f"{task.task} may have regressed: {_flips(task)}."
    for floor in gates.floors:
        if not floor.passed:
            can_pass = floor.needed <= floor.episodes
            needs = f"needs {floor.needed}" if can_pass else "is too few seeds to pass"
            yield f"{floor.task} is not shown to be above {_floor(floor)}, which {needs}."


def _passes(gates: Decision) -> Iterator[str]:
    for gate in gates.comparisons:
        yield f"The candidate is shown to be {_claim(gate)}{_evidence(gate)}"
        if unjudged := [task.task for task in gate.labelled("UNDERPOWERED")]:
            yield f"Not judged singly, with fewer than {FEWEST_SEEDS} seeds: {some(unjudged)}."
    if len(gates.floors) == 1:
        yield f"{gates.floors[0].task} is shown to be above {_floor(gates.floors[0])}."
    elif gates.floors:
        rates = [f"{rate * 100:g}%" for rate in sorted({floor.min_rate for floor in gates.floors})]
        yield f"All {len(gates.floors)} floors are shown to be cleared ({some(rates)})."


def _claim(gate: PairedGate) -> str:
    return f"no more than {points(gate.margin)} worse" if gate.margin else "better"


def _evidence(gate: PairedGate) -> str:
    low, high = (points(end, signed=True) for end in gate.interval)
    where = "" if gate.condition == REFERENCE else f" under {gate.condition}"
    return (
        f" than the baseline{where}: {points(gate.difference, signed=True)} "
        f"(plausibly {low} to {high}); {_flips(gate)}."
    )


def _flips(counts: PairedGate | TaskComparison) -> str:
    return f"of {count(counts.pairs, 'pair')}, {counts.broke} broke and {counts.fixed} got fixed"


def _floor(floor: FloorGate) -> str:
    return f"its floor of {floor.min_rate * 100:g}%, at {floor.successes}/{floor.episodes}"
