"""Writes the patches of a report's fixes to files."""

import os
import shlex
from collections.abc import Iterable
from pathlib import Path

from tfknot.readers.reader import OpenedInput
from tfknot.report import Fix
from tfknot_service.cli.options import AnalysisOptions
from tfknot_service.cli.terminal import fail, tell

_NONE = "no fix in this report has a patch"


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
        tell(f"{_NONE}: that takes a folder with the root module's own files, as with --config DIR")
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
