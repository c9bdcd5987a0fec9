"""The changes behind a logged cycle. The log names every node of the cycle, and so all the changes that matter."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.addrs import Address, LoggedNode, parse_address
from tfknot.errors import InputError
from tfknot.graph.changes.change_set import ChangeSet, Planned
from tfknot.graph.changes.whatif import AssumedChange, Effect, destroy_all, simulate, what_if_of
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Action


def readings(workspace: WorkspaceGraph, nodes: list[LoggedNode]) -> Iterator[ChangeSet]:
    """A lone destroy node can be a removal, half of a replacement, or part of a full destroy."""
    marks: dict[Address, set[str]] = defaultdict(set)
    earlier = {item.deposed for item in workspace.stored.deposed}
    for node in nodes:
        address = _address(node)
        if address and node.mark in ("", "destroy", "destroy deposed", "forget") and node.deposed not in earlier:
            marks[address].add(node.mark)

    stored = dict.fromkeys(address for address in marks if _is_stored(workspace, address))
    declared = (address for address in marks if address not in stored and address.block in workspace.graph.providers)
    new = [_new(workspace, address) for address in declared if address.block not in workspace.check_reads]
    lone: Effect
    for lone in ("remove", "replace"):
        edits = [AssumedChange(_effect(marks[address], lone), address) for address in stored]
        # A configuration is the one that was planned, so nothing more is cut from it.
        cuts = not workspace.has_configuration
        changes = simulate(workspace, _by_block(workspace, edits) if cuts else edits, "unchanged", cuts=cuts)
        yield replace(changes, planned=(*(_as_logged(item, marks) for item in changes.planned), *new))
    yield destroy_all(workspace, pending_changes=True)


def _by_block(workspace: WorkspaceGraph, edits: list[AssumedChange]) -> list[AssumedChange]:
    """A block whose every instance is removed is taken to have left the configuration."""
    removed = Counter(edit.address.block for edit in edits if edit.effect == "remove")
    gone = [block for block, count in removed.items() if count == workspace.stored.census.sizes[block]]
    others = [edit for edit in edits if edit.address.block not in gone]
    return [what_if_of("remove", block) for block in gone] + others


def addresses_in(nodes: list[LoggedNode]) -> list[Address]:
    return list(filter(None, map(_address, nodes)))


def _address(node: LoggedNode) -> Address | None:
    try:
        address = parse_address(node.address)
    except InputError:
        return None
    return address if address.resource else None


def _effect(marks: set[str], lone: Effect) -> Effect:
    if marks == {""}:
        return "update"
    return "replace" if "" in marks or "destroy deposed" in marks else lone


def _is_stored(workspace: WorkspaceGraph, address: Address) -> bool:
    objects = workspace.stored.objects.get(address.block, ())
    return any(item.module == address.module and address.key in item.keys for item in objects)


def _as_logged(item: Planned, marks: dict[Address, set[str]]) -> Planned:
    """The log shows the order of a replacement even where no configuration does."""
    found = marks.get(parse_address(item.address), set())
    if "forget" in found:
        return replace(item, action="forget")
    return item.in_order(creates_first="destroy deposed" in found) if found - {""} else item


def _new(workspace: WorkspaceGraph, address: Address) -> Planned:
    graph, block = workspace.graph, address.block
    managed = graph.declarations[block].kind == "resource"
    action: Action = "create" if managed else "read"
    provider, dependencies = graph.providers[block], graph.dependencies(block)
    return Planned(block, address.module, provider, (address.key,), action, dependencies, managed=managed)
