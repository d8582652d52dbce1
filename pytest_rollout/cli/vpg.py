import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from pytest_rollout.cli.common import AsJson, exit_if_invalid
from pytest_rollout.errors import SetupError

vpg = typer.Typer(help="Measure and plot Visual Pushing and Grasping sessions.")
Method = Literal["reactive", "reinforcement"]


@vpg.command()
def report(
    session: Annotated[
        Path,
        typer.Option("--session_directory", "--session-directory", help="It holds transitions/"),
    ],
    method: Annotated[Method, typer.Option(help="How it was trained")],
    objects: Annotated[
        int,
        typer.Option(
            "--num_obj_complete", "--num-obj-complete", min=1, help="Grasps that complete a trial"
        ),
    ],
    form: Annotated[Literal["text", "json"], typer.Option("--format")] = "text",
    output: Annotated[Path | None, typer.Option(help="Also save the report here")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure a test session. Gives completion, grasp success, action efficiency and more."""
    from pytest_rollout.readers.vpg import Trials
    from pytest_rollout.report.vpg import vpg_json, vpg_lines

    as_json |= form == "json"
    with exit_if_invalid(as_json):
        found = vpg_json(Trials.read(session, method, objects))
        text = json.dumps(found, indent=1) if as_json else "\n".join(vpg_lines(found))
        if output:
            _save(text, output, session)
    typer.echo(text)
    for warning in found["warnings"] if as_json else ():
        typer.echo(f"Warning: {warning}", err=True)


@vpg.command()
def plot(
    sessions: Annotated[list[Path], typer.Argument(help="Folders that hold transitions/")],
    output: Annotated[Path, typer.Option(help="A PNG, PDF or SVG")] = Path("vpg-training.png"),
    method: Annotated[
        Method | None, typer.Option(help="Default: from the file names in models/")
    ] = None,
    interval_size: Annotated[
        int, typer.Option(min=1, max=10**9, help="Attempts in each rate")
    ] = 200,
    max_plot_iteration: Annotated[int, typer.Option(min=1, max=10**9, help="Steps to show")] = 2500,
) -> None:
    """Draw grasp success over training, with no display."""
    from pytest_rollout.readers.vpg import Session
    from pytest_rollout.report.vpg import plot_curves

    with exit_if_invalid():
        found = [Session.read(folder, method) for folder in sessions]
        plot_curves(found, interval_size, max_plot_iteration, output)
    for misfit in filter(None, (session.misfit for session in found)):
        typer.echo(f"Warning: {misfit}", err=True)
    typer.echo(f"Wrote {output}")


def _save(text: str, output: Path, session: Path) -> None:
    if output.exists() and output.resolve().parent == (session / "transitions").resolve():
        raise SetupError(f"{output} is one of the session's logs. Give another --output.")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise SetupError(f"Cannot write {output}: {error.strerror}. Give another.") from error
