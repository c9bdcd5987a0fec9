"""A root module's `backend` or `cloud` block, as it is written and as `init` saved it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tfknot.hcl.syntax import Body


@dataclass(frozen=True)
class BackendBlock:
    """The type and the arguments of a backend. They can hold credentials, so it is never stored."""

    type: str = "local"
    arguments: Mapping[str, Any] = field(default_factory=dict, repr=False)
    is_declared: bool = True

    def completed(self, arguments: Mapping[str, Any]) -> "BackendBlock":
        return replace(self, arguments={**self.arguments, **arguments})


NO_BACKEND = BackendBlock(is_declared=False)


def find_backend(top_level: Iterable[Body]) -> tuple[str, Body] | None:
    """The type and the block that count, among a module's blocks. Those of override files must come last."""
    found = [inner for block in top_level if block.type == "terraform" for inner in block.children("backend", "cloud")]
    if not found:
        return None
    return next(iter(found[-1].labels), found[-1].type), found[-1]
