"""Which of a repository's files a root module may read.

It is judged from the text alone, and errs towards more: a file too many costs a needless prediction, and one too few
a missed change. It decides both which commits concern a workspace and which files a prediction is given.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from tfknot.errors import InputError
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.configuration.trees import FileTree
from tfknot.text import to_text
from tfknot_connectors.git.files import folder_of, join, parents
from tfknot_connectors.revisions.computed_sources import computed_sources, folders_that_fit, may_compute_source

_LOCAL_SOURCE = re.compile(r'\bsource"?\s*[=:]\s*"(\.\.?[/\\][^"\n]*)"')
# A string's text up to its end, or to the first part that is computed or a wildcard, and the character that follows.
_FIXED_TEXT = r'(?P<path>[^"$%*?{\[\n]{0,1000})(?=(?P<after>.?))'
_FROM_PATH_VALUE = re.compile(rf"\bpath\.(?P<start>module|root|cwd)\b(?:\}}/?{_FIXED_TEXT})?")
_RELATIVE_PATH = re.compile(rf'(?:(?<=")(?=\./)|(?<=["/])(?=\.\.["/])){_FIXED_TEXT}')
_FILE_CALL = re.compile(rf'\b(?:templatefile|file[a-z0-9]*)\(\s*(?!\s|"\$\{{path\.)(?:"{_FIXED_TEXT})?')
# A value that may be a path from the root module, such as `source_dir = "src"`.
_BARE_PATH = re.compile(rf'[=:,?(\[]\s*"(?=\w[\w.-]*["/]){_FIXED_TEXT}')
_ARCHIVES_ANYTHING = re.compile(r'\bsource_(dir|file|path)\s*=\s*("\$\{)?(?!path\.)[a-z]')
_RUNS_PROGRAM = re.compile(r'\bdata\s+"?(external|local_command)\b')
_UPWARD_WORD = re.compile(r"(?:\.\./){1,32}\w[\w./-]*")
_HOLD_COMMANDS = (".tf", ".tofu", ".sh", ".bash", ".py", ".js", ".rb", ".ps1")
_LOOKS_UPWARD = re.compile(r"\bdirname\s*\(\s*(?:dirname|abspath|path\.)")
_UPWARD_PATH = re.compile(r"(?<![\w.])(?P<path>\.\./[^\n\r\"'\\,$%*?{}\[\]#]{0,1000})(?P<after>[$%*?{\[]?)")
_VALUE_FILES = (".tfvars", ".json", ".yaml", ".yml", ".csv")
_TEMPLATE_FILES = (".tftpl", ".tpl", ".tmpl")
_FOUND_BY_NAME = re.compile(r"(terraform|.*\.auto)\.tfvars(\.json)?|\.terraform\.lock\.hcl|\.tfknotignore")
_STATE_OR_PLAN = re.compile(r"\.tf(state|plan)\b")
_LARGEST_REMEMBERED = 256 * 1024


class FilesRead(Struct, frozen=True):
    """The files of a repository on which a root module's plan can depend."""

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


def reach_of_variables(files: FileTree, root: str, paths: Iterable[str], values: Iterable[str]) -> FilesRead:
    """The var files and others at `paths`, with the files whose paths they or the variables' `values` give."""
    given = (join(root, path) for value in values for path in _upward_paths(f"{value}/" if value == ".." else value))
    named = _named_in_data(files, root, {*paths, *given}, computes_paths=True)
    # The module calls tell which configuration files count.
    below = (
        path for place in named for path in files.under(place) if not is_configuration_file(posixpath.basename(path))
    )
    return FilesRead(files=frozenset(_with_links(files, {*named, *below})), data=frozenset(named))


def reach_through_variable(sources: Iterable[bytes], name: str, folder: str) -> FilesRead:
    """Of a module that is given `folder` in a variable: what `"${var.name}/path"` names, and all for any other use."""
    use = re.compile(rf"\bvar\.{re.escape(name)}(?![\w-])(?:\}}/?{_FIXED_TEXT})?")
    texts = (to_text(source).replace('\\"', '"') for source in sources)
    return FilesRead(data=frozenset(join(folder, _certain_part(each)) for text in texts for each in use.finditer(text)))


def reach_of(files: FileTree, root: str) -> FilesRead:
    modules: set[str] = set()
    guessed: set[str] = set()
    data: set[str] = set()
    read: set[str] = set()
    bare: set[str] = set()
    pending: list[str] = [root]
    possible: list[str] = []
    computes_paths = has_templates = runs_program = is_open = is_guess = False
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
        scans = [_scan(content) for content in contents.values()]
        for scan in scans:
            pending += [join(folder, source) for source in scan.sources]
            data.update(join(folder, path) for path in scan.from_module)
            data.update(join(root, path) for path in scan.from_root)
            bare.update(scan.bare)
            data.update(["."] if scan.looks_upward else [])
            computes_paths = computes_paths or scan.computes_paths
            has_templates = has_templates or scan.has_templates
            runs_program = runs_program or scan.runs_program
        # Far quicker than parsing, which most modules are then spared.
        may_compute = any(scan.may_compute_source for scan in scans)
        for source in computed_sources(contents, posixpath.relpath(folder, root)) if may_compute else ():
            if isinstance(source, str):
                pending.append(join(folder, source))
            else:
                possible += folders_that_fit(files, folder, source)
                is_open = True
    present = {name for name in {path.partition("/")[0] for path in bare} if any(files.under(join(root, name)))}
    data.update(join(root, path) for path in bare if path.partition("/")[0] in present)
    # One module may build a path that another one reads.
    data |= modules if computes_paths else set()
    data |= set(_named_in_commands(files, root, data)) if runs_program else set()
    if computes_paths or has_templates:
        data = _named_in_data(files, root, data, computes_paths)
    for path in [path for place in data for path in files.under(place)]:
        if files.resolve(path) != path:
            data.add(path)
    real = {target for path in data if (target := files.resolve(path))}
    # Git shows a change in a submodule as one to the path of its folder.
    above = {parent for path in modules | real for parent in parents(path)} - {"."}
    named = frozenset(_with_links(files, read | (data - real))) | above
    return FilesRead(frozenset(modules), frozenset(real), named, frozenset(guessed), is_open)


def _named_in_commands(files: FileTree, root: str, data: set[str]) -> Iterator[str]:
    """What a program may open above the root module, from where it runs or from where it is."""
    for path in {path for place in data for path in files.under(place) if path.endswith(_HOLD_COMMANDS)}:
        with suppress(InputError):
            for word in _UPWARD_WORD.findall(to_text(files.read(path) or b"")):
                yield from (join(root, word), join(folder_of(path), word))


def _named_in_data(files: FileTree, root: str, data: set[str], computes_paths: bool) -> set[str]:
    """A template can call `file` itself, and a computed path can come from a var file or a YAML file."""
    found, pending = set(data), [] if "." in data else list(data)
    while pending:
        for path in files.under(place := pending.pop()):
            holds_paths = computes_paths and path.endswith(_VALUE_FILES)
            text = ""
            with suppress(InputError):
                if holds_paths or path == place or path.endswith(_TEMPLATE_FILES):
                    text = to_text(files.read(path) or b"")
            calls = _FILE_CALL.finditer(text) if "${" in text or "%{" in text else ()
            named = {join(root, _certain_part(call)) for call in calls if call["path"]}
            for certain in _upward_paths(text) if holds_paths else ():
                named |= {join(root, certain), join(folder_of(path), certain)}
            pending += named - found
            found |= named
    return found


def _upward_paths(text: str) -> Iterator[str]:
    for match in _UPWARD_PATH.finditer(text):
        yield posixpath.dirname(match["path"]) if match["after"] else match["path"].rstrip()


def _is_found_by_name(name: str) -> bool:
    return is_configuration_file(name) or bool(_FOUND_BY_NAME.fullmatch(name))


class _Scan(NamedTuple):
    """The paths that one file names, also those that no function in it reads, since a remote module may."""

    sources: list[str]
    from_module: list[str]
    from_root: list[str]
    bare: list[str]
    """They count only where the root module has such a file or folder."""
    looks_upward: bool
    computes_paths: bool
    has_templates: bool
    runs_program: bool
    may_compute_source: bool


def _scan(content: bytes) -> _Scan:
    return (_remembered_scan if len(content) <= _LARGEST_REMEMBERED else _scan_anew)(content)


def _scan_anew(content: bytes) -> _Scan:
    whole = to_text(content)
    # In JSON the quotes within an expression are escaped.
    text = _LOCAL_SOURCE.sub("", whole).replace('\\"', '"')
    anchored = [(match["start"] == "module", _certain_part(match)) for match in _FROM_PATH_VALUE.finditer(text)]
    relative = list(map(_certain_part, _RELATIVE_PATH.finditer(text)))
    calls = list(_FILE_CALL.finditer(text))
    written = [_certain_part(call) for call in calls if call["path"]]
    # Looking for a word first is far quicker than these patterns.
    runs_program = "data" in text and bool(_RUNS_PROGRAM.search(text))
    archives_anything = "source_" in text and bool(_ARCHIVES_ANYTHING.search(text))
    return _Scan(
        sources=[source.replace("\\", "/") for source in _LOCAL_SOURCE.findall(whole)],
        from_module=[*(path for is_module, path in anchored if is_module), *relative],
        from_root=[*(path for is_module, path in anchored if not is_module), *relative, *written],
        bare=list(map(_certain_part, _BARE_PATH.finditer(text))),
        looks_upward="dirname" in text and bool(_LOOKS_UPWARD.search(text)),
        computes_paths=len(written) < len(calls) or runs_program or archives_anything,
        has_templates="templatefile" in text,
        runs_program=runs_program,
        may_compute_source=may_compute_source(whole),
    )


# A thousand root modules call the same few modules.
_remembered_scan = lru_cache(maxsize=256)(_scan_anew)


def _certain_part(match: re.Match[str]) -> str:
    path = match["path"] or "."
    return path if match["after"] == '"' else folder_of(path)


def _with_links(files: FileTree, paths: Iterable[str]) -> Iterator[str]:
    """Each path, what it leads to, and the links on its way."""
    for path in paths:
        if target := files.resolve(path):
            yield target
        if target and target != path:
            for step in (path, *parents(path)):
                folder, name = posixpath.split(step)
                yield join(files.resolve(folder or ".") or ".", name)
