"""Runs one analysis on many workspaces, and gives its output and its exit status."""

import os
from functools import cache
from pathlib import Path

import typer
from msgspec import structs

import tfknot
from tfknot.render import as_json, workspaces
from tfknot.report.workspaces import WorkspacesReport
from tfknot_connectors.preview.reached import reached_workspaces
from tfknot_connectors.preview.readers import with_readers
from tfknot_connectors.preview.runner import Analyser
from tfknot_service.cli.changes import Upgrades, opened_checkout
from tfknot_service.cli.options import PreviewOptions
from tfknot_service.cli.plan_options import plan_options
from tfknot_service.cli.results import check, text_style, write_patches
from tfknot_service.cli.surroundings import site_of
from tfknot_service.cli.terminal import tell, working, write


def run_on_many(folder: Path, options: PreviewOptions, analysis: Analyser, upgrades: Upgrades = ()) -> None:
    """On those that the checkout's change reaches, or for `upgrades` on all."""
    with working() as progress, opened_checkout(folder, options, progress, has_many=True) as runner:
        repository = runner.repository
        _check(options, in_git=bool(repository.work_tree))
        progress("Finding the root modules")
        if upgrades:
            chosen = runner.workspaces(repository.roots())
        else:
            chosen = reached_workspaces(runner, lambda root: plan_options(options, root)[1])
        report = with_readers(runner, runner.run(chosen, analysis))
        # A wrong folder or a misspelt source must not pass for a change that harms nothing.
        if not (chosen or any(map(repository.holds, repository.candidates))):
            raise tfknot.InputError(f"there is no root module and no Terragrunt unit in {folder}")
        if upgrades and not report.workspaces:
            raise tfknot.InputError(f"no workspace at or below {folder} uses {upgrades[0].name}")
    if upgrades:
        report = structs.replace(report, subject=f"Upgrade to {' and '.join(map(str, upgrades))}")
    without = "the files as they are" if upgrades else "none, so every root module is predicted"
    tell(f"base: {repository.base.name if repository.base else options.base or without}")
    results = [(f"In {each.root}, workspace {each.workspace}: ", each) for each in report.workspaces]
    unsent = [where + note for where, each in results for note in each.notes]
    for failure in unsent:
        tell(failure)
    write_patches([fix for _, each in results if each.report for fix in each.report.fixes], repository.top, options)
    write(_written(report, options, folder))
    check([(where, each.report or each.error or "") for where, each in results], options)
    if unsent:
        raise typer.Exit(2)


def _check(options: PreviewOptions, *, in_git: bool) -> None:
    if options.format in ("dot", "mermaid"):
        raise tfknot.InputError("dot and mermaid draw only one workspace: use --format text, json, markdown or sarif")
    if options.send and os.environ.get("TFKNOT_WORKSPACE"):
        raise tfknot.InputError("--send would post every plan to the one workspace in TFKNOT_WORKSPACE: unset it")
    if (options.patch or options.patch_dir) and not in_git:
        raise tfknot.InputError("patches for many root modules need a git checkout, at whose top they all apply")


def _written(report: WorkspacesReport, options: PreviewOptions, folder: Path) -> str:
    if options.format == "json":
        return as_json(report)
    if options.format == "markdown":
        return workspaces.as_markdown(report, verbose=options.verbose)
    if options.format == "sarif":
        return workspaces.as_sarif(report, cache(lambda root: site_of(folder / root)))
    colour, width = text_style()
    return workspaces.as_text(report, colour=colour, width=width, verbose=options.verbose)
