"""Evaluates a root module's `backend` or `cloud` block, as `init` does."""

from collections.abc import Callable, Iterable, Mapping

from tfknot.hcl.syntax import Attribute, Body
from tfknot.lang.bodies import evaluated
from tfknot.lang.environment import Environment
from tfknot.lang.evaluation import Scope
from tfknot.lang.values import UnseenCause, Value, unseen
from tfknot.readers.locator import BackendBlock


def read_backend(
    top_level: Iterable[Body], environment: Environment, local_values: Callable[[], Mapping[str, Attribute]] = dict
) -> BackendBlock:
    """Among a module's blocks, those of override files must come last. `local_values` is called only if one is used."""
    found = [inner for block in top_level if block.type == "terraform" for inner in block.children("backend", "cloud")]
    if not found:
        return BackendBlock(is_declared=False)
    under_way: dict[str, Value] = {}

    def resolve(names: tuple[str, ...]) -> Value:
        """OpenTofu allows local values and variables here. Which variables `init` gets is not known."""
        name = ".".join(names)
        if name not in under_way:
            under_way[name] = unseen(UnseenCause("variable", name))
            if names[0] == "local" and names[-1] in local_values():
                under_way[name] = scope.attempt(local_values()[names[-1]])
        return under_way[name]

    scope, block = Scope(environment, resolve), found[-1]
    return BackendBlock(next(iter(block.labels), block.type), evaluated(scope, block))
