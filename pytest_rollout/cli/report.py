import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pytest_rollout.cli import common
from pytest_rollout.cli.common import AsJson, exit_if_invalid, reading
from pytest_rollout.errors import SetupError
from pytest_rollout.gates.verdict import Verdict

if TYPE_CHECKING:
    from pytest_rollout.readers import Reading
    from pytest_rollout.records.run import Run

Named = dict[str, "Run"]


def report(
    context: typer.Context,
    paths: Annotated[
        list[Path],
        typer.Argument(help="A result file or its folder; or BASELINE CANDIDATE, one of each"),
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="The folder to write to (default: the run's, or in rollout-results/)"),
    ] = None,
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
    method: common.Method = None,
    num_obj_complete: common.Objects = None,
    as_json: AsJson = False,
) -> None:
    """Write report.html and report.md from stored results. It is no gate: HOLD also exits 0."""
    from pytest_rollout import api
    from pytest_rollout.records.paths import short
    from pytest_rollout.report import page, terminal
    from pytest_rollout.report.machine import decision_json
    from pytest_rollout.report.page.subject import Subject

    if len(paths) > 2:
        raise typer.BadParameter("Give one result, or the baseline's and then the candidate's.")
    pairing = common.pairing(pair_by_position, unpaired)
    plan = common.given(margin=margin, alpha=alpha, min_effect=min_effect, min_rate=min_rate)
    plan |= common.given(looks=looks, best_of=best_of, calibration=calibration)
    words = [*(str(short(path.expanduser().resolve())) for path in paths), *_options(context)]
    with exit_if_invalid(as_json):
        options = reading(column, success_value, sheet, allow, method, num_obj_complete)
        old, new, versions = _read(paths, baseline, candidate, options)
        if pairing != "auto" and not old:
            raise typer.BadParameter("Only a baseline and a candidate can be paired or unpaired.")
        found, home = api.compare(old, new, pairing=pairing, **plan), _folder(new)
        subject = Subject(found.run, found.decision, {"candidate": home})
        if old:
            folders = {**subject.folders, "baseline": _folder(old)}
            subject = replace(subject, folders={} if found.run.source else folders)
        elif home and not plan:
            subject = Subject.stored(found.run, found.decision, home)
        own = None if old or plan or versions else home
        command = ["rollout", "report", *words, *([f"--out={out}"] if out else [])]
        folder = _destination(out, own, words)
        said = page.publish(replace(subject, versions=versions, command=command), folder)
    files = {"html": folder / page.HTML_FILE, "markdown": folder / page.MARKDOWN_FILE}
    if as_json:
        typer.echo(
            json.dumps(decision_json(found.decision) | files | {"notices": said}, default=str)
        )
    else:
        where = f"Report: {short(files['html'])}, and {page.MARKDOWN_FILE} beside it"
        typer.echo("\n".join([*terminal.conclusion(found.decision), *said, where]))
    raise typer.Exit(found.verdict.exit_code if found.verdict is Verdict.INVALID else 0)


def _read(
    paths: Sequence[Path], baseline: str | None, candidate: str | None, options: "Reading"
) -> tuple[Named | None, Named, Named]:
    """The baseline, the candidate and, where no two of several were named, all the versions."""
    from pytest_rollout.readers import ARMS, choose, read, read_arms

    runs = read(paths[0], options) if len(paths) == 1 and not baseline else {}
    if not runs or (len(runs) == 2 and (candidate or set(map(str.lower, runs)) == set(ARMS))):
        return *read_arms(paths, baseline, candidate, options), {}
    name = choose(runs, candidate, paths[0], "--candidate") if candidate else list(runs)[-1]
    with suppress(SetupError):  # A training output stands for its last evaluation.
        name = choose(runs, candidate, paths[0], "--candidate")
    return None, {name: runs[name]}, runs if len(runs) > 1 else {}


def _folder(named: Named) -> Path | None:
    """Where one of the plugin's runs keeps its clips and labels."""
    from pytest_rollout.records.store import RUN_FILE

    [run] = named.values()
    return run.file.resolve().parent if run.file and run.file.name == RUN_FILE else None


def _destination(out: Path | None, own: Path | None, words: Sequence[str]) -> Path:
    """The same call writes to the same folder, where the user's conclusion is."""
    from pytest_rollout.records.paths import slug
    from pytest_rollout.records.store import RUN_FILE

    if out is None:
        name = slug(Path(words[0]).resolve().stem, ascii(words))
        return own or Path("rollout-results") / f"report-{name}"
    out = out.expanduser()
    if (out / RUN_FILE).exists() and out.resolve() != own:
        raise SetupError(f"{out} holds a run, whose own report belongs there. Give another --out.")
    return out


def _options(context: typer.Context) -> Iterator[str]:
    """Those that were given and that shape the report."""
    for option in context.command.params:
        value = context.params.get(option.name or "")
        if option.name in ("paths", "out", "as_json") or value is None or value is False:
            continue
        for each in value if isinstance(value, list | tuple) else [value]:
            yield option.opts[0] + ("" if each is True else f"={each}")
