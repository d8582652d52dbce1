"""What a ledger's line says about a verdict."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pytest_rollout.errors import SetupError
from pytest_rollout.gates.decision import Decision
from pytest_rollout.records.run import Run
from pytest_rollout.release.ledger import Ledger, Link

POLICY_FIELDS = ("name", "weights", "settings", "code", "state")


def append_verdict(
    ledger: Path, run: Run, decision: Decision, inputs: Sequence[Path], exit_code: int | None = None
) -> str:
    """Add a verdict with the hashes of the files that it rests on. Returns a line to print.

    A run's `exit_code` is not 0 under a SHIP when another test failed.
    """
    entry = {"kind": "verdict", **verdict_fields(run, decision), "exit_code": exit_code}
    entry |= {"inputs": hashes_of(inputs), **written_by()}
    return receipt(ledger, Ledger(ledger).append([entry]))


def receipt(ledger: Path, head: Link) -> str:
    return f"Ledger: line {head.line} of {ledger}, whose head is now {head.hash}."


def written_by() -> dict[str, str]:
    return {"version": version("pytest-rollout")}


def verdict_fields(run: Run, decision: Decision) -> dict[str, Any]:
    return {
        "verdict": decision.verdict,
        "question": decision.question,
        "reasons": decision.reasons,
        "settings": run.protocol.plan.model_dump(mode="json"),
        "statistics": decision.gates,
        "assumptions": list(_assumptions(run)),
        "policies": policies_of(run),
    }


def policies_of(run: Run) -> dict[str, list[dict[str, Any]]]:
    """What identifies the policies of each arm. Tasks may differ in theirs."""
    arms: dict[str, dict[str, dict[str, Any]]] = {}
    for task in run.protocol.tasks:
        for arm, policy in task.policies.items():
            brief = {field: policy[field] for field in POLICY_FIELDS if field in policy}
            arms.setdefault(arm, {})[repr(brief)] = brief
    return {arm: list(policies.values()) for arm, policies in arms.items()}


def hashes_of(files: Iterable[Path]) -> list[dict[str, str]]:
    return [{"path": str(file), "sha256": _sha256(file)} for file in dict.fromkeys(files)]


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise SetupError(f"Cannot hash {path}: {error.strerror}. Keep it in place.") from error


def _assumptions(run: Run) -> Iterator[str]:
    plan = run.protocol.plan
    if any(task.paired for task in run.protocol.tasks):
        yield (
            "The arms are independent samples of the same tasks."
            if run.unpaired
            else "Paired episodes began from the same start."
        )
        yield (
            f"Retrains of a recipe differ as the calibration {plan.calibration.name} says."
            if plan.calibration
            else "The verdict is about these checkpoints, and allows for no retraining noise."
        )
    yield (
        f"The candidate was the best of {plan.best_of} on these seeds."
        if plan.best_of > 1
        else "The candidate was not picked for its results on these seeds."
    )
    yield from run.source.reading if run.source else ()
    yield from run.notices
