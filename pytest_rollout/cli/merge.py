import json
from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli.common import AsJson, Ledger, exit_if_invalid


def merge(
    folders: Annotated[list[Path], typer.Argument(help="The folder of each shard")],
    out: Annotated[
        Path | None, typer.Option(help="Default: a new folder under rollout-results/")
    ] = None,
    junitxml: Annotated[Path | None, typer.Option(help="Also write the XML here")] = None,
    ledger: Ledger = None,
    as_json: AsJson = False,
) -> None:
    """Join the shards of a run, and give its verdict."""
    from pytest_rollout.records.folder import RunFolder
    from pytest_rollout.records.store import RUN_FILE
    from pytest_rollout.report.machine import decision_json
    from pytest_rollout.report.merged import publish_merge

    with exit_if_invalid(as_json):
        if junitxml:
            junitxml.unlink(missing_ok=True)
        shards = [folder.resolve() for folder in folders]  # Before `latest` moves.
        folder = RunFolder.unused(out) if out else RunFolder.new(Path("rollout-results"))
        outcome = publish_merge(shards, folder, junitxml)
        if ledger:
            from pytest_rollout.release.ledger_entries import append_verdict

            stored, code = [folder.path / RUN_FILE], outcome.exit_code
            receipt = append_verdict(ledger, outcome.run, outcome.decision, stored, code)
            outcome.conclusion.append(receipt)
    text = "\n".join(outcome.results + outcome.conclusion)
    typer.echo(json.dumps(decision_json(outcome.decision), indent=1) if as_json else text)
    raise typer.Exit(outcome.exit_code)
