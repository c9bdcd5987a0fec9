"""Finds the files of a repository that set a root module's backend, and hands them to the core's reader."""

import re
from collections.abc import Mapping
from functools import cache

from tfknot.engine import Engine
from tfknot.hcl.json_parser import parse_tfvars_json
from tfknot.hcl.syntax import Attribute
from tfknot.lang.bodies import evaluated
from tfknot.lang.environment import Environment
from tfknot.lang.values import UnseenCause, Value, unseen
from tfknot.readers.configuration import backends
from tfknot.readers.configuration.merging import is_override
from tfknot.readers.locator import BackendBlock
from tfknot.text import to_text, to_utf8
from tfknot_connectors.revisions.evaluation import files_from, parse, scope_in
from tfknot_connectors.revisions.site import RepositoryRevision

_MAY_HOLD_ONE = re.compile(r'^[^#\n]*?\b(?:backend\s+"?\w+"?|cloud)\s*\{|"(?:backend|cloud)"\s*:\s*[{\[]', re.MULTILINE)


def may_hold_backend(data: bytes) -> bool:
    """Far quicker than parsing, which most files of a large repository are then spared."""
    return (b"backend" in data or b"cloud" in data or b"\0" in data) and bool(_MAY_HOLD_ONE.search(to_text(data)))


def read_backend(site: RepositoryRevision, folder: str, sources: Mapping[str, bytes]) -> BackendBlock:
    """`sources` are the module's configuration files, by path."""
    paths = sorted((path for path, data in sources.items() if may_hold_backend(data)), key=_precedence)

    @cache
    def local_values() -> dict[str, Attribute]:
        bodies = (parse(data, path, site.limits) for path, data in sources.items())
        return {
            name: each
            for body in bodies
            for block in body.children("locals")
            for name, each in block.attributes.items()
        }

    blocks = (block for path in paths for block in parse(sources[path], path, site.limits).blocks)
    return backends.read_backend(
        blocks, Environment(Engine("opentofu"), files_from(site, folder), site.limits), local_values
    )


def read_settings_file(site: RepositoryRevision, data: bytes, name: str) -> dict[str, Value]:
    """One that `init -backend-config` takes."""
    scope = scope_in(site, ".", lambda names: unseen(UnseenCause("variable", ".".join(names))))
    return evaluated(scope, (parse_tfvars_json if name.endswith(".json") else parse)(to_utf8(data), name, site.limits))


def _precedence(path: str) -> tuple[bool, bool, str]:
    return is_override(path), path.endswith((".tofu", ".tofu.json")), path
