"""Which of a repository's files a root module may read.

It is judged from the text alone, and errs towards more: a file too many costs a needless prediction, and one too few
a missed change. It decides both which commits concern a workspace and which files a prediction is given.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import astuple

from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.configuration.trees import FileTree
from tfknot.text import to_text
from tfknot_connectors.git.files import join, parents
from tfknot_connectors.roots.computed_sources import computed_sources, folders_that_fit

_LOCAL_SOURCE = re.compile(r'\bsource"?\s*[=:]\s*"(\.\.?[/\\][^"\n]*)"')
# A string's text up to its end, or to the first part that is computed or a wildcard, and the character that follows.
_FIXED_TEXT = r'(?P<path>[^"$%*?{\[\n]{0,1000})(?=(?P<after>.?))'
_FROM_PATH_VALUE = re.compile(rf"\bpath\.(?P<start>module|root|cwd)\b(?:\}}/?{_FIXED_TEXT})?")
_RELATIVE_PATH = re.compile(rf'(?:(?<=")(?=\./)|(?<=["/])(?=\.\.["/])){_FIXED_TEXT}')
_FILE_CALL = re.compile(rf'\b(?:templatefile|file[a-z0-9]*)\(\s*(?!\s|"\$\{{path\.)(?:"{_FIXED_TEXT})?')
_LOOKS_UPWARD = re.compile(r"\bdirname\s*\(\s*(?:dirname|abspath|path\.)")
_FOUND_BY_NAME = re.compile(r"(terraform|.*\.auto)\.tfvars(\.json)?|\.terraform\.lock\.hcl|\.tfknotignore")
_STATE_OR_PLAN = re.compile(r"\.tf(state|plan)\b")


class FilesRead(Struct, frozen=True):
    modules: frozenset[str] = frozenset()
    """Folders whose configuration files it reads."""
    data: frozenset[str] = frozenset()
    """Paths at or below which it may read any other file."""
    files: frozenset[str] = frozenset()
    """Paths that it reads or looks for. They need not exist."""
    guessed: frozenset[str] = frozenset()
    """Those of `modules` that it reads only if a variable makes a module's source lead there."""
    is_open: bool = False
    """A variable decides a module's source, so a new folder may belong to it too."""

    def __or__(self, other: "FilesRead") -> "FilesRead":
        return FilesRead(*(own | others for own, others in zip(astuple(self), astuple(other), strict=True)))

    def covers(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        if path in self.files:
            return True
        if _is_found_by_name(name):
            return (folder or ".") in self.modules or path in self.data
        if _STATE_OR_PLAN.search(name):
            return False
        return path in self.data or not self.data.isdisjoint(parents(path))

    def names(self, path: str) -> bool:
        """Whether it reads this very file, and does not merely reach the folder that the file is in."""
        is_found = _is_found_by_name(posixpath.basename(path)) and self.covers(path)
        return is_found or path in self.files or path in self.data

    def paths(self, files: FileTree) -> list[str]:
        beside = (join(folder, name) for folder in self.modules for name in files.names(folder))
        below = (path for folder in self.data for path in files.under(folder))
        return sorted(filter(self.covers, {*beside, *below, *self.files}))


def reach_of_files(files: FileTree, paths: Iterable[str]) -> FilesRead:
    return FilesRead(files=frozenset(_with_links(files, paths)))


def reach_of(files: FileTree, root: str) -> FilesRead:
    modules: set[str] = set()
    guessed: set[str] = set()
    data: set[str] = set()
    read: set[str] = set()
    pending: list[str] = [root]
    possible: list[str] = []
    computes_paths = is_open = is_guess = False
    while pending or possible:
        is_guess = is_guess or not pending
        read.add(spelled := (pending or possible).pop())
        if not (folder := files.resolve(spelled)) or folder in modules:
            continue
        modules.add(folder)
        guessed.update([folder] if is_guess else [])
        paths = [join(folder, name) for name in filter(_is_found_by_name, files.names(folder))]
        read.update(paths)
        contents = {path: files.read(path) or b"" for path in paths}
        for text in map(to_text, contents.values()):
            pending += [join(folder, source.replace("\\", "/")) for source in _LOCAL_SOURCE.findall(text)]
            data.update(_paths_named(_LOCAL_SOURCE.sub("", text), folder, root))
            computes_paths = computes_paths or any(not call["path"] for call in _FILE_CALL.finditer(text))
        for source in computed_sources(contents, posixpath.relpath(folder, root)):
            if isinstance(source, str):
                pending.append(join(folder, source))
            else:
                possible += folders_that_fit(files, folder, source)
                is_open = True
    # One module may build a path that another one reads.
    data |= modules if computes_paths else set()
    for path in [path for place in data for path in files.under(place)]:
        if files.resolve(path) != path:
            data.add(path)
    real = {target for path in data if (target := files.resolve(path))}
    # Git shows a change in a submodule as one to the path of its folder.
    above = {parent for path in modules | real for parent in parents(path)} - {"."}
    named = frozenset(_with_links(files, read | (data - real))) | above
    return FilesRead(frozenset(modules), frozenset(real), named, frozenset(guessed), is_open)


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


def _with_links(files: FileTree, paths: Iterable[str]) -> Iterator[str]:
    """Each path, what it leads to, and the links on its way."""
    for path in paths:
        if target := files.resolve(path):
            yield target
        if target and target != path:
            for step in (path, *parents(path)):
                folder, name = posixpath.split(step)
                yield join(files.resolve(folder or ".") or ".", name)
