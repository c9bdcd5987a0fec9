"""What a node in a log is, judged by its address and its mark alone."""

from typing import Literal, NamedTuple

from tfknot.addrs import LoggedNode, ModulePath, is_provider, kind_of, module_of, parse_provider, without_keys

NodeRole = Literal[
    "resource", "destroy", "provider", "variable", "output", "value", "start", "end", "checks", "action", "trigger"
]
"""`resource` is a block's node, or an instance that is created, updated or read."""
_BY_PREFIX: dict[str, NodeRole] = {
    "var": "variable",
    "output": "output",
    "local": "value",
    "check": "value",
    "action": "action",
}
_REMOVALS = ("destroy", "forget", "deposed")


class PlacedNode(NamedTuple):
    """A node of a logged cycle, with the role and the module that its address shows."""

    node: LoggedNode
    role: NodeRole
    module: ModulePath
    """Where it is declared, with no instance keys. For the start or the end of a module, where that is called."""

    @property
    def block(self) -> str:
        return without_keys(self.node.address)

    @property
    def is_change(self) -> bool:
        return self.role == "resource" and not self.node.mark


def place(node: LoggedNode) -> PlacedNode:
    if node.mark == "execute checks":
        return PlacedNode(node, "checks", ModulePath(""))
    if is_provider(node.address):
        return PlacedNode(node, "provider", parse_provider(node.address).module)
    address = without_keys(node.address)
    module, kind = module_of(address), kind_of(address)
    if kind == "module":
        return PlacedNode(node, "end" if node.mark == "close" else "start", module)
    if node.caller:
        return PlacedNode(node, "trigger", module)
    default: NodeRole = "destroy" if node.mark.startswith(_REMOVALS) else "resource"
    return PlacedNode(node, _BY_PREFIX.get(kind, default), module)
