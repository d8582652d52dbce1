import json
from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli.common import AsJson, exit_if_invalid
from pytest_rollout.cli.stream import follow_stream

Fraction = float | None


def compare(
    runs: Annotated[
        list[Path],
        typer.Argument(
            help="BASELINE CANDIDATE, each a run.json or its folder; one run that has both arms; "
            "or - for outcomes on standard input",
        ),
    ],
    margin: Annotated[Fraction, typer.Option(help="How much worse may ship, as 0.1")] = None,
    alpha: Annotated[Fraction, typer.Option(help="The chance of a false SHIP")] = None,
    min_effect: Annotated[Fraction, typer.Option(help="The least observed difference")] = None,
    min_rate: Annotated[Fraction, typer.Option(help="A floor on all tasks together")] = None,
    looks: Annotated[int | None, typer.Option(help="1 if no seeds will be added")] = None,
    best_of: Annotated[int | None, typer.Option(help="It was the best of so many")] = None,
    history: Annotated[
        Path | None, typer.Option(help="A folder with the runs that it was picked from")
    ] = None,
    calibration: Annotated[
        str | None, typer.Option(help="Judge the training recipe, with this retraining noise")
    ] = None,
    unpaired: Annotated[bool, typer.Option("--unpaired", help="Do not pair the seeds")] = False,
    max_episodes: Annotated[
        int | None, typer.Option(min=1, help="The most that each arm can have (a stream: 500)")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Give the verdict that pytest would give. The plan is the candidate's, unless set here."""
    from pytest_rollout.gates.decision import decide, settle
    from pytest_rollout.gates.files import join_runs, replanned, within_budget
    from pytest_rollout.records.protocol import Plan
    from pytest_rollout.records.store import read_run
    from pytest_rollout.report import terminal
    from pytest_rollout.report.machine import comparison_json

    if len(runs) > 2 or (unpaired and len(runs) < 2):
        raise typer.BadParameter("Give the baseline's run, and then the candidate's.")
    given = {
        "margin": margin,
        "alpha": alpha,
        "min_effect": min_effect,
        "min_rate": min_rate,
        "looks": looks,
        "best_of": best_of,
        "calibration": calibration,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    with exit_if_invalid(as_json):
        if runs == [Path("-")]:
            if min_rate or history:
                raise typer.BadParameter("A stream takes neither --min-rate nor --history.")
            follow_stream(Plan.checked(changes), max_episodes or 500, as_json)
        run = read_run(runs[-1])
        if len(runs) == 2:
            run = join_runs(read_run(runs[0]), run, str(runs[0]), unpaired)
        run = settle(replanned(run, changes, history))
    decision = within_budget(decide(run), max_episodes) if max_episodes else decide(run)
    lines = terminal.results(run, decision) + terminal.conclusion(decision)
    typer.echo(
        json.dumps(comparison_json(run, decision), indent=1) if as_json else "\n".join(lines)
    )
    if decision.verdict is None:
        raise typer.BadParameter(
            "That run has no baseline and no floor. Give a baseline's run first."
        )
    strict = (task for task in run.protocol.tasks if task.must_always_pass)
    if missed := [task.label for task in strict if not run.of(task, "candidate")["success"].all()]:
        typer.echo(f"Every seed must succeed in {', '.join(missed)}, and one did not.", err=True)
    raise typer.Exit(decision.verdict.exit_code or int(bool(missed)))
