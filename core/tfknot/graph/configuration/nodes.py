"""The nodes of a configuration's graph, and how the engine prints them."""

from typing import Literal, NamedTuple

from tfknot.addrs import LoggedNode, join, short_provider
from tfknot.engine import Behaviour
from tfknot.model import DeclarationKind

TriggerKind = Literal["trigger", "trigger-before", "trigger-after"]
"""An action of a resource's `action_trigger`: in the plan graph, and its two forms in the apply graph."""
NodeKind = DeclarationKind | Literal["module-start", "module-end", "validation", "orphan"] | TriggerKind
RESOURCE_KINDS = ("resource", "data", "ephemeral")
_MARKS: dict[NodeKind, str] = {
    "module-start": "expand",
    "module-end": "close",
    "validation": "validation",
    "orphan": "orphan",
    "trigger": "plan",
    "trigger-before": "apply - before",
    "trigger-after": "apply - after",
}


class ConfigurationNode(NamedTuple):
    """A node of the configuration's graph: a declaration, or the start or the end of a module."""

    kind: NodeKind
    module: str
    """Where it is declared; for the start or the end of a module, where that is called."""
    name: str
    """Within the module. A provider configuration has its whole address here."""
    caller: str = ""
    """A trigger's resource. The trigger's name is that of its action."""
    position: int = 0
    """Among the resource's triggers."""

    @property
    def address(self) -> str:
        return self.name if self.kind == "provider" else join(self.module, self.name)

    @property
    def key(self) -> str:
        """Stands for the node in the graph's dictionaries. That of a block or a value is its address."""
        return _key(self.kind, f"{self._title} #{self.position}" if self.caller else self.address)

    @property
    def home(self) -> str:
        """The module whose removal takes the node along."""
        return self.address if self.kind in ("module-start", "module-end") else self.module

    @property
    def plain_name(self) -> str:
        """For a sentence."""
        return f"provider {short_provider(self.name)}" if self.kind == "provider" else self._title

    @property
    def _title(self) -> str:
        return f"{self.address} triggered by {self.caller}" if self.caller else self.address

    def printed(self, behaviour: Behaviour, *, expanding: bool) -> LoggedNode:
        """As the engine prints it. `expanding` is for the plan and apply graphs, as against that of validation."""
        if self.kind == "validation" and behaviour.splits_variables:
            mark = "expand, reference"
        elif self.kind in _MARKS:
            mark = _MARKS[self.kind]
        elif self.kind == "provider" or not behaviour.prints_expand_nodes:
            mark = ""
        elif self.kind in RESOURCE_KINDS:
            mark = "expand" if expanding else ""
        elif self.kind == "variable" and not self.module:
            mark = ""
        else:
            mark = "expand, input" if self.printed_reading(behaviour) else "expand"
        return LoggedNode(self.address, mark, caller=self.caller)

    def printed_reading(self, behaviour: Behaviour) -> LoggedNode | None:
        """The node that OpenTofu puts between a variable and those that refer to it. The graph leaves it out."""
        is_split = behaviour.splits_variables and self.kind == "variable"
        return LoggedNode(self.address, "expand, reference") if is_split else None


def expand_node(module: str) -> str:
    return _key("module-start", module)


def close_node(module: str) -> str:
    return _key("module-end", module)


def validation_node(variable: str) -> str:
    return _key("validation", variable)


def _key(kind: NodeKind, address: str) -> str:
    return f"{address} ({_MARKS[kind]})" if kind in _MARKS else address
