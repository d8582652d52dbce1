import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli.errand import QUIETLY


def lock(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Argument(help="The suite's folder (default: eval_suites, or else here)")
    ] = None,
) -> None:
    """Freeze a suite's protocol in FOLDER/rollout.lock. Further options go to pytest."""
    arguments = context.args
    if folder and str(folder).startswith("-"):
        folder, arguments = None, [str(folder), *arguments]
    folder = folder or Path("eval_suites" if Path("eval_suites").is_dir() else ".")
    pytest = [sys.executable, "-m", "pytest", "--rollout-write-lock"]
    raise typer.Exit(subprocess.call([*pytest, str(folder), *arguments, *QUIETLY]))
