import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from pytest_rollout.cli.common import AsJson, exit_if_invalid


def label(
    run_path: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder")],
    seed: Annotated[int, typer.Option(help="The episode's seed")],
    text: Annotated[
        str | None, typer.Argument(metavar="LABEL", help="What you saw, such as 'dropped'")
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="Its name, or part of it (default: the one that missed)")
    ] = None,
    arm: Annotated[Literal["candidate", "baseline"], typer.Option()] = "candidate",
    note: Annotated[str, typer.Option(help="What the clip shows")] = "",
    by: Annotated[str, typer.Option(help="Who says so")] = "",
    remove: Annotated[bool, typer.Option("--remove", help="Take its label away")] = False,
    as_json: AsJson = False,
) -> None:
    """Give an episode your own label and note. The report shows them beside the derived ones."""
    from pytest_rollout.gates.decision import decide
    from pytest_rollout.records.labels import Label, add_label, find_episode
    from pytest_rollout.records.paths import run_folder, short
    from pytest_rollout.records.store import read_run
    from pytest_rollout.report.page import HTML_FILE, write_report
    from pytest_rollout.report.page.cards import derived, result

    if remove == (text is not None):
        raise typer.BadParameter("Give either a LABEL or --remove.")
    with exit_if_invalid(as_json):
        folder = run_folder(run_path)
        run = read_run(folder)
        found, row = find_episode(run, task, arm, seed)
        add_label(folder, added := Label.on(row, text and text.strip(), note, by))
    said = write_report(run, decide(run), folder)
    if as_json:
        by_rule = {name: row[name] for name in ("success", "stage", "category")}
        typer.echo(json.dumps(added.model_dump(mode="json") | by_rule | {"notices": said}))
        return
    typer.echo(f"{found.label}, seed {seed}, {arm}: {derived(row) or result(row)}")
    typer.echo("Its label is removed." if remove else f"Label: {added.label}")
    typer.echo("\n".join(said) or f"Report: {short(folder / HTML_FILE)}")
