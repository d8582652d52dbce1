from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli.common import AsJson, exit_if_invalid


def calibrate(
    runs: Annotated[list[Path], typer.Argument(help="One run for each retrain of the same recipe")],
    out: Annotated[Path, typer.Option(help="The file to write")] = Path("calibration.json"),
    as_json: AsJson = False,
) -> None:
    """Measure how much retrains of one recipe differ."""
    from pytest_rollout.gates import retraining
    from pytest_rollout.records.store import read_runs
    from pytest_rollout.report.noise import calibration_lines

    with exit_if_invalid(as_json):
        calibration = retraining.calibrate(out.stem, read_runs(runs))
        calibration.write(out)
    lines = [*calibration_lines(calibration), f"Wrote {out}. Use it with --rollout-calibration."]
    typer.echo(calibration.model_dump_json(indent=1) if as_json else "\n".join(lines))
