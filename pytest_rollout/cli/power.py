import json
import math
from typing import Annotated

import typer

from pytest_rollout.cli.common import AsJson, exit_if_invalid


def power(
    effect: Annotated[
        float | None, typer.Option(min=-100, max=100, help="The true difference, in points (pp)")
    ] = None,
    pairs: Annotated[int | None, typer.Option(min=1, help="What can so many pairs detect?")] = None,
    discordance: Annotated[
        float, typer.Option(min=0, max=1, help="The share of seeds that flip")
    ] = 0.3,
    margin: Annotated[float, typer.Option(help="The gate's margin, as a fraction")] = 0.1,
    sigma: Annotated[
        float | None, typer.Option(min=0.001, max=100, help="Retraining noise, in points (pp)")
    ] = None,
    df: Annotated[int, typer.Option(min=1, help="The retrains that measured it, less one")] = 7,
    calibration: Annotated[str | None, typer.Option(help="Take sigma and df from here")] = None,
    set_sigma: Annotated[
        float,
        typer.Option(min=0, help="If each retrain draws its own training set: that noise, in pp"),
    ] = 0,
    retrains: Annotated[
        int | None, typer.Option(min=1, help="What can so many retrains in each arm detect?")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Work out how many episodes or retrains a question takes. Or what a budget can detect."""
    from pytest_rollout.gates.sizing import size_episodes, size_retrains
    from pytest_rollout.records.calibration import Calibration
    from pytest_rollout.records.protocol import Plan

    fraction = None if effect is None else effect / 100
    with exit_if_invalid(as_json):
        if calibration:
            measured = Calibration.open(calibration)
            sigma, df = measured.spread * 100, measured.df
        if sigma and (effect or retrains) and not pairs:
            lines, figures = size_retrains(
                math.hypot(sigma, set_sigma) / 100, df, fraction, retrains
            )
        elif (effect is not None or pairs) and not (calibration or sigma or set_sigma or retrains):
            plan = Plan.checked({"margin": margin})
            lines, figures = size_episodes(plan, discordance, fraction, pairs)
        else:
            raise typer.BadParameter(
                "For episodes, give --effect or --pairs. For retrains, give --sigma or "
                "--calibration, with --effect or --retrains."
            )
    typer.echo(json.dumps(figures, indent=1) if as_json else "\n".join(lines))
