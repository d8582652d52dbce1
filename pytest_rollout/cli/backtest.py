import json
from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli import common
from pytest_rollout.cli.common import AsJson, exit_if_invalid, reading
from pytest_rollout.errors import SetupError


def backtest(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Past results: files, or folders of them")
    ] = None,
    replicates: Annotated[
        list[Path] | None, typer.Option(help="Results that are all retrains of one recipe")
    ] = None,
    out: Annotated[Path, typer.Option(help="A folder for the report and the ledger")] = Path(
        "backtest"
    ),
    calibration: Annotated[
        str | None, typer.Option(help="The retraining noise (default: that of the other retrains)")
    ] = None,
    alpha: common.Alpha = None,
    pair_by_position: common.ByPosition = False,
    column: common.Columns = None,
    success_value: common.SuccessValues = None,
    sheet: common.Sheet = None,
    allow: common.Allow = None,
    as_json: AsJson = False,
) -> None:
    """See what the gate would have said about past evaluations."""
    from dataclasses import asdict

    from pytest_rollout.records.protocol import Plan
    from pytest_rollout.release import backtest
    from pytest_rollout.release.evaluations import by_name, find
    from pytest_rollout.release.ledger import Ledger
    from pytest_rollout.release.ledger_entries import receipt
    from pytest_rollout.release.lineage import Lineage
    from pytest_rollout.release.rerun import Rerun
    from pytest_rollout.report.backtest import backtest_sections
    from pytest_rollout.report.document import Section, as_markdown, as_text, write_new

    if not paths and not replicates:
        raise typer.BadParameter("Give past results, or a folder of retrains as --replicates.")
    out = out.expanduser()
    report, ledger = out / "report.md", out / "ledger.jsonl"
    with exit_if_invalid(as_json):
        if report.exists() or ledger.exists():
            raise SetupError(f"{out} holds an earlier backtest. Give --out another folder.")
        plan = Plan.checked(common.given(alpha=alpha, calibration=calibration))
        errors: list[str] = []
        # Retrains come first, so that they keep their recipe if another path has them too.
        options = reading(column, success_value, sheet, allow)
        found = find([*(replicates or ()), *(paths or ())], options, errors)
        runs = by_name(found)
        if not runs:
            raise SetupError(*errors)
        folders = {id(run): str(path) for path in replicates or () for run in found[path].values()}
        recipes = {name: folders[id(run)] for name, run in runs.items() if id(run) in folders}
        rerun = Rerun(plan.alpha, common.pairing(pair_by_position, False))
        result = backtest.backtest(Lineage.of(runs, recipes), rerun, plan.calibration)
        result.notices.extend(errors)
        head = Ledger(ledger).append(rerun.entries)
        sections = [*backtest_sections(result), Section("Record", [receipt(ledger, head)])]
        write_new({report: as_markdown(sections)})
    figures = asdict(result) | {"report": str(report), "ledger": str(ledger), "head": head.hash}
    typer.echo(
        json.dumps(figures, indent=1) if as_json else f"{as_text(sections)}\nWrote {report}."
    )
