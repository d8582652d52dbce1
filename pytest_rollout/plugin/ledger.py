"""`--rollout-ledger`: a run's verdict goes into a ledger, with the hash of its record."""

from pathlib import Path

from pytest_rollout.records.store import RUN_FILE
from pytest_rollout.release.ledger_entries import append_verdict
from pytest_rollout.report.publish import Outcome


def append_to_ledger(ledger: Path, outcome: Outcome, folder: Path | None) -> str:
    """Call it once the run is stored in `folder`. A run that was refused early has none."""
    inputs = [folder / RUN_FILE] if folder else []
    return append_verdict(ledger, outcome.run, outcome.decision, inputs, outcome.exit_code)
