"""The `tfknot` command. Nothing heavy is imported here, so that `analyze` starts quickly."""

from typing import Annotated

import typer

from tfknot_service.cli import analysis, fleet, operations, preview, split

# Locals could hold a state, so tracebacks stay plain.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (preview.preview, analysis.analyze, analysis.explain, split.split, fleet.fleet, *operations.COMMANDS):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"tfknot {version('tfknot')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Warns before a Terraform or OpenTofu workspace becomes impossible to plan or apply."""


def main() -> None:
    app(prog_name="tfknot")
