"""`rollout compare -`: outcomes on standard input, and the state after each."""

import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from pytest_rollout.cli.common import record
from pytest_rollout.errors import SetupError

if TYPE_CHECKING:
    from pytest_rollout.records.protocol import Plan


def follow_stream(plan: "Plan", total: int, ledger: Path | None, as_json: bool) -> NoReturn:
    from pytest_rollout.gates.retraining import misfit_message, unfitness
    from pytest_rollout.gates.stream import watch_pairs, watch_retrains
    from pytest_rollout.records.protocol import Protocol
    from pytest_rollout.records.run import NO_EPISODES, Run
    from pytest_rollout.report.machine import decision_json
    from pytest_rollout.report.terminal import conclusion

    if plan.calibration is None:
        plan = plan.model_copy(update={"stop_early": True})
        decisions = watch_pairs(_pairs(), plan, total)
    elif misfits := list(unfitness(plan.calibration)):
        raise SetupError(misfit_message(plan.calibration, misfits))
    else:
        decisions = watch_retrains(_retrains(), plan, plan.calibration)
    decision = None
    for decision in decisions:
        typer.echo(
            json.dumps(decision_json(decision)) if as_json else " ".join(conclusion(decision))
        )
    if decision is None or decision.verdict is None:
        raise SetupError("Standard input held no outcomes. Give one pair on each line.")
    run = Run(Protocol(plan=plan), NO_EPISODES, notices=["The outcomes came on standard input."])
    for line in record(ledger, run, decision, []):
        typer.echo(line, err=as_json)
    raise typer.Exit(decision.verdict.exit_code)


def _pairs() -> Iterator[tuple[bool, bool]]:
    example = '{"baseline": 1, "candidate": 0}'
    for where, (old, new) in _lines(("baseline", "candidate"), example):
        if not {old, new} <= {0, 1}:
            raise SetupError(
                f"{where} has an outcome that is neither 0 nor 1. Write it as {example}."
            )
        yield bool(old), bool(new)


def _retrains() -> Iterator[tuple[float, float]]:
    example = '{"difference": 0.04, "standard_error": 0.02}'
    for where, (difference, error) in _lines(("difference", "standard_error"), example):
        if not (abs(difference) <= 1 and 0 < error <= 1):
            raise SetupError(f"{where} needs fractions, and an error above 0, as in {example}.")
        yield difference, error


def _lines(keys: tuple[str, str], example: str) -> Iterator[tuple[str, list[Any]]]:
    """Each line is a JSON object, or just its two values."""
    for number, line in enumerate(sys.stdin, 1):
        if not (text := line.strip()):
            continue
        where = f"Line {number} ({text[:40]!r})"
        try:
            if text.startswith("{"):
                values = [json.loads(text)[key] for key in keys]
            else:
                values = [json.loads(part.lower()) for part in text.replace(",", " ").split()]
            if len(values) != 2 or not all(map(math.isfinite, values)):
                raise ValueError
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise SetupError(f"{where} is not two numbers. Write it as {example}.") from error
        yield where, values
