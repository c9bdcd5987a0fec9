"""Evaluates the HCL around a configuration: backend blocks, and Terragrunt's files."""

import posixpath
from collections.abc import Callable, Mapping
from functools import lru_cache

from tfknot.engine import Engine
from tfknot.hcl.json_parser import parse_hcl_json
from tfknot.hcl.parser import parse_hcl
from tfknot.hcl.syntax import Body
from tfknot.lang.environment import Environment
from tfknot.lang.errors import OutOfReach
from tfknot.lang.evaluation import Scope
from tfknot.lang.values import Value
from tfknot.options import Limits
from tfknot.text import to_utf8
from tfknot_connectors.git.files import join
from tfknot_connectors.revisions.site import RepositoryRevision


# A thousand units include the same few files.
@lru_cache(maxsize=16)
def parse(data: bytes, path: str, limits: Limits) -> Body:
    return (parse_hcl_json if path.endswith(".json") else parse_hcl)(to_utf8(data), path, limits)


class FilesFrom:
    """What `file()` and its kin may read, with relative paths taken from one folder."""

    def __init__(self, site: RepositoryRevision, folder: str) -> None:
        self._site = site
        self.root = join(site.top, folder)

    def inside(self, path: str) -> str:
        """From the top of the repository."""
        relative = posixpath.relpath(join(self.root, path), self._site.top)
        if path.startswith("~") or "\0" in path or ".tfstate" in path or not self._site.files.resolve(relative):
            raise OutOfReach
        return relative

    def read(self, path: str) -> bytes | None:
        return self._site.files.read(self.inside(path))

    def walk(self, folder: str) -> list[str]:
        top = self._site.files.resolve(self.inside(folder)) or "."
        return [posixpath.relpath(path, top) for path in self._site.files.under(top)]


def scope_in(
    site: RepositoryRevision,
    folder: str,
    resolve: Callable[[tuple[str, ...]], Value],
    functions: Mapping[str, Callable[..., Value]] | None = None,
) -> Scope:
    environment = Environment(Engine("opentofu"), FilesFrom(site, folder), site.limits, extra_functions=functions or {})
    return Scope(environment, resolve)


def evaluated(scope: Scope, body: Body) -> dict[str, Value]:
    """A block's arguments and nested blocks. What cannot be worked out is unseen."""
    nested: dict[str, Value] = {block.type: evaluated(scope, block) for block in body.blocks}
    return nested | {name: scope.attempt(attribute, {}) for name, attribute in body.attributes.items()}
