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
# A string's text up to its end, or to the first part that is computed or a wildcard, and the character that follows.
_FIXED_TEXT = r'(?P<path>[^"$%*?{\[\n]{0,1000})(?=(?P<after>.?))'
_FROM_PATH_VALUE = re.compile(rf"\bpath\.(?P<start>module|root|cwd)\b(?:\}}/?{_FIXED_TEXT})?")
_RELATIVE_PATH = re.compile(rf'(?:(?<=")(?=\./)|(?<=["/])(?=\.\.["/])){_FIXED_TEXT}')
_FILE_CALL = re.compile(rf'\b(?:templatefile|file[a-z0-9]*)\(\s*(?!\s|"\$\{{path\.)(?:"{_FIXED_TEXT})?')
_LOOKS_UPWARD = re.compile(r"\bdirname\s*\(\s*(?:dirname|abspath|path\.)")
_FOUND_BY_NAME = re.compile(r"(terraform|.*\.auto)\.tfvars(\.json)?|\.terraform\.lock\.hcl|\.tfknotignore")
_STATE_OR_PLAN = re.compile(r"\.tf(state|plan)\b")


class Reach(Struct, frozen=True):
    modules: frozenset[str] = frozenset()
    """Folders whose configuration files it reads."""
    data: frozenset[str] = frozenset()
    """Paths at or below which it may read any other file."""
    files: frozenset[str] = frozenset()
    """Paths that it reads or looks for. They need not exist."""

    def __or__(self, other: "Reach") -> "Reach":
        return Reach(self.modules | other.modules, self.data | other.data, self.files | other.files)

    def covers(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        if path in self.files:
            return True
        if _is_found_by_name(name):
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
    pending, computes_paths = [root], False
    while pending:
        read.add(spelled := pending.pop())
        if not (folder := files.resolve(spelled)) or folder in modules:
            continue
        modules.add(folder)
        for name in filter(_is_found_by_name, files.names(folder)):
            read.add(path := join(folder, name))
            text = to_text(files.read(path) or b"")
            pending += [join(folder, source.replace("\\", "/")) for source in _LOCAL_SOURCE.findall(text)]
            data.update(_paths_named(_LOCAL_SOURCE.sub("", text), folder, root))
            computes_paths = computes_paths or any(not call["path"] for call in _FILE_CALL.finditer(text))
    # One module may build a path that another one reads.
    data |= modules if computes_paths else set()
    for path in [path for place in data for path in files.under(place)]:
        if files.resolve(path) != path:
            data.add(path)
    real = {target for path in data if (target := files.resolve(path))}
    return Reach(frozenset(modules), frozenset(real), frozenset(_with_links(files, read | (data - real))))


def _is_found_by_name(name: str) -> bool:
    return is_configuration_file(name) or bool(_FOUND_BY_NAME.fullmatch(name))


def _paths_named(text: str, folder: str, root: str) -> Iterator[str]:
    """Also those that no function here reads, since a remote module may."""
    if _LOOKS_UPWARD.search(text):
        yield "."
    for match in _FROM_PATH_VALUE.finditer(text):
        yield join(folder if match["start"] == "module" else root, _certain_part(match))
    for match in _RELATIVE_PATH.finditer(text):
        yield from (join(start, _certain_part(match)) for start in (folder, root))
    for match in _FILE_CALL.finditer(text):
        if match["path"]:
            yield join(root, _certain_part(match))


def _certain_part(match: re.Match[str]) -> str:
    path = match["path"] or "."
    return path if match["after"] == '"' else posixpath.dirname(path) or "."


def _with_links(files: Files, paths: Iterable[str]) -> Iterator[str]:
    """Each path, what it leads to, and the links on its way."""
    for path in paths:
        if target := files.resolve(path):
            yield target
        if target and target != path:
            for step in (path, *parents(path)):
                folder, name = posixpath.split(step)
                yield join(files.resolve(folder or ".") or ".", name)
