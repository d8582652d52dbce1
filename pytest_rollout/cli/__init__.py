"""The `rollout` command. Each subcommand parses, calls and prints."""

import gc
import os
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

COMMANDS = (
    *("init", "audit", "lock", "merge", "sweep", "save"),
    *("summary", "compare", "release", "report", "replay", "label"),
    *("route", "ledger", "backtest"),
    *("power", "calibrate", "noise", "selftest", "vpg"),
)
"""Each is a function or a Typer group, in a module of its own name."""
STARTS_PYTEST = ("lock", "sweep", "replay")
STYLE: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
}


class Commands(TyperGroup):
    """Builds only the command that is asked for, since small files are mostly start-up time."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            self.commands = dict.fromkeys(COMMANDS, self)  # For Typer's "Did you mean".
            return None
        found = getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)
        parent = typer.Typer(**STYLE)
        if isinstance(found, typer.Typer):
            parent.add_typer(found, name=cmd_name, no_args_is_help=True)
        else:
            is_open = cmd_name in STARTS_PYTEST
            settings = {"allow_extra_args": is_open, "ignore_unknown_options": is_open}
            parent.command(cmd_name, context_settings=settings)(found)
        return typer.main.get_group(parent).commands[cmd_name]


app = typer.Typer(cls=Commands, no_args_is_help=True, **STYLE)


@app.callback()
def rollout() -> None:
    """Set up suites, check checkpoints and judge results. To evaluate a checkpoint, run pytest."""


def main() -> None:
    # Imports make many lasting objects, which the collector would scan again and again.
    gc.set_threshold(500_000)
    if not set(sys.argv[1:2]) & set(STARTS_PYTEST):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Our matrices are too small to share.
    try:
        app()
    finally:
        gc.freeze()
