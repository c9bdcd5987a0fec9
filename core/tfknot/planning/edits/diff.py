"""Writes edited files as a patch that `git apply` takes."""

import codecs
import difflib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from tfknot.hcl.alignment import aligned_like
from tfknot.options import Limits
from tfknot.readers.configuration.loader import LoadedConfiguration
from tfknot.readers.configuration.trees import repository_around
from tfknot.readers.reader import OpenedInput
from tfknot.text import to_utf8

_LINE = re.compile(r"[^\n]*+\n|[^\n]++")
# git wants other names quoted and escaped.
_PLAIN_NAME = re.compile(r'[^\x00-\x1f\x7f"\\\ud800-\udfff]+')


def patch_root(checkout: OpenedInput) -> Path | None:
    """Where patches apply: the repository's root or, outside git, the folder that holds all local modules."""
    if checkout.folder is None or checkout.loaded is None:
        return None
    root = checkout.folder.resolve()
    if ((top := repository_around(root)) / ".git").exists():
        return top
    beside = (module.folder for module in checkout.loaded.modules.values() if module.folder.startswith("../"))
    return Path(os.path.commonpath([root, *((root / folder).resolve() for folder in beside)]))


def patch_of(
    edited: Mapping[str, bytes], loaded: LoadedConfiguration, checkout: OpenedInput, limits: Limits
) -> str | None:
    """None unless each file is on disk as it was analysed, which a plan's copy of it need not be."""
    top = patch_root(checkout)
    if not (top and checkout.folder and checkout.loaded):
        return None
    sections = {}
    for file, text in sorted(edited.items()):
        old, path = loaded.files[file], (checkout.folder / file).resolve()
        if checkout.loaded.files.get(file) != old or not path.is_relative_to(top):
            return None
        name = path.relative_to(top).as_posix()
        if name in sections or not _PLAIN_NAME.fullmatch(name):
            return None
        mark = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
        new = mark + aligned_like(to_utf8(old), text, file, limits)
        try:
            sections[name] = "".join(_section(name, old.decode(), new.decode()))
        except UnicodeDecodeError:
            return None
    return "".join(sections.values())


def _section(name: str, old: str, new: str) -> Iterator[str]:
    # Without the tab, a name would end at its first space.
    end = "\t" if " " in name else ""
    yield f"diff --git a/{name} b/{name}\n"
    for line in difflib.unified_diff(_LINE.findall(old), _LINE.findall(new), f"a/{name}{end}", f"b/{name}{end}"):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
