"""One revision of a repository, with what its root modules may know of their surroundings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tfknot.lang.values import Value
from tfknot.options import Limits
from tfknot.readers.configuration.trees import FileTree

OutputsOf = Callable[[str], dict[str, Value] | None]
"""From a Terragrunt unit's folder to the outputs in its state, if they can be had."""


@dataclass(frozen=True, repr=False)
class RepositoryRevision:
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
