"""`tfknot preview`. What it needs besides `analyze` is imported on use."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tfknot_service.cli.options import PreviewOptions, with_options
from tfknot_service.cli.results import finish, reporting_no_plan, write_patches
from tfknot_service.cli.terminal import working


@with_options
def preview(
    options: PreviewOptions,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A root module or a Terragrunt unit.")] = Path(),
    every_root: Annotated[
        bool, typer.Option("--all", help="Predict every workspace under DIR that the change affects, in one report.")
    ] = False,
) -> None:
    """Predict the plan of your files, without running Terraform. It only reads the state and git's history."""
    from tfknot_service.cli.changes import one_change, predicted

    if every_root:
        from tfknot_service.cli.many_roots import run_on_many

        run_on_many(folder, options, partial(predicted, options))
        return
    with reporting_no_plan(options, folder), working() as progress, one_change(folder, options, progress) as change:
        report = change.report()
        change.send()
    change.tell_sources()
    write_patches(report.fixes, change.patched_files, options)
    finish(report, options, folder)
    if change.is_unsent:
        raise typer.Exit(2)
