"""The `gpufabric` command. It imports only the module of the command that is asked for."""

import gc
import importlib
import sys
from typing import Annotated

import typer

from .. import __version__
from ..model.errors import InputError
from ..workers.start_up import tune_process
from .output import notify

# Each command is the function `command` of a module here. Those modules import the analysis inside
# the function, so that --help loads no numerical library.
_COMMANDS = {
    "list": "catalogue",
    "show": "show",
    "build": "build",
    "run": "run",
    "busbw": "busbw",
    "verify": "verify",
    "place": "place",
    "faults": "faults",
    "spares": "spares",
    "goodput": "goodput",
    "audit": "audit",
    "sweep": "sweep",
    "parts": "parts",
    "power": "power",
    "report": "report",
    "design": "design",
    "claims": "claims",
}


def _version(asked: bool) -> None:
    if asked:
        print(f"gpufabric {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Model the networks that join GPUs. Start with: gpufabric run bag all-to-all

    Exit status: 0 done, 1 the answer is no, 2 bad input.
    """


def make_app(only: str | None = None) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name, module in _COMMANDS.items():
        if only not in _COMMANDS or only == name:
            app.command(name)(importlib.import_module(f".{module}", __package__).command)
    return app


def invoke(arguments: list[str]) -> int:
    """Run one command line, and return its exit status."""
    try:
        make_app(arguments[0] if arguments else None)(arguments, prog_name="gpufabric")
    except SystemExit as stop:
        return int(stop.code or 0)
    except InputError as error:
        notify(str(error), label="error")
    except MemoryError:
        notify("this needs more memory than is free. Try fewer GPUs or flows.", label="error")
    return 2


def main() -> None:
    tune_process()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    status = invoke(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
