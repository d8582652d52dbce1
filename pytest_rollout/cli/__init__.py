"""The `rollout` command. Each subcommand parses, calls and prints."""

import typer

from pytest_rollout.cli.audit import audit
from pytest_rollout.cli.calibrate import calibrate, noise
from pytest_rollout.cli.compare import compare
from pytest_rollout.cli.init import init
from pytest_rollout.cli.lock import lock
from pytest_rollout.cli.merge import merge
from pytest_rollout.cli.power import power
from pytest_rollout.cli.selftest import selftest

app = typer.Typer(
    help="Set up suites, check checkpoints and judge stored runs. To evaluate one, run pytest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(init)
app.command()(audit)
app.command()(compare)
app.command()(merge)
app.command()(power)
app.command()(calibrate)
app.command()(noise)
app.command()(selftest)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(lock)
