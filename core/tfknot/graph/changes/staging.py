"""What `-target` does to a set of changes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from tfknot.formats.addresses import Address, is_within, split_block
from tfknot.formats.model import Block, Key
from tfknot.graph.changes.change_set import ChangeSet, Planned
from tfknot.graph.changes.deposed import awaited_deposed
from tfknot.graph.configuration.nodes import close_node, expand_node
from tfknot.graph.walks import reachable
from tfknot.graph.workspace import Workspace


def split(workspace: Workspace, changes: ChangeSet, targets: Sequence[Address]) -> tuple[ChangeSet, ChangeSet]:
    """The changes that a targeted apply makes, and those that the next plan holds."""
    selection = _Selection(workspace, targets)
    gone = changes.cut.union(workspace.orphans)
    if changes.destroy:
        direct = (other for block in selection.named for other in workspace.stored.dependents(block))
        pulled = set(workspace.stored.closure(direct))
    else:
        pulled = _pulled_in(workspace, changes, selection, gone)
    holders = [item for item in changes.planned if item.deposed]
    cleared = awaited_deposed(
        workspace.engine,
        (item.block for item in holders if selection.divide(item)[0]),
        ((item.block, item.dependencies) for item in holders),
    )
    first, second, only_deposed = [], [], []
    for item in changes.planned:
        now, later = (item.keys, ()) if item.block in pulled else selection.divide(item)
        if now:
            first.append(item.with_keys(now))
        if later and item.deposed and item.block in cleared:
            only_deposed.append(replace(item, keys=later, action="no-op"))
            if item.action != "no-op":
                second.append(replace(item, keys=later, deposed=()))
        elif later:
            second.append(item.with_keys(later))

    # The engine passes create_before_destroy on only after it has dropped the blocks that are not targeted.
    kept = (pulled | selection.named.keys()) - gone
    declaring = [block for block in kept if block in workspace.create_before_destroy.declaring]
    inheriting = workspace.upstream(declaring, gone).union(declaring)
    if not workspace.state.complete:
        # Plan JSON does not show which block sets it.
        inheriting.update(kept)
    targeted = with_replacement_order(
        replace(changes, planned=(*first, *only_deposed)),
        lambda item: item.action == "create-delete" and item.block in inheriting,
    )
    return targeted, replace(changes, planned=(*second, *_returning(workspace, first)))


def _returning(workspace: Workspace, applied: Iterable[Planned]) -> Iterator[Planned]:
    """What has a node in every plan: a diff that never settles, a check's read, and an instance with conditions."""
    for item in applied:
        declaration = workspace.graph.declarations.get(item.block)
        if declaration is None or item.action in ("delete", "forget"):
            continue
        settled = replace(item, dependencies=workspace.dependencies(item.block), deposed=())
        if item.block in workspace.volatile and item.action == "create":
            creates_first = workspace.create_before_destroy.applies_to(item.block)
            yield replace(settled, action="create-delete" if creates_first else "delete-create")
        elif item.block in workspace.volatile or declaration.check:
            yield settled
        elif declaration.has_conditions and item.managed:
            yield replace(settled, action="no-op")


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
    pulled = workspace.upstream((*surviving, *awaited), gone) | (awaited - gone)
    starts = [*surviving, *providers, *(expand_node(split_block(block)[0]) for block in selection.named)]
    return pulled | _awaited_orphans(workspace, changes, starts, gone)


def _awaited_orphans(workspace: Workspace, changes: ChangeSet, starts: list[str], gone: frozenset[str]) -> set[Block]:
    """The end of a module that is still called waits for the blocks that have left it, and so for their providers."""
    edges = workspace.graph.edges
    orphans = [item for item in changes.planned if item.block in gone and item.module]
    if not orphans:
        return set()
    reached = reachable(filter(edges.__contains__, starts), lambda node: () if node in gone else edges[node])
    ends = reached.keys() - gone
    awaited = [item for item in orphans if close_node(split_block(item.block)[0]) in ends]
    return {item.block for item in awaited} | workspace.upstream({item.provider for item in awaited}, gone)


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
