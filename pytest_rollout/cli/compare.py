import json
from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli import common
from pytest_rollout.cli.common import AsJson, exit_if_invalid, reading
from pytest_rollout.cli.stream import follow_stream


def compare(
    paths: Annotated[
        list[Path],
        typer.Argument(
            help="BASELINE CANDIDATE, each a result file or its folder; one file that has both; "
            "or - for outcomes on standard input",
        ),
    ],
    baseline: common.Baseline = None,
    candidate: common.Candidate = None,
    margin: common.Margin = None,
    alpha: common.Alpha = None,
    min_effect: common.MinEffect = None,
    min_rate: common.MinRate = None,
    looks: common.Looks = None,
    best_of: common.BestOf = None,
    history: Annotated[
        Path | None, typer.Option(help="A folder with the runs that it was picked from")
    ] = None,
    calibration: common.Calibration = None,
    max_episodes: Annotated[
        int | None, typer.Option(min=1, help="The most that each arm can have (a stream: 500)")
    ] = None,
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
    """Give the verdict on a candidate, from stored results."""
    from pytest_rollout import api
    from pytest_rollout.readers import read_arms
    from pytest_rollout.records.protocol import Plan

    if len(paths) > 2:
        raise typer.BadParameter("Give the baseline's results, and then the candidate's.")
    pairing = common.pairing(pair_by_position, unpaired)
    plan = common.given(margin=margin, alpha=alpha, min_effect=min_effect, min_rate=min_rate)
    plan |= common.given(looks=looks, best_of=best_of, calibration=calibration)
    with exit_if_invalid(as_json):
        if paths == [Path("-")]:
            if min_rate or history or unpaired:
                raise typer.BadParameter("A stream takes no --min-rate, --history or --unpaired.")
            follow_stream(Plan.checked(plan), max_episodes or 500, ledger, as_json)
        options = reading(column, success_value, sheet, allow, method, num_obj_complete)
        old, new = read_arms(paths, baseline, candidate, options)
        if unpaired and not old:
            raise typer.BadParameter("Give the baseline's results, and then the candidate's.")
        found = api.compare(
            old, new, pairing=pairing, max_episodes=max_episodes, history=history, **plan
        )
        recorded = common.record(
            ledger, found.run, found.decision, [*(old or {}).values(), *new.values()]
        )
    typer.echo(
        json.dumps(found.figures, indent=1) if as_json else "\n".join([str(found), *recorded])
    )
    if found.verdict is None:
        raise typer.BadParameter(
            "That is one version with no floor. Give a baseline first, or --min-rate, or name the "
            "column of versions with --column version=HEADER."
        )
    run = found.run
    strict = (task for task in run.protocol.tasks if task.must_always_pass)
    if missed := [task.label for task in strict if not run.of(task, "candidate")["success"].all()]:
        typer.echo(f"Every seed must succeed in {', '.join(missed)}, and one did not.", err=True)
    raise typer.Exit(found.verdict.exit_code or int(bool(missed)))
