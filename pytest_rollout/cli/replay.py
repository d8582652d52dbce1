import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pytest_rollout.cli.common import AsJson, exit_if_invalid
from pytest_rollout.errors import SetupError

if TYPE_CHECKING:
    from pytest_rollout.records.protocol import Task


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
    from pytest_rollout.records.store import read_run
    from pytest_rollout.records.videos import tasks_to_replay
    from pytest_rollout.report.page import HTML_FILE, write_report
    from pytest_rollout.report.page.subject import short

    with exit_if_invalid(as_json):
        folder = run.expanduser().resolve()
        record = read_run(folder)
        folder = folder if folder.is_dir() else folder.parent
        tasks = tasks_to_replay(record, seed, task)
        answer = _ask_pytest(tasks, context.args, folder=folder, seed=seed, height=height)
        lines = [
            f"Video: {short(Path(video['path']))}"
            + "".join(f" (the {arm} has no states)" for arm in video["arms_left_out"])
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


def _ask_pytest(tasks: list["Task"], arguments: list[str], folder: Path, **wishes: Any) -> Any:
    from pytest_rollout.records.videos import ReplayRequest

    files = list(dict.fromkeys(task.file for task in tasks))
    places = (Path.cwd(), *Path.cwd().parents, *folder.parents)
    root = next((p for p in places if all((p / file).is_file() for file in files)), None)
    if root is None:
        raise SetupError(
            f"The scene is in {files[0]}, which is not here. Run this from the suite's project."
        )
    with TemporaryDirectory() as scratch:
        answer, labels = Path(scratch, "answer.json"), [task.label for task in tasks]
        request = ReplayRequest(folder=folder, tasks=labels, answer=answer, **wishes)
        command = [
            *(sys.executable, "-m", "pytest", "-p", "pytest_rollout.plugin.replay"),
            *(f"--rollout-replay={request.model_dump_json()}", f"--rootdir={root}"),
            *files,
            *arguments,
            # An XML path in the configuration is the last run's, and must stay as it is.
            *("-n0", "-qq", "--junitxml=", "--disable-warnings"),
        ]
        typer.echo(f"rollout: drawing seed {request.seed} of {', '.join(labels)}", err=True)
        code = subprocess.call(command, cwd=root, stdout=sys.__stderr__)
        if not answer.exists():
            raise SetupError(f"pytest ended with code {code} before it had drawn. See above.")
        return json.loads(answer.read_bytes())
