import json
import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from pytest_rollout.cli.common import AsJson
from pytest_rollout.gates.verdict import Verdict


def audit(
    checkpoint: Annotated[
        str,
        typer.Argument(help="A checkpoint folder, a training run, org/name@revision or demo:NAME"),
    ],
    dataset: Annotated[
        str | None,
        typer.Option(help="The training dataset (default: the one the checkpoint names)"),
    ] = None,
    fps: Annotated[
        float | None, typer.Option(min=0.001, help="The policy's rate, with no dataset")
    ] = None,
    scene: Annotated[
        str, typer.Option(help="module:factory of the scene that it must fit, or 'none'")
    ] = "pytest_rollout:PickPlace",
    baseline: Annotated[str | None, typer.Option(help="A baseline to tell it apart from")] = None,
    as_json: AsJson = False,
) -> None:
    """List all that is wrong with a checkpoint, without starting a simulator."""
    from pytest_rollout.engine.preflight import preflight
    from pytest_rollout.report.audit import audit_lines

    sys.path.append("")  # So that module:factory can name a file in this folder.
    with redirect_stdout(sys.stderr):  # Some policies print while they load.
        found = preflight(checkpoint, dataset, fps, None if scene == "none" else scene, baseline)
    text = json.dumps(found._asdict(), indent=1) if as_json else "\n".join(audit_lines(found))
    typer.echo(text.replace("--rollout-", "--"))  # The remedies name pytest's options.
    raise typer.Exit(Verdict.INVALID.exit_code if found.errors else 0)
