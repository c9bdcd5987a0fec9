"""`tfknot preview`. What it needs besides `analyze` is imported on use."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tfknot_service.cli.options import PreviewOptions, with_options
from tfknot_service.cli.patches import write_patches
from tfknot_service.cli.plan_options import plan_options
from tfknot_service.cli.terminal import finish, tell, working


@with_options
def preview(
    options: PreviewOptions,
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A root module or a Terragrunt unit.")] = Path(),
    every_root: Annotated[
        bool, typer.Option("--all", help="Predict every workspace under DIR that the change affects, in one report.")
    ] = False,
) -> None:
    """Predict the plan of a checkout. The state comes from the backend, and the previous configuration from git."""
    from tfknot_connectors.preview.states import UnlocatedUnitError
    from tfknot_service.cli.changes import WorkspaceChange, opened_root, predicted, without_state

    if every_root:
        from tfknot_service.cli.many_roots import run_on_many

        run_on_many(folder, options, partial(predicted, options))
        return
    change = None
    with working() as progress, opened_root(folder, options, progress) as opened:
        try:
            change = WorkspaceChange(opened, options)
            report, page = change.report(), change.send()
        except UnlocatedUnitError:
            # With no plan there is nothing to send or to patch, and no what-if to answer.
            if options.send or options.patch or options.patch_dir or plan_options(options, opened.path)[0].is_what_if:
                raise
            # No plan was checked, so --allow-gaps does not pass it.
            report, options.allow_gaps = without_state(options, opened), False
    if change:
        tell(f"state: {change.state_name}")
        tell(f"base: {change.base_name}")
        for line in [f"sent: {page}"] if page else opened.notes:
            tell(line)
        write_patches(report.fixes, change.patched_files, options)
    finish(report, options, folder)
    if opened.notes:
        raise typer.Exit(2)
