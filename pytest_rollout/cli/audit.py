import json
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli import common
from pytest_rollout.cli.common import AsJson, reading
from pytest_rollout.errors import SetupError
from pytest_rollout.gates.verdict import Verdict

MODEL_FOLDERS = (
    ".",
    "pretrained_model",
    "[0-9]*/pretrained_model",
    "checkpoints/*/pretrained_model",
)


def audit(
    subject: Annotated[
        str,
        typer.Argument(
            help="A checkpoint folder, a training run, org/name@revision or demo:NAME; or a result "
            "file, or a folder of them"
        ),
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
    results: Annotated[
        bool, typer.Option("--results", help="Of a training run, audit the evaluations")
    ] = False,
    column: common.Columns = None,
    success_value: common.SuccessValues = None,
    sheet: common.Sheet = None,
    method: common.Method = None,
    num_obj_complete: common.Objects = None,
    as_json: AsJson = False,
) -> None:
    """List what is wrong with a checkpoint or with results. It starts no simulator."""
    from pytest_rollout.report.audit import audit_lines, audit_results

    path = Path(subject).expanduser()
    if results or _holds_only_results(path):
        options = reading(column, success_value, sheet, None, method, num_obj_complete)
        found, lines = audit_results(path, options)
    else:
        from pytest_rollout.engine.preflight import preflight

        sys.path.append("")  # So that module:factory can name a file in this folder.
        with redirect_stdout(sys.stderr):  # Some policies print while they load.
            found = preflight(subject, dataset, fps, None if scene == "none" else scene, baseline)
        if any(path.glob("eval*/eval_info.json")) or any(path.glob("checkpoints/*/eval_info.json")):
            found.notices.append("It also holds evaluations. Give --results to audit those.")
        lines = list(audit_lines(found))
    text = json.dumps(found._asdict(), indent=1) if as_json else "\n".join(lines)
    typer.echo(text.replace("--rollout-", "--"))  # The remedies name pytest's options.
    raise typer.Exit(Verdict.INVALID.exit_code if found.errors else 0)


def _holds_only_results(path: Path) -> bool:
    from pytest_rollout.readers.tree import TABLES, result_files

    if not path.is_dir():
        is_named_so = path.suffix in (".json", *TABLES)
        return (
            (path.is_file() or is_named_so)
            and path.name != "config.json"
            and path.suffix != ".safetensors"
        )
    has_model = any(any(path.glob(f"{folder}/*.safetensors")) for folder in MODEL_FOLDERS)
    with suppress(SetupError):
        return not has_model and (path.name == "transitions" or bool(result_files(path)))
    return True
