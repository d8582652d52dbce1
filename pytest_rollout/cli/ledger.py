import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pytest_rollout.cli import common
from pytest_rollout.cli.common import AsJson, exit_if_invalid, reading
from pytest_rollout.errors import SetupError
from pytest_rollout.gates.verdict import Verdict

ledger = typer.Typer(help="Keep verdicts in a file that shows any tampering.")
LedgerFile = Annotated[Path, typer.Option("--ledger", help="The ledger, made if it is new")]


@ledger.command()
def verify(
    file: Annotated[Path, typer.Argument(help="The ledger")],
    head: Annotated[
        str | None, typer.Option(help="A hash that an earlier command printed. Shows a cut-off end")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check that no line was altered, removed or reordered.

    It names the first such line. Or it prints the head, which is the last line's hash.
    """
    from pytest_rollout.release.ledger import BrokenLedger, Ledger
    from pytest_rollout.report.ledger import verified_lines

    if head is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", head):
        raise typer.BadParameter("Give --head all 64 digits of a hash.")
    try:
        checked = Ledger(file).verify(head and head.lower())
    except SetupError as error:
        line = error.line if isinstance(error, BrokenLedger) else None
        found = {"intact": False, "line": line, "verdict": Verdict.INVALID, "reasons": [str(error)]}
        typer.echo(json.dumps(found) if as_json else f"{Verdict.INVALID}: {error}")
        raise typer.Exit(Verdict.INVALID.exit_code) from error
    figures = {"intact": True, "lines": checked.head.line, **checked._asdict()}
    figures["head"] = checked.head.hash
    typer.echo(json.dumps(figures) if as_json else "\n".join(verified_lines(file, checked)))


@ledger.command()
def capture(
    trees: Annotated[list[Path], typer.Argument(help="Training outputs, or any results")],
    file: LedgerFile,
    column: common.Columns = None,
    success_value: common.SuccessValues = None,
    sheet: common.Sheet = None,
    as_json: AsJson = False,
) -> None:
    """Add every evaluation that the ledger does not have yet."""
    from pytest_rollout.release import capture
    from pytest_rollout.release.evaluations import by_name, find
    from pytest_rollout.release.ledger import Ledger
    from pytest_rollout.release.ledger_entries import receipt
    from pytest_rollout.report.document import as_text
    from pytest_rollout.report.ledger import captured_section

    errors: list[str] = []
    with exit_if_invalid(as_json):
        runs = by_name(find(trees, reading(column, success_value, sheet), errors))
        if not runs:
            raise SetupError(*errors)
        captured = capture.capture(Ledger(file), runs)
    added = [entry["name"] for entry in captured.added]
    found = {"added": added, "known": captured.known, "errors": errors, "head": captured.head.hash}
    text = f"{as_text([captured_section(captured, errors)])}\n{receipt(file, captured.head)}"
    typer.echo(json.dumps(found, indent=1) if as_json else text)
    raise typer.Exit(Verdict.INVALID.exit_code if errors else 0)


@ledger.command()
def shadow(
    file: LedgerFile,
    paths: Annotated[
        list[Path] | None, typer.Argument(help="BASELINE CANDIDATE, or one file that has both")
    ] = None,
    decided: Annotated[
        Literal["ship", "hold"] | None, typer.Option(help="What the team did with the candidate")
    ] = None,
    report: Annotated[bool, typer.Option("--report", help="Tabulate the disagreements")] = False,
    baseline: common.Baseline = None,
    candidate: common.Candidate = None,
    margin: common.Margin = None,
    alpha: common.Alpha = None,
    min_effect: common.MinEffect = None,
    min_rate: common.MinRate = None,
    looks: common.Looks = None,
    best_of: common.BestOf = None,
    calibration: common.Calibration = None,
    pair_by_position: common.ByPosition = False,
    unpaired: common.Unpaired = False,
    column: common.Columns = None,
    success_value: common.SuccessValues = None,
    sheet: common.Sheet = None,
    allow: common.Allow = None,
    as_json: AsJson = False,
) -> None:
    """Record the gate's verdict beside the team's decision. No verdict makes it fail."""
    from pytest_rollout import api
    from pytest_rollout.readers import read_arms
    from pytest_rollout.release.ledger import Ledger
    from pytest_rollout.release.ledger_entries import receipt, verdict_fields
    from pytest_rollout.release.shadow import shadow_entry

    if report and not paths and not decided:
        return _report(file, as_json)
    if report or not paths or len(paths) > 2:
        raise typer.BadParameter("Give the baseline's and the candidate's results, or --report.")
    pairing = common.pairing(pair_by_position, unpaired)
    plan = common.given(margin=margin, alpha=alpha, looks=looks, best_of=best_of)
    plan |= common.given(min_effect=min_effect, min_rate=min_rate, calibration=calibration)
    inputs: list[Path] = []
    try:
        options = reading(column, success_value, sheet, allow)
        old, new = read_arms(paths, baseline, candidate, options)
        inputs += (file for run in (*(old or {}).values(), *new.values()) for file in run.files)
        found = api.compare(old, new, pairing=pairing, **plan)
        if found.verdict is None:
            raise SetupError("That is one version with no floor. Give a baseline or --min-rate.")
        judged: dict[str, Any] = verdict_fields(found.run, found.decision)
    except SetupError as error:
        judged = {"verdict": Verdict.INVALID, "reasons": [str(error)], "settings": plan}
    names = baseline or str(paths[0]), candidate or str(paths[-1])
    with exit_if_invalid(as_json):
        head = Ledger(file).append([entry := shadow_entry(*names, decided, judged, inputs)])
    team = f"The team decided to {decided}." if decided else "Add --decided once the team has."
    lines = [f"The gate would say {judged['verdict']}: {judged['reasons'][0]}", team]
    figures = {key: entry[key] for key in ("verdict", "reasons", "decided", "agreement")}
    text = "\n".join([*lines, receipt(file, head)])
    typer.echo(json.dumps(figures | {"head": head.hash}, indent=1) if as_json else text)
    return None


def _report(file: Path, as_json: bool) -> None:
    from pytest_rollout.release.ledger import Ledger
    from pytest_rollout.release.shadow import ShadowRecord
    from pytest_rollout.report.document import as_text
    from pytest_rollout.report.ledger import shadow_sections

    with exit_if_invalid(as_json):
        record = ShadowRecord.of(Ledger(file))
    found = {"counts": record.counts, "decisions": record.decisions}
    typer.echo(json.dumps(found, indent=1) if as_json else as_text(shadow_sections(record)))
