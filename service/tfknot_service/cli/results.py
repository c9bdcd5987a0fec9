"""How a command with a report ends: its patches, its output and its exit status."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import typer

import tfknot
from tfknot import render
from tfknot.readers.reader import OpenedInput
from tfknot.report import Fix
from tfknot_connectors.predicting import NoPlanError
from tfknot_service.cli.options import AnalysisOptions, PreviewOptions
from tfknot_service.cli.surroundings import site_of
from tfknot_service.cli.terminal import fail, tell, write

_NONE = "no fix in this report has a patch"


def finish(report: tfknot.Report, options: AnalysisOptions, folder: Path | None) -> None:
    """`folder` is the root module's."""
    if options.format == "text":
        colour, width = text_style()
        write(render.as_text(report, colour=colour, width=width, verbose=options.verbose))
    elif options.format == "markdown":
        write(render.as_markdown(report, verbose=options.verbose))
    else:
        write(render.FORMATS[options.format].written(report, site_of(folder)))
    check([("", report)], options)


def check(reports: Sequence[tuple[str, tfknot.Report | str]], options: AnalysisOptions) -> None:
    """Exits with 1 if a finding reaches `--fail-on`, or else with 2 if something was not seen.

    Each report comes with the words that say which workspace it is of. A text says why there is no report.
    """
    if not (severity := options.fail_on):
        return
    if any(not isinstance(report, str) and report.fails(severity) for _, report in reports):
        raise typer.Exit(1)
    for where, report in () if options.allow_gaps else reports:
        if causes := [report] if isinstance(report, str) else [gap.message for gap in report.blockers(severity).unseen]:
            cause = causes[0].removesuffix(".")
            fail(f"the check could not see the whole change. {where}{cause}. With --allow-gaps it passes anyway.")


def text_style() -> tuple[bool, int]:
    """Whether to use colour, and the width."""
    if not sys.stdout.isatty():
        return False, 120
    return not os.environ.get("NO_COLOR"), min(shutil.get_terminal_size().columns, 140)


@contextmanager
def reporting_no_plan(options: AnalysisOptions, folder: Path | None) -> Iterator[None]:
    try:
        yield
    except NoPlanError as error:
        write_patches((), Path(), options)
        finish(error.report, replace(options, allow_gaps=True), folder)
        if options.fail_on:
            fail("no plan could be predicted, so the check does not pass, even with --allow-gaps")
        if isinstance(options, PreviewOptions) and options.send:
            fail("no plan could be predicted, so nothing was sent")
        raise typer.Exit from None


def write_patches(fixes: Iterable[Fix], applied_to: OpenedInput | Path | None, options: AnalysisOptions) -> None:
    """They apply to the files of one root module, or at the top of a repository."""
    first, folder = options.patch, options.patch_dir
    if not (first or folder):
        return
    from tfknot.planning.edits.diff import patch_root

    root = patch_root(applied_to) if isinstance(applied_to, OpenedInput) else applied_to
    patches = {fix.patch_name: fix.patch for fix in fixes if fix.patch}
    files = {folder / name: patch for name, patch in patches.items()} if folder else {}
    if first:
        # With no patch it is emptied, so that a script cannot apply that of an earlier run.
        files[first] = next(iter(patches.values()), "")
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        for path, patch in files.items():
            path.write_bytes(patch.encode())
    except OSError as error:
        fail(f"cannot write {error.filename or 'a patch'}: {error.strerror}")
    if root is None:
        tell(f"{_NONE}: patches need the root module's own folder, as with --config DIR")
    elif not patches:
        tell(_NONE)
    else:
        for path in files:
            tell(f"wrote a patch: {_command(path, root)}")


def _command(patch: Path, root: Path) -> str:
    """Run further down, git would pass over the files that lie outside that folder without a word."""
    if root == Path.cwd():
        return shlex.join(["git", "apply", str(patch)])
    return shlex.join(["git", "-C", os.path.relpath(root), "apply", str(patch.absolute())])
