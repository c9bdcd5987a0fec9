"""Evaluates the `backend` or `cloud` block of a root module in a repository."""

import posixpath
import re
from collections.abc import Mapping
from functools import cache

from tfknot.hcl.json_parser import parse_tfvars_json
from tfknot.hcl.syntax import Attribute
from tfknot.lang.values import UnseenCause, Value, unseen
from tfknot.readers.configuration.backends import NO_BACKEND, BackendBlock, find_backend
from tfknot.text import to_text, to_utf8
from tfknot_connectors.revisions.evaluation import evaluated, parse, scope_in
from tfknot_connectors.revisions.site import RepositoryRevision

_MAY_HOLD_ONE = re.compile(r'^[^#\n]*?\b(?:backend\s+"?\w+"?|cloud)\s*\{|"(?:backend|cloud)"\s*:\s*[{\[]', re.MULTILINE)


def may_hold_backend(data: bytes) -> bool:
    """Far quicker than parsing, which most files of a large repository are then spared."""
    return (b"backend" in data or b"cloud" in data or b"\0" in data) and bool(_MAY_HOLD_ONE.search(to_text(data)))


def read_backend(site: RepositoryRevision, folder: str, sources: Mapping[str, bytes]) -> BackendBlock:
    """`sources` are the module's configuration files, by path."""
    paths = sorted((path for path, data in sources.items() if may_hold_backend(data)), key=_precedence)
    found = find_backend(block for path in paths for block in parse(sources[path], path, site.limits).blocks)
    if not found:
        return NO_BACKEND

    @cache
    def local_values() -> dict[str, Attribute]:
        bodies = (parse(data, path, site.limits) for path, data in sources.items())
        return {
            name: each
            for body in bodies
            for block in body.children("locals")
            for name, each in block.attributes.items()
        }

    under_way: dict[str, Value] = {}

    def resolve(names: tuple[str, ...]) -> Value:
        """OpenTofu allows local values and variables here. Which variables `init` gets is not known."""
        name = ".".join(names)
        if name not in under_way:
            under_way[name] = unseen(UnseenCause("variable", name))
            if names[0] == "local" and names[-1] in local_values():
                under_way[name] = scope.attempt(local_values()[names[-1]], {})
        return under_way[name]

    scope, (kind, block) = scope_in(site, folder, resolve), found
    return BackendBlock(kind, evaluated(scope, block))


def read_settings_file(site: RepositoryRevision, data: bytes, name: str) -> dict[str, Value]:
    """One that `init -backend-config` takes."""
    scope = scope_in(site, ".", lambda names: unseen(UnseenCause("variable", ".".join(names))))
    return evaluated(scope, (parse_tfvars_json if name.endswith(".json") else parse)(to_utf8(data), name, site.limits))


def _precedence(path: str) -> tuple[bool, bool, str]:
    stem, _, ending = posixpath.basename(path).removesuffix(".json").rpartition(".")
    return stem == "override" or stem.endswith("_override"), ending == "tofu", path
