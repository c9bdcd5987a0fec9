"""Plans the stored objects that the configuration no longer has: orphans, deposed objects, and all in a destroy."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from tfknot.addrs import Address, Resource, enclosing_modules, is_managed
from tfknot.graph.changes.targeting import TargetedDestroy
from tfknot.graph.changes.whatif import removes_module
from tfknot.graph.state.stored import StoredGraph
from tfknot.messages import DOUBTS
from tfknot.model import Action, Objects, ResourceChange, State
from tfknot.planning.prediction.context import WalkContext
from tfknot.planning.prediction.stored import StoredInstance


def plan_removals(context: WalkContext, block: Resource, modules: Collection[str] | None) -> None:
    """Call this once the resource's own instances are planned.

    `modules` are the instances of the module that declares it, or None if it has left the configuration.
    """
    what_ifs = context.scenario.what_ifs
    for address, stored in context.stored.instances(block):
        if not stored.current or address in context.outcomes.kept:
            continue
        module = address.module
        is_removed = modules is not None and (module not in modules or removes_module(what_ifs, module))
        if not context.targeted or context.targeted.plans(block, module, address.key, module_is_removed=is_removed):
            change = _removal(context, address, stored, has_left=modules is None)
            if modules is None and _may_be_generated(context, block):
                change = replace(change, alternatives=("no-op",), doubt=DOUBTS["generated-file"])
            context.outcomes.add(replace(change, reason="delete_because_no_module") if is_removed else change)


def _may_be_generated(context: WalkContext, block: Resource) -> bool:
    configuration, calls = context.plan_graph.graph.configuration, enclosing_modules(block)
    is_in_seen_module = any(call in configuration.modules for call in calls)
    return bool(configuration.unseen_files) and not is_in_seen_module and not context.scenario.is_what_if


def plan_deposed(context: WalkContext, unreached: Collection[str]) -> None:
    """`unreached` are the nodes that the plan did not get to, as it failed before them."""
    graph, orphans = context.plan_graph.graph, context.plan_graph.orphans
    holders = {
        (block, address.module, address.key): (address, stored)
        for block in context.stored.blocks
        if is_managed(block) and graph.covers(block) and block not in unreached
        for address, stored in context.stored.instances(block)
        if stored.deposed
    }
    dependencies = {instance: stored.objects.dependencies for instance, (_, stored) in holders.items()}
    destroyed = context.targeted.destroys_deposed(dependencies) if context.targeted else holders
    for instance, (address, stored) in holders.items():
        for item in stored.deposed if instance in destroyed else ():
            change = _removal(context, address, stored, has_left=address.block in orphans)
            context.outcomes.add(replace(change, deposed=item.deposed))


def _removal(context: WalkContext, address: Address, stored: StoredInstance, has_left: bool) -> ResourceChange:
    block = address.block
    provider = stored.objects.provider if has_left else context.plan_graph.graph.providers[block]
    action = _action(context, replace(stored.objects, block=block), has_left)
    moved_from = "" if stored.address == address else str(stored.address)
    return ResourceChange(block, address.module, address.key, action, provider, moved_from=moved_from)


def destroy_all(context: WalkContext, refreshed: State) -> Iterator[ResourceChange]:
    """A destroy heeds no `removed` block, and takes data sources too."""
    targets = context.scenario.targets
    targeted = TargetedDestroy(targets, StoredGraph(refreshed)) if targets else None
    for item in refreshed.objects:
        action = _action(context, item, has_left=False)
        for key in targeted.keys(item.block, item.module, item.keys, item.dependencies) if targeted else item.keys:
            yield ResourceChange(item.block, item.module, key, action, item.provider, item.managed, item.deposed)


def _action(context: WalkContext, item: Objects, has_left: bool) -> Action:
    return "forget" if context.plan_graph.graph.is_forgotten(item, is_declared=not has_left) else "delete"
