"""The `rollout` command. Each subcommand parses, calls and prints."""

import typer

from pytest_rollout.cli.audit import audit
from pytest_rollout.cli.init import init
from pytest_rollout.cli.lock import lock

app = typer.Typer(
    help="Check checkpoints and set up suites. To evaluate one, run pytest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(init)
app.command()(audit)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(lock)
