"""The one place where a run becomes a verdict."""

from dataclasses import dataclass, field, replace
from typing import Any

from pytest_rollout.gates.evidence import flaws
from pytest_rollout.gates.outlook import chance_to_settle
from pytest_rollout.gates.reasons import reasons
from pytest_rollout.gates.table import Gates
from pytest_rollout.gates.tally import Tally, gates_of
from pytest_rollout.gates.verdict import Verdict
from pytest_rollout.records.run import Run


@dataclass(frozen=True)
class Decision:
    verdict: Verdict | None
    """None for a run with no gate."""
    reasons: list[str]
    gates: list[dict[str, Any]] = field(default_factory=list)
    chance_to_settle: float | None = None
    """After COLLECT-MORE, roughly how likely the next look is to end in SHIP or HOLD."""

    @property
    def question(self) -> str:
        """Which of two very different things the verdict is about."""
        is_about_recipes = any(gate["kind"] in ("recipe", "retrains") for gate in self.gates)
        return "recipe" if is_about_recipes else "checkpoint"

    @classmethod
    def of(cls, gates: Gates) -> "Decision":
        verdict = Verdict(str(gates.verdict))
        records = [gate.record() for gate in gates.comparisons] + [f.record() for f in gates.floors]
        return cls(verdict, reasons(verdict, records, bool(gates.has_succeeded)), records)


def settle(run: Run) -> Run:
    """Under early stop, cut a run at the round that settled it, however far its workers got."""
    gated = {task.key for task in run.protocol.tasks if task.is_gated}
    if not run.protocol.plan.stop_early or not gated or run.problems or run.stopped_after:
        return run
    rounds = Tally(run).settling_round()
    if rounds is None:
        return run
    keys = zip(run.episodes["task"], run.episodes["condition"], strict=True)
    end = run.protocol.tasks[0].first_seed + rounds
    keep = (run.episodes["seed"] < end) | [key not in gated for key in keys]
    return replace(run, episodes=run.episodes.take(keep), stopped_after=rounds)


def decide(run: Run) -> Decision:
    run = settle(run)
    if broken := run.problems or flaws(run):
        return Decision(Verdict.INVALID, list(broken))
    if shard := run.protocol.shard:
        part = f"This is shard {shard[0]} of {shard[1]}."
        return Decision(
            None, [f"{part} For the verdict, run `rollout merge` on all their folders."]
        )
    decision = Decision(None, ["This run has no gate. Declare one with min_rate or a baseline."])
    if any(task.is_gated for task in run.protocol.tasks):
        gates = gates_of(run)
        decision = Decision.of(gates)
        if decision.verdict is Verdict.UNRESOLVABLE and run.protocol.plan.calibration:
            advice = "Seeds cannot average retraining noise away; see `rollout power` for retrains."
            decision = replace(decision, reasons=[*decision.reasons, advice])
        elif decision.verdict is Verdict.COLLECT_MORE:
            decision = replace(decision, chance_to_settle=chance_to_settle(gates))
    if run.gaps and decision.verdict is not Verdict.HOLD:
        return Decision(Verdict.INVALID, run.gaps, decision.gates)
    return decision
