"""`tfknot split`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import tfknot
from tfknot_service.cli.loading import InputLoader, check_names, checkout_at, workspace_of
from tfknot_service.cli.options import THRESHOLDS, EngineOption, Many, WorkspaceOption
from tfknot_service.cli.terminal import working, write


def split(
    state: Annotated[str, typer.Argument(help="The workspace's state file: a path, a URL, or - for stdin.")],
    config: Annotated[str, typer.Option(metavar="DIR", help="The root module's folder, as it was last applied.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder for the parts and split.sh.")],
    move: Annotated[
        Many, typer.Option(metavar="ADDR", help="Put this resource or module call in a part of its own.")
    ] = None,
    var_file: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", exists=True, dir_okay=False, help="A -var-file for the plans that split.sh runs."),
    ] = None,
    workspace: WorkspaceOption = None,
    engine: EngineOption = None,
    budget_seconds: Annotated[
        float, typer.Option(min=0, help="Split until no part's plan takes this long.")
    ] = THRESHOLDS.warning_seconds,
    output: Annotated[Literal["text", "json", "markdown"], typer.Option("--format")] = "text",
) -> None:
    """Split a workspace into parts. It writes their root modules, and a script that moves the state."""
    from tfknot.render.split import FORMATS
    from tfknot.split.splitter import Splitter

    with working() as progress:
        check_names(state, config, out)
        chosen = tfknot.Engine.parse(engine) if engine else None
        opened = InputLoader(progress, engine=chosen)(state)
        progress("Looking for where to split")
        workspace = workspace or workspace_of(state)
        splitter = Splitter(opened, checkout_at(config), state_name=state, engine=chosen, workspace=workspace)
        result = splitter.write(Path(out), move=move or (), var_files=var_file or (), budget_seconds=budget_seconds)
    write(FORMATS[output](result))
    if not result.parts:
        raise typer.Exit(1)
