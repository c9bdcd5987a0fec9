"""Evaluates the HCL around a configuration: backend blocks, and Terragrunt's files."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from tfknot.engine import Engine
from tfknot.hcl.json_parser import parse_hcl_json
from tfknot.hcl.parser import parse_hcl
from tfknot.hcl.syntax import Body
from tfknot.lang.environment import Environment
from tfknot.lang.evaluation import Scope
from tfknot.lang.values import Value
from tfknot.options import Limits
from tfknot.planning.prediction.files import RepositoryFiles
from tfknot.text import to_utf8
from tfknot_connectors.git.files import join
from tfknot_connectors.revisions.site import RepositoryRevision


# A thousand units include the same few files.
@lru_cache(maxsize=16)
def parse(data: bytes, path: str, limits: Limits) -> Body:
    return (parse_hcl_json if path.endswith(".json") else parse_hcl)(to_utf8(data), path, limits)


def files_from(site: RepositoryRevision, folder: str) -> RepositoryFiles:
    return RepositoryFiles(site.files, join(site.top, folder), site.limits, top=site.top)


def scope_in(
    site: RepositoryRevision,
    folder: str,
    resolve: Callable[[tuple[str, ...]], Value],
    functions: Mapping[str, Callable[..., Value]] | None = None,
) -> Scope:
    return Scope(Environment(Engine("opentofu"), files_from(site, folder), site.limits, functions), resolve)
