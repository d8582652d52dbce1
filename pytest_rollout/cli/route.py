from pathlib import Path
from typing import Annotated

import typer

from pytest_rollout.cli import common
from pytest_rollout.cli.common import AsJson, exit_if_invalid, reading

route = typer.Typer(help="Give each task to the candidate that is best at it.")
Alpha = Annotated[float, typer.Option(help="The chance of a false switch, for each task")]


@route.command()
def build(
    results: Annotated[
        list[Path], typer.Argument(help="The candidates' results: folders, a table or a matrix")
    ],
    incumbent: Annotated[
        list[str],
        typer.Option(help="What serves today: NAME, TASK=NAME, or a JSON or CSV file of those"),
    ],
    out: Annotated[Path | None, typer.Option(help="The release to write, a .json file")] = None,
    report: Annotated[
        Path | None, typer.Option(help="The Markdown report (default: beside --out)")
    ] = None,
    policy_path: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=POLICY", help="Where a candidate is, if its results do not say"),
    ] = None,
    alpha: Alpha = 0.05,
    pair_by_position: common.ByPosition = False,
    column: common.Columns = None,
    success_value: common.SuccessValues = None,
    sheet: common.Sheet = None,
    allow: common.Allow = None,
    as_json: AsJson = False,
) -> None:
    """Choose each task's candidate, and write a release.

    A task switches only to a candidate that is shown to beat its incumbent. The gain is measured
    on held-out episodes, which had no say in the choice.
    """
    from pytest_rollout.records.protocol import Plan
    from pytest_rollout.release.evaluations import by_name, find
    from pytest_rollout.release.routes import build_release
    from pytest_rollout.report.document import as_markdown, as_text, write_new
    from pytest_rollout.report.route import evaluation_line, inputs_section, release_sections

    out, report = (path and path.expanduser() for path in (out, report))
    if out and (out.suffix != ".json" or out == report):
        raise typer.BadParameter("Give --out a .json file of its own, such as release.json.")
    report = report or (out and out.with_suffix(".md"))
    with exit_if_invalid(as_json):
        runs = by_name(find(results, reading(column, success_value, sheet, allow)))
        release = build_release(
            runs,
            incumbent,
            alpha=Plan.checked({"alpha": alpha}).alpha,
            by_position=pair_by_position,
            sources=dict(_name_and_policy(each, list(runs)) for each in policy_path or ()),
            folder=out.parent if out else Path(),
        )
        sections, record = release_sections(release), release.model_dump_json(indent=1)
        files = {out: f"{record}\n", report: as_markdown([*sections, inputs_section(release)])}
        write_new({path: text for path, text in files.items() if path})
    ending = [f"Wrote {' and '.join(str(path) for path in files if path)}."] if report else []
    ending += [
        evaluation_line(release, out) if out else "To write the release, add --out FILE.json."
    ]
    typer.echo(record if as_json else f"{as_text(sections)}\n\n{' '.join(ending)}")


@route.command()
def plan(
    candidates: Annotated[int, typer.Option(min=2, max=200, help="How many, with the incumbent")],
    tasks: Annotated[int, typer.Option(min=1, max=100_000, help="How many will be routed")],
    episodes: Annotated[
        int, typer.Option(min=1, max=10_000_000, help="Of each candidate on each task")
    ],
    discordance: Annotated[
        float,
        typer.Option(help="The share of seeds on which two candidates disagree; unpaired, 0.5"),
    ] = 0.3,
    alpha: Alpha = 0.05,
    as_json: AsJson = False,
) -> None:
    """Say what a number of episodes can detect, before any runs."""
    from pytest_rollout.records.protocol import Plan
    from pytest_rollout.release.budget import budget
    from pytest_rollout.report.document import as_text
    from pytest_rollout.report.route import budget_section

    if not 0 <= discordance <= 1:
        raise typer.BadParameter("Give --discordance as a fraction, such as 0.3.")
    with exit_if_invalid(as_json):
        alpha = Plan.checked({"alpha": alpha}).alpha
    found = budget(candidates, tasks, episodes, discordance, alpha)
    typer.echo(found.model_dump_json(indent=1) if as_json else as_text([budget_section(found)]))


def _name_and_policy(given: str, names: list[str]) -> tuple[str, str]:
    fitting = [name for name in names if given.startswith(f"{name}=")]
    name = max(fitting, key=len, default=given.partition("=")[0])
    if not (policy := given[len(name) + 1 :]):
        raise typer.BadParameter("Write --policy-path as NAME=POLICY.")
    return name, policy
