"""What the subcommands share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from pytest_rollout.errors import SetupError
from pytest_rollout.gates.verdict import Verdict

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON")]


@contextmanager
def exit_if_invalid(as_json: bool = False) -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        found = {"verdict": Verdict.INVALID, "reasons": [str(error)]}
        typer.echo(json.dumps(found) if as_json else f"{Verdict.INVALID}: {error}")
        raise typer.Exit(Verdict.INVALID.exit_code) from error
