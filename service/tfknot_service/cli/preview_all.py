"""`tfknot preview --all`: the same prediction for every workspace that the change reaches."""

import os
from collections.abc import Callable
from pathlib import Path

import typer

import tfknot
from tfknot.report.workspaces import WorkspacesReport
from tfknot_connectors.git.checkouts import WorkTree
from tfknot_connectors.preview.reached import reached_workspaces
from tfknot_connectors.preview.readers import with_readers
from tfknot_connectors.preview.repository import LocalRepository
from tfknot_connectors.preview.runner import Analysis, WorkspaceRunner
from tfknot_service.cli.many_roots import check_format, finish_many
from tfknot_service.cli.one_root import RootOptions
from tfknot_service.cli.options import FailOn
from tfknot_service.cli.patches import write_fixes
from tfknot_service.cli.plan_options import plan_options
from tfknot_service.cli.terminal import tell
from tfknot_service.output_formats import Format


def preview_reached(
    context: typer.Context, options: RootOptions, analysis: Analysis, progress: Callable[[str], None]
) -> tuple[WorkspacesReport, LocalRepository]:
    given, folder = context.params, options.folder
    check_format(given["output"])
    if options.state or options.base:
        raise tfknot.InputError(
            "--state and --base are for one root module: with --all, git and the backends give them"
        )
    if options.rendered and Path(options.rendered).name != options.rendered:
        raise tfknot.InputError("with --all, --rendered takes the name of a file in each unit's folder")
    if given["send"] and os.environ.get("TFKNOT_WORKSPACE"):
        raise tfknot.InputError("TFKNOT_WORKSPACE names one workspace, so it cannot go with --all --send")
    if (given["patch"] or given["patch_dir"]) and not WorkTree.around(folder.resolve()):
        raise tfknot.InputError("with --all, patches need a git checkout, at whose top they all apply")
    with LocalRepository(folder, os.environ, options.module_hosts) as repository:
        if not options.no_base:
            progress("Finding the base")
            repository.find_base(options.base_ref)
        progress("Finding the root modules")
        runner = WorkspaceRunner(
            repository,
            options.keys,
            options.module_hosts,
            options.backend_config,
            options.workspace,
            progress,
            options.rendered,
        )
        workspaces = reached_workspaces(runner, lambda root: plan_options(context, root).variables.named_files)
        # A wrong folder or workspace must not pass for a change that reaches nothing.
        if not workspaces and not any(map(repository.holds, repository.candidates)):
            raise tfknot.InputError(f"there is no root module and no Terragrunt unit in {folder}")
        return with_readers(runner, runner.run(workspaces, analysis)), repository


def finish_all(
    report: WorkspacesReport,
    repository: LocalRepository,
    folder: Path,
    output: Format,
    fail_on: FailOn | None,
    patch: Path | None,
    patch_dir: Path | None,
    *,
    allow_gaps: bool,
) -> None:
    tell(f"base: {repository.base.name if repository.base else 'none, so every root module is predicted'}")
    unsent = [f"{each.root}, workspace {each.workspace}: {note}" for each in report.workspaces for note in each.notes]
    for failure in unsent:
        tell(failure)
    if patch or patch_dir:
        fixes = [fix for each in report.workspaces if each.report for fix in each.report.fixes]
        write_fixes(fixes, repository.top, patch, patch_dir)
    finish_many(report, output, fail_on, folder, allow_gaps=allow_gaps)
    if unsent:
        raise typer.Exit(2)
