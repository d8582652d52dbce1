import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli.common import AsJson, exit_if_invalid
from pytest_rollout.cli.errand import ask_pytest
from pytest_rollout.errors import SetupError


def replay(
    context: typer.Context,
    run: Annotated[Path, typer.Argument(help="A run's folder, or its run.json")],
    seed: Annotated[int, typer.Option(help="The seed to draw, with each arm that ran it")],
    task: Annotated[
        str | None,
        typer.Option(help="Its name, or part of it (default: those that missed the seed, or all)"),
    ] = None,
    height: Annotated[
        int | None, typer.Option(min=72, max=1080, help="Of a panel, in pixels (default: 360)")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Draw an episode from its stored states, without the policy. Further options go to pytest."""
    from pytest_rollout.gates.decision import decide
    from pytest_rollout.records.paths import project_root, run_folder
    from pytest_rollout.records.store import read_run
    from pytest_rollout.records.videos import ReplayRequest, tasks_to_replay, video_line
    from pytest_rollout.report.page import HTML_FILE, write_report

    with exit_if_invalid(as_json):
        record = read_run(folder := run_folder(run))
        tasks = tasks_to_replay(record, seed, task)
        labels, files = [each.label for each in tasks], sorted({each.file for each in tasks})
        root = project_root(folder, files)
        typer.echo(f"rollout: drawing seed {seed} of {', '.join(labels)}", err=True)
        request = partial(ReplayRequest, folder=folder, tasks=labels, seed=seed, height=height)
        answer = ask_pytest("replay", request, [f"--rootdir={root}", *files, *context.args], root)
        lines = [
            f"Video: {video_line(Path(video['path']), video['arms_left_out'])}"
            for video in answer["videos"]
        ]
        if lines and (folder / HTML_FILE).exists():
            lines += write_report(record, decide(record), folder)
        if lines and not as_json:
            typer.echo("\n".join(lines))
        if answer["problems"]:
            raise SetupError(*answer["problems"])
    if as_json:
        typer.echo(json.dumps({"videos": answer["videos"]}))
