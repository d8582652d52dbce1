import json
from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli import common
from pytest_rollout.cli.common import AsJson, exit_if_invalid, reading


def release(
    log: Annotated[Path, typer.Argument(help="A file or a folder with two or more versions")],
    baseline: Annotated[str | None, typer.Option(help="Default: the version before")] = None,
    candidate: Annotated[str | None, typer.Option(help="Default: the newest version")] = None,
    margin: common.Margin = None,
    alpha: common.Alpha = None,
    pair_by_position: common.ByPosition = False,
    unpaired: common.Unpaired = False,
    column: common.Columns = None,
    success_value: common.SuccessValues = None,
    sheet: common.Sheet = None,
    allow: common.Allow = None,
    method: common.Method = None,
    num_obj_complete: common.Objects = None,
    ledger: common.Ledger = None,
    as_json: AsJson = False,
) -> None:
    """Say which skills the newest version broke or dropped."""
    from pytest_rollout.readers import read
    from pytest_rollout.readers.choosing import succession
    from pytest_rollout.release.history import History
    from pytest_rollout.report.history import history_json, history_lines

    pairing = common.pairing(pair_by_position, unpaired)
    with exit_if_invalid(as_json):
        runs = read(log, reading(column, success_value, sheet, allow, method, num_obj_complete))
        names = succession(runs, baseline, candidate, log)
        history = History.of(runs, names, pairing, common.given(margin=margin, alpha=alpha))
        newest = history.newest
        inputs = runs[newest.baseline], runs[newest.candidate]
        recorded = common.record(ledger, newest.run, newest.decision, inputs)
    order = f"Versions, oldest first: {', '.join(names)}. If not, give --baseline and --candidate."
    lines = [*history_lines(history), order, *recorded]
    typer.echo(json.dumps(history_json(history), indent=1) if as_json else "\n".join(lines))
    assert newest.decision.verdict
    raise typer.Exit(newest.decision.verdict.exit_code)
