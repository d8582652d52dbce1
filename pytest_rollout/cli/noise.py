import json
from typing import Annotated

import typer

from pytest_rollout.cli.common import AsJson, exit_if_invalid


def noise(
    names: Annotated[
        list[str] | None, typer.Argument(help="Calibration files, or names of published figures")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show measured retraining noise. It lists published figures, shows one, or compares two."""
    from pytest_rollout.gates.retraining import noise_ratio
    from pytest_rollout.records.calibration import Calibration, published
    from pytest_rollout.report.noise import calibration_lines, published_lines

    if names and len(names) > 2:
        raise typer.BadParameter("Give at most two calibrations.")
    with exit_if_invalid(as_json):
        chosen = [Calibration.open(name) for name in names or published()]
        found: dict[str, object] = {"calibrations": [each.model_dump() for each in chosen]}
        if len(chosen) == 2:
            ratio, (low, high) = noise_ratio(*chosen)
            found |= {"ratio": ratio, "interval": [low, high]}
            lines = [
                f"The retrains of {chosen[0].name} spread {ratio:.2f} times as widely as those of "
                f"{chosen[1].name} (95% interval {low:.2f} to {high:.2f}), floors included."
            ]
        else:
            lines = list(calibration_lines(chosen[0]) if names else published_lines(chosen))
    typer.echo(json.dumps(found, indent=1) if as_json else "\n".join(lines))
