import json
from typing import Annotated

import typer

from pytest_rollout.cli.common import AsJson


def selftest(
    runs: Annotated[
        int, typer.Option(min=500, max=100_000, help="Simulations of each case")
    ] = 10_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    as_json: AsJson = False,
) -> None:
    """Measure the installed gates' error rates. Exits 1 if a promise is broken."""
    from pytest_rollout.gates.selftest import promises

    found = []
    for promise in promises(runs, seed):
        found.append(promise._asdict() | {"kept": promise.is_kept})
        if not as_json:
            bound = f"{'at most' if promise.is_ceiling else 'at least'} {promise.limit:.0%}"
            status = "ok" if promise.is_kept else "BROKEN"
            typer.echo(f"{status:<7}{promise.measured:>6.1%}  {bound:<13} {promise.name}")
    if as_json:
        typer.echo(json.dumps(found, indent=1))
    else:
        typer.echo(
            f"Each figure is the worst of its cases, and is good to about {44 / runs**0.5:.1f} pp."
        )
    raise typer.Exit(not all(promise["kept"] for promise in found))
