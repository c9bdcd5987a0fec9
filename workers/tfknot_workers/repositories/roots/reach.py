"""Which of a repository's files a root module may read.

It is judged from the text alone, and errs towards more: a file too many costs a needless prediction, and one too few
a missed change. It decides both which commits concern a workspace and which files a prediction is given.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from tfknot.formats.configuration.loader import is_configuration_file
from tfknot.formats.text import to_text
from tfknot_workers.repositories.files import Files, join, parents

_LOCAL_SOURCE = re.compile(r'\bsource"?\s*[=:]\s*"(\.\.?[/\\][^"\n]*)"')
_READS_FILES = re.compile(r"\b(?:templatefile|file\w*)\s*\(")
# From the first `..` of a string to its end, or to the first part that is computed.
_LEAVES_FOLDER = re.compile(r'(?<=["/])\.\.(?:/[^"$%*?{\[\n]*)?(?=(.))')
_LOOKS_UPWARD = re.compile(r"\bdirname\s*\(\s*(?:dirname|abspath|path\.)")
_FOUND_BY_NAME = re.compile(r"(terraform|.*\.auto)\.tfvars(\.json)?|\.terraform\.lock\.hcl")
_STATE_OR_PLAN = re.compile(r"\.tf(state|plan)\b")


class Reach(Struct, frozen=True):
    modules: frozenset[str] = frozenset()
    """Folders whose configuration files it reads."""
    data: frozenset[str] = frozenset()
    """Folders in which it may read any other file, however deep."""
    files: frozenset[str] = frozenset()
    """Paths that it reads or looks for. They need not exist."""

    def __or__(self, other: "Reach") -> "Reach":
        return Reach(self.modules | other.modules, self.data | other.data, self.files | other.files)

    def covers(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        if path in self.files:
            return True
        if is_configuration_file(name) or _FOUND_BY_NAME.fullmatch(name):
            return (folder or ".") in self.modules
        if _STATE_OR_PLAN.search(name):
            return False
        return path in self.data or not self.data.isdisjoint(parents(path))

    def paths(self, files: Files) -> list[str]:
        beside = (join(folder, name) for folder in self.modules for name in files.names(folder))
        below = (path for folder in self.data for path in files.under(folder))
        return sorted(filter(self.covers, {*beside, *below, *self.files}))


def reach_of_files(files: Files, paths: Iterable[str]) -> Reach:
    return Reach(files=frozenset(_with_links(files, paths)))


def reach_of(files: Files, root: str) -> Reach:
    modules: set[str] = set()
    data: set[str] = set()
    read: set[str] = set()
    places: set[str] = set()
    pending, reads_files = [root], False
    while pending:
        spelled = pending.pop()
        places.add(spelled)
        if not (folder := files.resolve(spelled)) or folder in modules:
            continue
        modules.add(folder)
        for path in (join(folder, name) for name in files.names(folder)):
            if _FOUND_BY_NAME.fullmatch(posixpath.basename(path)):
                read.add(path)
            elif is_configuration_file(posixpath.basename(path)):
                read.add(path)
                text = to_text(files.read(path) or b"")
                pending += [join(folder, source.replace("\\", "/")) for source in _LOCAL_SOURCE.findall(text)]
                reads_files = reads_files or bool(_READS_FILES.search(text))
                data.update(_places_named(_LOCAL_SOURCE.sub("", text), (folder, root)))
    # One module may build a path that another one reads.
    data = data | modules if reads_files else set()
    for path in [path for place in data for path in files.under(place)]:
        if (target := files.resolve(path)) and target != path:
            data.add(target)
    real = {target for path in data if (target := files.resolve(path))}
    return Reach(frozenset(modules), frozenset(real), frozenset(_with_links(files, read | places | data)))


def _places_named(text: str, folders: Iterable[str]) -> Iterator[str]:
    if _LOOKS_UPWARD.search(text):
        yield "."
    for match in _LEAVES_FOLDER.finditer(text):
        path = match[0] if match[1] == '"' or "/" not in match[0] else posixpath.dirname(match[0])
        yield from (join(folder, path) for folder in folders)


def _with_links(files: Files, paths: Iterable[str]) -> Iterator[str]:
    """Each path, what it leads to, and the links on its way."""
    for path in paths:
        if target := files.resolve(path):
            yield target
        if target and target != path:
            for step in (path, *parents(path)):
                folder, name = posixpath.split(step)
                yield join(files.resolve(folder or ".") or ".", name)
