"""The `microbp` program: finds the command, and turns a user's mistake into a plain message."""

import io
import sys
from importlib import import_module

import typer

from microbp.support.text import printable

# cli/NAME.py defines NAME().
COMMANDS = ("demo", "step", "draw", "check", "train", "predict", "lab", "homework", "mark", "grade")


def about() -> None:
    """Learn, teach and debug backpropagation. Start with: microbp demo"""


def main(args: list[str] | None = None) -> None:
    args = sys.argv[1:] if args is None else args
    if args[:1] in (["predict"], ["mark"]) and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # their CSV is data, so no name may be respelt
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # plain help starts faster, and leaves [brackets] alone
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(about)
    for name in args[:1] if args and args[0] in COMMANDS else COMMANDS:
        command = getattr(import_module(f"microbp.cli.{name}"), name)
        app.command(name, cls=getattr(command, "parser", None))(command)
    try:
        app(args, prog_name="microbp")
    except (ValueError, TypeError, ArithmeticError, OSError, ImportError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename is not None:
            message = f"{error.filename}: {error.strerror}"
        sys.exit("error: " + "\n".join(map(printable, message.split("\n"))))
