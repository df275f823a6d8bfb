"""Puts the commands together, and turns errors into messages and exit codes."""

import os
import sys
from importlib.metadata import entry_points

import typer

from worldbridge.cli.check import check
from worldbridge.cli.describe import describe
from worldbridge.cli.eval import evaluate
from worldbridge.cli.play import play
from worldbridge.cli.report import report
from worldbridge.cli.run import run
from worldbridge.cli.serve import serve
from worldbridge.cli.terminal import plain
from worldbridge.cli.train import train
from worldbridge.protocol.errors import BridgeError, InvalidInput
from worldbridge.protocol.version import SOFTWARE

# Plain help and tracebacks: drawing them with rich would double the time to answer.
app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
)
app.command()(train)
app.command()(play)
app.command()(serve)
app.command()(run)
app.command("eval")(evaluate)
app.command()(report)
app.command()(describe)
app.command()(check)


@app.callback(invoke_without_command=True)
def _options(
    context: typer.Context,
    version: bool = typer.Option(False, "--version", help="Print the version."),
) -> None:
    """Run any simulator in its own process, train on it, and score the run."""
    if version:
        print(SOFTWARE)
        raise typer.Exit
    # Simulators run in other processes, and their advice must name a setting as it is typed here.
    has_document = context.invoked_subcommand in ("run", "play")
    os.environ["WORLDBRIDGE_SETTING_PREFIX"] = "--set env.kwargs." if has_document else "--set "


def main() -> None:
    for command in entry_points(group="worldbridge.commands"):
        app.add_typer(command.load(), name=command.name)
    try:
        app(prog_name="worldbridge")
    except BridgeError as error:
        print(f"error: {plain(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidInput) else 1)
    except Exception as error:
        from worldbridge.protocol.tracebacks import users_traceback

        print(users_traceback(error), end="", file=sys.stderr)
        sys.exit(1)
