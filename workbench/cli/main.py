"""The `mcp-workbench` command: finds the subcommand, and turns errors into exit statuses."""

import codecs
import contextlib
import gc
import io
import os
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from workbench import system
from workbench.cli.shared.console import notice, write
from workbench.cli.shared.options import common_options
from workbench.errors import WorkbenchError
from workbench.project.options import Options
from workbench.version import __version__

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# A command's module is imported only when it runs, which keeps start-up short.
SECTIONS = {
    "Tools": {
        "servers": "List, add, inspect, restart and lint servers.",
        "tools": "List all tools, or the best 10 for QUERY.",
        "call": "Call one tool, and print its result.",
        "prompts": "List the servers' prompts, or render one.",
        "resources": "List the servers' resources and templates, or read one.",
        "stubs": "Write a typed, documented Python file for each tool.",
    },
    "Scripts": {
        "app": "Open the app, with FILE in the editor.",
        "run": "Run a script in the sandbox.",
        "check": "Check a script without running it.",
        "repl": "Open a Python prompt inside the sandbox.",
        "debug": "Debug a script with pdb's commands, and step back.",
        "runs": "List, show, replay, approve, patch and cancel runs.",
        "skills": "Make, add, test and curate skills.",
    },
    "Agents": {
        "install": "Register the gateway with an agent.",
        "uninstall": "Remove the gateway from an agent's config.",
        "serve": "Run the MCP gateway for agents, on stdio or HTTP.",
        "sessions": "List agents' connections, and show what each asked and got.",
        "reveal": "Print a masked text with its real values.",
        "audit": "Show where tokens go, from the journal or agents' logs.",
        "tokens": "Count the tokens in a text file.",
    },
    "Maintenance": {
        "trust": "Trust the project's server configs and settings.",
        "packages": "Add, list and remove packages for scripts.",
        "workspace": "Manage the files that scripts see at /workspace.",
        "doctor": "Check the installation, and say how to fix each problem.",
        "completion": "Print the script that makes Tab complete in a shell.",
    },
}
COMMANDS = {name: text for section in SECTIONS.values() for name, text in section.items()}
# Where a command is defined, if it is not the object `command` in the module of its name.
_LOCATIONS = {
    "servers": "servers.browse:command",
    "prompts": "servers.content:prompts",
    "resources": "servers.content:resources",
    "skills": "skills.browse:command",
    "check": "run:check",
    "stubs": "tools:stubs",
    "uninstall": "install:uninstall",
}


class LazyGroup(click.Group):
    """The top command. It imports only the subcommand that runs, and opens a file in the app."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] == ["help"]:
            args = args[1:] if ctx.resilient_parsing else [*args[1:], "--help"]
        with _ignore_closed_stdout():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _ignore_closed_stdout():
            return super().invoke(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, name = _LOCATIONS.get(cmd_name, f"{cmd_name}:command").split(":")
        command: click.Command = vars(import_module(f"workbench.cli.commands.{module}"))[name]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        word = args[0]
        if word not in COMMANDS and not ctx.resilient_parsing:
            if not (os.path.isfile(word) or "." in word or "/" in word):
                from workbench.text import did_you_mean

                ctx.fail(f'No command or file is named "{word}".{did_you_mean(word, COMMANDS)}')
            args = ["app", *args]
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        names = [name for name in COMMANDS if name.startswith(incomplete)]
        items = [CompletionItem(name, help=COMMANDS[name]) for name in names]
        items += click.Command.shell_complete(self, ctx, incomplete)  # The options.
        return items or [CompletionItem(incomplete, "file")]


@contextlib.contextmanager
def _ignore_closed_stdout() -> Iterator[None]:
    """Exit quietly if stdout's reader leaves while click prints help. click would fail."""
    try:
        yield
    except BrokenPipeError:
        if write("\n"):  # Stdout is open, so another pipe broke.
            raise
        raise click.exceptions.Exit from None


@click.group(
    cls=LazyGroup,
    invoke_without_command=True,
    subcommand_metavar="[FILE | COMMAND]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@common_options
def cli(options: Options) -> None:
    """Browse MCP tools, script them in a sandbox, and keep what works as skills.

    With no command, opens the app, with FILE in the editor.

    To look around first, try `mcp-workbench tools --demo`.
    """
    from workbench.log import silence_libraries

    silence_libraries()
    if click.get_current_context().invoked_subcommand is None:
        from workbench.cli.commands.app import open_app

        open_app(options, None)


def main() -> None:
    if system.is_windows():
        print(system.NO_WINDOWS, file=sys.stderr)
        sys.exit(2)
    system.raise_open_file_limit()
    gc.set_threshold(20_000)  # At the default of 700, imports and large results collect often.
    _prepare_streams()
    try:
        status = cli.main(prog_name="mcp-workbench", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "mcp-workbench"
        notice(f"error: {error.format_message()}\nSee `{command} --help`.")
        status = 2
    except (click.ClickException, WorkbenchError) as error:
        notice(f"error: {error}")
        status = 2
    except OSError as error:
        _discard_unwritten()
        where = f"{error.filename}: " if error.filename else ""
        notice(f"error: {where}{error.strerror or error}.")
        status = 2
    except (click.Abort, KeyboardInterrupt):
        status = 130
    gc.freeze()  # Otherwise Python walks every module's objects before it exits.
    sys.exit(status if isinstance(status, int) else 0)


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        stream = getattr(sys, name)
        if stream is None:  # The caller closed it.
            setattr(sys, name, io.TextIOWrapper(io.FileIO(os.devnull, mode)))
        elif mode == "w" and isinstance(stream, io.TextIOWrapper):
            # ASCII is what an unset locale gives, and hardly ever what the reader wants.
            unset = codecs.lookup(stream.encoding).name == "ascii"
            stream.reconfigure(encoding="utf-8" if unset else None, errors="backslashreplace")


def _discard_unwritten() -> None:
    """Drop output that a full disk refused, or Python would retry at exit, with a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
