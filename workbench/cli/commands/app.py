"""`app`: opens the terminal app."""

import gc
import sys
from pathlib import Path

import click

from workbench import log
from workbench.cli.shared.options import common_options
from workbench.errors import WorkbenchError
from workbench.project.folders import user_cache
from workbench.project.options import Options


@click.command("app")
@click.argument("file", required=False, type=click.Path(dir_okay=False, path_type=Path))
@common_options
def command(options: Options, file: Path | None) -> None:
    """Open the app, with FILE in the editor."""
    open_app(options, file)


def open_app(options: Options, file: Path | None) -> None:
    if options.agent is not None:
        raise WorkbenchError("The app is for a person. An agent uses `serve`, or `run --agent`.")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise WorkbenchError(
            "The app needs a terminal. To run a script without one, use `mcp-workbench run FILE`."
        )
    sys.setswitchinterval(0.0005)  # Bounds how long a key press waits for the core's thread.
    gc.disable()  # Collecting during imports only slows start-up. The app enables it again.
    from workbench.tui.app import WorkbenchApp

    log_file = user_cache() / "app.log"  # The app has the terminal, so the log cannot.
    logged = log.configure(log_file)
    app = WorkbenchApp(options, file)
    app.run()
    if logged:
        click.echo(f"The log is in {log_file}.", err=True)
    if app.failure:
        raise app.failure
    if app.return_code:
        raise click.exceptions.Exit(app.return_code)
