"""`tfknot preview`. What it needs besides `analyze` is imported on use."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tfknot_service.cli.options import PreviewOptions, with_options
from tfknot_service.cli.patches import write_patches
from tfknot_service.cli.terminal import fail, finish, working


@with_options
def preview(
    options: PreviewOptions,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A root module or a Terragrunt unit.")] = Path(),
    every_root: Annotated[
        bool, typer.Option("--all", help="Predict every workspace under DIR that the change affects, in one report.")
    ] = False,
) -> None:
    """Predict the plan of a checkout. The state comes from the backend, and the previous configuration from git."""
    from tfknot_service.cli.changes import WorkspaceChange, one_change, predicted

    if every_root:
        from tfknot_service.cli.many_roots import run_on_many

        run_on_many(folder, options, partial(predicted, options))
        return
    with working() as progress, one_change(folder, options, progress) as change:
        if isinstance(change, WorkspaceChange):
            report = change.report()
            change.send()
    if not isinstance(change, WorkspaceChange):
        # No plan was checked, so --allow-gaps does not pass it.
        options.allow_gaps = False
        write_patches((), folder, options)
        finish(change, options, folder)
        if options.send:
            fail("nothing was sent, since no plan was predicted")
        return
    change.tell_sources()
    write_patches(report.fixes, change.patched_files, options)
    finish(report, options, folder)
    if change.is_unsent:
        raise typer.Exit(2)
