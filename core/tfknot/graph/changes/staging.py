"""What `-target` does to a set of changes."""

from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec.structs import replace

from tfknot.formats.addresses import Address, is_within, split_block
from tfknot.formats.model import Block, Key
from tfknot.graph.changes.change_set import ChangeSet, Planned
from tfknot.graph.configuration.nodes import expand_node
from tfknot.graph.workspace import Workspace

_MOST_TARGETS = 12


def targets_for(changes: ChangeSet, items: Iterable[Planned]) -> tuple[Address, ...]:
    """Addresses that select these changes. The engine needs each module key spelled out, or the whole module."""
    chosen = dict.fromkeys(items)
    shared = {(item.block, item.module) for item in changes.planned if item not in chosen}
    targets: dict[Address, None] = {}
    for item in chosen:
        resource = split_block(item.block)[1]
        keys = item.keys if (item.block, item.module) in shared and len(item.keys) <= _MOST_TARGETS else (None,)
        targets.update(dict.fromkeys(Address(item.module, resource, key) for key in keys))
    if len(targets) > _MOST_TARGETS:
        return tuple(
            dict.fromkeys(
                Address(target.module.partition("[")[0], "", None)
                if "[" in target.module
                else target._replace(key=None)
                for target in targets
            )
        )
    return tuple(targets)


def split(workspace: Workspace, changes: ChangeSet, targets: Sequence[Address]) -> tuple[ChangeSet, ChangeSet]:
    """The changes that a targeted apply makes, and those that it leaves for the next."""
    selection = _Selection(workspace, targets)
    gone = changes.cut.union(workspace.orphans)
    pulled = _pulled_in(workspace, changes, selection, gone)
    first, second = [], []
    for item in changes.planned:
        now, later = (item.keys, ()) if item.block in pulled else selection.divide(item)
        if now:
            first.append(item.with_keys(now))
        if later:
            second.append(item.with_keys(later))

    # The engine passes create_before_destroy on only after it has dropped the blocks that are not targeted.
    kept = pulled | (selection.named.keys() - gone)
    declaring = [block for block in kept if block in workspace.create_before_destroy.declaring]
    inheriting = workspace.upstream(declaring, gone).union(declaring)
    targeted = with_replacement_order(
        replace(changes, planned=tuple(first)), lambda item: item.action == "create-delete" and item.block in inheriting
    )
    return targeted, replace(changes, planned=tuple(second))


class _Selection:
    """What the targets name themselves."""

    def __init__(self, workspace: Workspace, targets: Sequence[Address]) -> None:
        self.named: dict[Block, list[Address]] = {}
        for target in targets:
            for name in [target.block] if target.resource else workspace.module_contents.get(target.block, ()):
                self.named.setdefault(Block(name), []).append(target)
        self._modules = [target for target in targets if not target.resource]

    def targets_of(self, block: Block) -> list[Address]:
        return self.named.get(block) or [target for target in self._modules if is_within(block, target.block)]

    def divide(self, item: Planned) -> tuple[tuple[Key, ...], tuple[Key, ...]]:
        """The keys that are targeted, and the others."""
        wanted = {target.key for target in self.targets_of(item.block) if target.covers_module(item.module)}
        if None in wanted:
            return item.keys, ()
        return tuple(key for key in item.keys if key in wanted), tuple(key for key in item.keys if key not in wanted)


def _pulled_in(workspace: Workspace, changes: ChangeSet, selection: _Selection, gone: frozenset[str]) -> set[Block]:
    """The blocks that the targets, their providers and their modules wait for. Those are applied whole."""
    surviving = [block for block in selection.named if block not in gone]
    providers = {item.provider for item in changes.planned if selection.targets_of(item.block)}
    awaited = {source for provider in providers for source in workspace.provider_sources.of(provider)}
    for module in {split_block(block)[0] for block in selection.named if block in gone}:
        awaited.update(_module_sources(workspace, module, gone))
    return workspace.upstream((*surviving, *awaited), gone) | (awaited - gone)


def _module_sources(workspace: Workspace, module: str, gone: Collection[str]) -> Collection[Block]:
    """A removed block waits for nothing of its own, but for the start of its module while that is still called."""
    if workspace.graph.covers(module):
        start = expand_node(module)
        return workspace.upstream([start], gone) if start in workspace.graph.edges else ()
    # A state does not show a module's depends_on, so whatever all its blocks depend on may be one.
    blocks = [Block(name) for name in workspace.module_contents.get(module, ()) if name in workspace.stored.objects]
    if all(block in gone for block in blocks):
        return ()
    return set.intersection(*(set(workspace.stored.dependencies[block]) for block in blocks))


def with_replacement_order(changes: ChangeSet, creates_first: Callable[[Planned], bool]) -> ChangeSet:
    """Decide anew which replacements create before they destroy."""

    def decided(item: Planned) -> Planned:
        if item.action not in ("create-delete", "delete-create"):
            return item
        first = creates_first(item)
        return replace(item, action="create-delete" if first else "delete-create", create_before_destroy=first)

    return replace(changes, planned=tuple(map(decided, changes.planned)))
