"""The `tfknot` command. Nothing heavy is imported here, so that `analyze` starts quickly."""

import sys
from collections.abc import Callable, Iterable
from typing import Annotated

import typer

from tfknot_service.cli import analysis, fleet, learn, operations, preview, split, targets, upgrade
from tfknot_service.cli.options import OrderedCommand

_COMMANDS = (
    preview.preview,
    targets.targets,
    upgrade.upgrade,
    analysis.analyze,
    analysis.explain,
    split.split,
    fleet.fleet,
    learn.learn,
    *operations.COMMANDS,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"tfknot {version('tfknot')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Warns before a Terraform or OpenTofu workspace becomes impossible to plan or apply."""


def _app_of(commands: Iterable[Callable[..., None]]) -> typer.Typer:
    # Locals could hold a state, so tracebacks stay plain.
    built = typer.Typer(callback=_options, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    # The boxes of the other style of help leave only a few words to a line.
    built.rich_markup_mode = None
    for command in commands:
        built.command(cls=OrderedCommand)(command)
    return built


app = _app_of(_COMMANDS)


def main() -> None:
    # typer inspects each option of every command that it has, whichever one runs.
    named = [command for command in _COMMANDS if [command.__name__] == sys.argv[1:2]]
    (_app_of(named) if named else app)(prog_name="tfknot")
