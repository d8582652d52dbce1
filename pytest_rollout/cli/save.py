import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli.common import AsJson, exit_if_invalid
from pytest_rollout.errors import SetupError
from pytest_rollout.text import count


def save(
    result: Annotated[Path, typer.Argument(help="A search's or a run's folder, or its JSON file")],
    seed: Annotated[
        list[int] | None, typer.Option(help="Save a run's misses on this seed instead")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Keep failures as regression tests.

    From a search, it saves the failure that was found. From a run, it saves each seed that the
    baseline solved and the candidate missed.
    """
    from pytest_rollout.records import cases
    from pytest_rollout.records.paths import project_root, short
    from pytest_rollout.records.store import read_run

    with exit_if_invalid(as_json):
        search = result / cases.SEARCH_FILE if result.is_dir() else result
        if search.name == cases.SEARCH_FILE and search.exists():
            found = cases.read_cases(search)
        else:
            found = list(cases.misses_of(read_run(result), seed or ()))
        path = project_root(result, {case.file for case in found}) / cases.CASES_FILE
        try:
            new = cases.add_cases(path, found) if found else []
        except OSError as error:
            raise SetupError(f"Cannot write {path}: {error.strerror}.") from error
    shown = str(short(path))
    if as_json:
        saved = [case.model_dump() for case in new]
        typer.echo(json.dumps({"file": shown if found else None, "saved": saved}))
    elif new:
        files = sorted({str(short(path.parent / case.file)) for case in new})
        typer.echo(f"Saved {count(len(new), 'case')} in {shown}. Commit it.")
        typer.echo(f"They now run with their tests: {shlex.join(['pytest', *files])}")
    elif found:
        typer.echo(f"Nothing is new: {shown} already has {count(len(found), 'case')} of it.")
    elif seed:
        typer.echo("Nothing was saved, because the candidate missed none of those seeds.")
    else:
        typer.echo("Nothing was saved, because no seed broke. To save other misses, give --seed.")
        typer.echo("To save a search's failure, give its own folder, such as searches/latest.")
