from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli import common
from pytest_rollout.cli.common import AsJson, exit_if_invalid, reading


def calibrate(
    runs: Annotated[
        list[Path], typer.Argument(help="The results of several retrains of one recipe")
    ],
    out: Annotated[Path, typer.Option(help="The file to write")] = Path("calibration.json"),
    column: common.Columns = None,
    success_value: common.SuccessValues = None,
    sheet: common.Sheet = None,
    allow: common.Allow = None,
    as_json: AsJson = False,
) -> None:
    """Measure how much retrains of one recipe differ."""
    from pytest_rollout.gates import retraining
    from pytest_rollout.release.evaluations import by_name, find
    from pytest_rollout.report.noise import calibration_lines

    with exit_if_invalid(as_json):
        # A shell's * also matches the `latest` link, and a run may be named by its folder or file.
        paths = {
            path.resolve().parent if path.name == "run.json" else path.resolve(): path
            for path in runs
        }
        found = find(list(paths.values()), reading(column, success_value, sheet, allow))
        calibration = retraining.calibrate(out.stem, by_name(found))
        calibration.write(out)
    lines = [*calibration_lines(calibration), f"Wrote {out}. Use it with --rollout-calibration."]
    typer.echo(calibration.model_dump_json(indent=1) if as_json else "\n".join(lines))
