"""What the subcommands share."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pytest_rollout.errors import SetupError
from pytest_rollout.gates.verdict import Verdict

if TYPE_CHECKING:
    from pytest_rollout.gates.decision import Decision
    from pytest_rollout.gates.imported import Pairing
    from pytest_rollout.readers import Reading
    from pytest_rollout.records.run import Run

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON")]
Ledger = Annotated[Path | None, typer.Option("--ledger", help="Append the verdict to this ledger")]

Margin = Annotated[
    float | None,
    typer.Option(help="How much worse than the baseline may ship (default: 0.1, or 10 pp)"),
]
Alpha = Annotated[float | None, typer.Option(help="The chance of a false SHIP (default: 0.05)")]
MinEffect = Annotated[float | None, typer.Option(help="The least observed difference that ships")]
MinRate = Annotated[float | None, typer.Option(help="A floor on all tasks together, as 0.7")]
Looks = Annotated[int | None, typer.Option(help="1 if no seeds will be added (default: 3)")]
BestOf = Annotated[
    int | None, typer.Option(help="How many checkpoints it was picked from, on these seeds")
]
Calibration = Annotated[
    str | None, typer.Option(help="Judge the training recipe, with this retraining noise")
]
Baseline = Annotated[str | None, typer.Option(help="Its name, in a file with several versions")]
Candidate = Baseline
Unpaired = Annotated[bool, typer.Option("--unpaired", help="Do not pair the seeds")]
ByPosition = Annotated[
    bool,
    typer.Option("--pair-by-position", help="With no seeds: both met the same starts, in order"),
]

Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="ROLE=HEADER",
        help="The column of a role: version, task, seed, success, episodes, rate, episode or "
        "block. ROLE=none ignores one.",
    ),
]
SuccessValues = Annotated[
    list[str] | None,
    typer.Option(
        "--success-value", metavar="V", help="The code for a success. Others are failures"
    ),
]
Sheet = Annotated[
    list[str] | None,
    typer.Option(
        "--sheet", metavar="NAME", help="The sheet to read. Of several, each is a version"
    ),
]
Allow = Annotated[
    list[str] | None,
    typer.Option(
        "--allow",
        metavar="DOUBT",
        help="Go on despite truncated, missing, repeats, or what a message names",
    ),
]
Method = Annotated[
    Literal["reactive", "reinforcement"] | None,
    typer.Option("--method", help="For VPG logs (default: from the file names in models/)"),
]
Objects = Annotated[
    int | None,
    typer.Option(
        "--num_obj_complete",
        "--num-obj-complete",
        min=1,
        help="For VPG logs: the grasps that complete a trial",
    ),
]


def reading(
    columns: list[str] | None,
    success_values: list[str] | None,
    sheet: list[str] | None = None,
    allow: list[str] | None = None,
    method: str | None = None,
    objects: int | None = None,
) -> "Reading":
    from pytest_rollout.readers.reading import ROLES, Reading

    headers: dict[str, list[str]] = {}
    for column in columns or ():
        role, _, header = map(str.strip, column.partition("="))
        if role.lower() not in ROLES or not header:
            raise typer.BadParameter(
                f"Write --column as ROLE=HEADER, with a role from: {', '.join(ROLES)}."
            )
        headers.setdefault(role.lower(), []).append(header)
    return Reading(headers, success_values or (), sheet or (), allow or (), method, objects)


def pairing(by_position: bool, unpaired: bool) -> "Pairing":
    if by_position and unpaired:
        raise typer.BadParameter("Give --pair-by-position or --unpaired, not both.")
    return "position" if by_position else "none" if unpaired else "auto"


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def record(
    ledger: Path | None, run: "Run", decision: "Decision", inputs: Iterable["Run"]
) -> list[str]:
    """Append a verdict to the ledger, if there is one. Returns the lines that say so."""
    if not ledger:
        return []
    from pytest_rollout.release.ledger_entries import append_verdict

    return [append_verdict(ledger, run, decision, [f for each in inputs for f in each.files])]


@contextmanager
def exit_if_invalid(as_json: bool = False) -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        found = {"verdict": Verdict.INVALID, "reasons": [str(error)]}
        typer.echo(json.dumps(found) if as_json else f"{Verdict.INVALID}: {error}")
        raise typer.Exit(Verdict.INVALID.exit_code) from error
