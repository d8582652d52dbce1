"""A decision as JSON."""

from typing import Any

from pytest_rollout.gates.decision import Decision
from pytest_rollout.records.run import Run


def decision_json(decision: Decision) -> dict[str, Any]:
    return {
        "verdict": decision.verdict,
        "question": decision.question,
        "reasons": decision.reasons,
        "gates": decision.gates,
        "chance_to_settle": decision.chance_to_settle,
    }


def comparison_json(run: Run, decision: Decision) -> dict[str, Any]:
    """With the first comparison's figures at the top, since most runs have only one."""
    first = next((gate for gate in decision.gates if gate["kind"] != "floor"), {})
    keys = ("pairs", "broke", "fixed", "difference", "interval", "p_better", "p_worse")
    return {
        **decision_json(decision),
        "paired": not run.unpaired,
        **{key: first.get(key) for key in keys},
        "notices": run.notices,
        "reading": list(run.source.reading) if run.source else [],
    }
