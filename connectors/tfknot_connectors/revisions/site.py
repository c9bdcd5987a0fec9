"""One revision of a repository, and the evaluation of the HCL around its modules: backends and Terragrunt's files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from tfknot.engine import Engine
from tfknot.hcl.syntax import Body
from tfknot.lang.environment import Environment
from tfknot.lang.values import Value
from tfknot.options import Limits
from tfknot.planning.prediction.files import RepositoryFiles
from tfknot.readers.configuration.parsing import parse_file
from tfknot.readers.configuration.trees import FileTree
from tfknot.text import to_utf8
from tfknot_connectors.git.files import join

OutputsOf = Callable[[str], dict[str, Value] | None]
"""From a Terragrunt unit's folder to the outputs in its state, if they can be had."""


@dataclass(frozen=True, repr=False)
class RepositoryRevision:
    """A repository's files, with what its root modules may know of their surroundings."""

    files: FileTree
    top: str
    """The absolute path that the repository believes itself at."""
    limits: Limits
    environment: Mapping[str, str]
    """For Terragrunt's `get_env`."""
    outputs: OutputsOf | None = None
    base: FileTree | None = None
    """Set for a stranger's branch, which may show no more of `environment` than these files do."""
    hides_environment: bool = False
    rendered: Mapping[bytes, Value] = field(default_factory=dict)
    """What `terragrunt render` gave for values that are otherwise unseen, by their fingerprints."""

    def files_from(self, folder: str) -> RepositoryFiles:
        return RepositoryFiles(self.files, join(self.top, folder), self.limits, top=self.top)

    def environment_in(self, folder: str, functions: Mapping[str, Callable[..., Value]] | None = None) -> Environment:
        return Environment(Engine("opentofu"), self.files_from(folder), self.limits, functions)


# A thousand units include the same few files.
@lru_cache(maxsize=16)
def parse(data: bytes, path: str, limits: Limits) -> Body:
    return parse_file(to_utf8(data), path, limits)
