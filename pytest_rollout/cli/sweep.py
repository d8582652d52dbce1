import json
import re
import shlex
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli.common import AsJson, exit_if_invalid
from pytest_rollout.cli.errand import ask_pytest
from pytest_rollout.gates.verdict import Verdict


def sweep(
    context: typer.Context,
    training_run: Annotated[Path, typer.Argument(help="The folder that holds checkpoints/")],
    suite: Annotated[
        str | None, typer.Argument(help="The tests to run (default: eval_suites, or else here)")
    ] = None,
    steps: Annotated[
        list[str] | None, typer.Option(help="Only these, as in 10000,20000 (default: all)")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "--rollout-out", help="Default: new, in rollout-results/sweeps/"),
    ] = None,
    drop_early: Annotated[
        bool, typer.Option("--drop-early", help="Stop a checkpoint once it is clearly worse")
    ] = False,
    confirm: Annotated[bool, typer.Option(help="Run the best two again on fresh seeds")] = True,
    as_json: AsJson = False,
) -> None:
    """Run a suite on each checkpoint of a training run. Further options go to pytest."""
    from pytest_rollout.policies.training_run import checkpoints_of
    from pytest_rollout.records.sweep import Request

    arguments = [*([suite] if suite else []), *context.args]
    # In "--steps 100 200", the second arrives as an argument.
    further = list(takewhile(str.isdecimal, arguments)) if steps else []
    arguments = arguments[len(further) :]
    if not arguments or arguments[0].startswith("-"):
        arguments.insert(0, "eval_suites" if Path("eval_suites").is_dir() else ".")
    with exit_if_invalid(as_json):
        checkpoints = checkpoints_of(training_run.expanduser(), _numbers((steps or []) + further))
        request = partial(
            Request,
            training_run=str(training_run),
            checkpoints=checkpoints,
            out=out and out.expanduser(),
            drop_early=drop_early,
            confirm=confirm,
        )
        answer = ask_pytest("sweep", request, arguments)
    summary, lines = answer["summary"], answer["text"]
    if winner := summary["winner"]:
        # The suite's own seeds picked it, so a gate on them has to allow for that.
        options = [f"--rollout-policy={winner['path']}", f"--rollout-best-of={len(checkpoints)}"]
        lines.append(f"To gate it: {shlex.join(['pytest', *arguments, *options])}")
    if summary["folder"]:
        lines.append(f"Record: {summary['folder']}")
    typer.echo(json.dumps(summary) if as_json else "\n".join(lines))
    raise typer.Exit(Verdict.INVALID.exit_code if summary["problems"] else 0)


def _numbers(steps: list[str]) -> list[int]:
    words = [word for text in steps for word in re.split(r"[,\s]+", text.strip(", "))]
    if not all(re.fullmatch(r"\d{1,18}", word) for word in words):
        raise typer.BadParameter("give whole numbers, as in 10000,20000", param_hint="--steps")
    return [int(word) for word in words]
