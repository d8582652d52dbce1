import json
from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli import common
from pytest_rollout.cli.common import AsJson, exit_if_invalid, reading
from pytest_rollout.gates.verdict import Verdict


def summary(
    paths: Annotated[list[Path], typer.Argument(help="Result files, or folders that hold them")],
    column: common.Columns = None,
    success_value: common.SuccessValues = None,
    sheet: common.Sheet = None,
    method: common.Method = None,
    num_obj_complete: common.Objects = None,
    as_json: AsJson = False,
) -> None:
    """Count successes, overall and for each task. Intervals are Wilson's, at 95%."""
    from pytest_rollout.readers import read
    from pytest_rollout.report.summary import summaries, summary_lines

    with exit_if_invalid(as_json):
        options = reading(column, success_value, sheet, None, method, num_obj_complete)
        found = [each for path in paths for each in summaries(read(path, options))]
    typer.echo(
        json.dumps({"runs": found}, default=vars) if as_json else "\n".join(summary_lines(found))
    )
    raise typer.Exit(Verdict.INVALID.exit_code if any(each.problems for each in found) else 0)
