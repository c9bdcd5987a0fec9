"""The local folders that a module `source` may name when it is an expression, whatever the variables are."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from tfknot.engine import Engine
from tfknot.errors import InputError
from tfknot.lang.environment import Environment
from tfknot.lang.evaluation import Scope
from tfknot.lang.values import Unseen, UnseenCause, Value, unseen
from tfknot.options import Limits
from tfknot.readers.configuration.loader import is_configuration_file
from tfknot.readers.configuration.trees import FileTree
from tfknot_connectors.git.files import join
from tfknot_connectors.revisions.site import parse

_NOT_WRITTEN_OUT = re.compile(r'\bsource"?\s*+[=:]\s*+(?!"[^"$%\n]*"[ \t\r]*(?:[,}\n#]|//))')
_ONLY_IN_REMOTE_SOURCES = re.compile(r"\?|::|://")
_LIMITS = Limits(evaluation_steps=1_000_000)


class OpenSource(NamedTuple):
    """The text before and after the part of a source that depends on variables."""

    start: str
    end: str


def may_compute_source(text: str) -> bool:
    return "module" in text and bool(_NOT_WRITTEN_OUT.search(text))


def computed_sources(contents: Mapping[str, bytes], path_module: str) -> Iterator[str | OpenSource]:
    """Those in one module's files that may be local."""
    sources = {path: data for path, data in contents.items() if is_configuration_file(posixpath.basename(path))}
    try:
        values = _evaluated(sources, path_module)
    except InputError:
        # The prediction says what is wrong with the module.
        return
    for value in values:
        if isinstance(value, str) and value.replace("\\", "/").startswith(("./", "../")):
            yield value.replace("\\", "/")
        elif isinstance(value, Unseen):
            texts = [part if isinstance(part, str) else "" for part in value.parts] or [""]
            if texts[0][:1] in ("", ".") and not any(map(_ONLY_IN_REMOTE_SOURCES.search, texts)):
                yield OpenSource(texts[0], texts[-1])


def folders_that_fit(files: FileTree, caller: str, source: OpenSource) -> list[str]:
    below = join(caller, posixpath.dirname(source.start)) if "/" in source.start else "."
    ending = posixpath.basename(source.end.rstrip("/")).rstrip(".")
    paths = (posixpath.split(path) for path in files.under(below))
    return sorted({folder or "." for folder, name in paths if is_configuration_file(name) and folder.endswith(ending)})


def _evaluated(sources: Mapping[str, bytes], path_module: str) -> list[Value]:
    blocks = [block for path, data in sources.items() for block in parse(data, path, _LIMITS).blocks]
    local_values = [item for block in blocks if block.type == "locals" for item in block.attributes.items()]

    @cache
    def resolve(names: tuple[str, ...]) -> Value:
        written = [attribute for name, attribute in local_values if names == ("local", name)]
        # Where an override file sets it again, either may count.
        if len(written) == 1:
            return scope.attempt(written[0])
        return path_module if names == ("path", "module") else unseen(UnseenCause("variable", ".".join(names)))

    scope = Scope(Environment(Engine("opentofu"), None, _LIMITS), resolve)
    calls = (block.attributes for block in blocks if block.type == "module")
    return [scope.attempt(call["source"]) for call in calls if "source" in call]
