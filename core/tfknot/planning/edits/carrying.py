"""Carries a saved plan over to an edited configuration, where the edit changes no value and so no action."""

from collections.abc import Iterator

from msgspec.structs import replace

from tfknot.addrs import Resource
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.model import Artifact, Objects, ResourceChange


def carried_over(artifact: Artifact, old: ConfigurationGraph, new: ConfigurationGraph) -> Artifact:
    """The order of replacements is decided again, and so is what the refresh writes into the state."""
    plan, state = artifact.plan, artifact.state
    if plan is None or state is None:
        return replace(artifact, configuration=new.configuration)
    flipped = {
        block for block in new.blocks if (block in old.create_before_destroy) != (block in new.create_before_destroy)
    }
    removed = {(item.block, item.module, item.key) for item in plan.changes if item.action in ("delete", "forget")}
    stored: dict[Resource, set[Resource]] = {}
    for item in (plan.previous_state or state).objects:
        if item.block not in stored:
            stored[item.block] = set(item.dependencies)

    def reordered(change: ResourceChange) -> ResourceChange:
        if change.block not in flipped or change.action not in ("create-delete", "delete-create"):
            return change
        return replace(change, action="create-delete" if change.block in new.create_before_destroy else "delete-create")

    def refreshed(item: Objects) -> Iterator[Objects]:
        before, after = old.dependencies(item.block), new.dependencies(item.block)
        if item.deposed or not item.managed or (before == after and item.block not in flipped):
            yield item
            return
        # An object that is removed keeps what is stored.
        if leaving := tuple(key for key in item.keys if (item.block, item.module, key) in removed):
            yield replace(item, keys=leaving)
        if staying := tuple(key for key in item.keys if (item.block, item.module, key) not in removed):
            lost = set(before).difference(after, stored.get(item.block, ()))
            dependencies = tuple(sorted({*item.dependencies, *after} - lost))
            creates_first = (
                item.block in new.create_before_destroy if item.block in flipped else item.create_before_destroy
            )
            yield replace(item, keys=staying, dependencies=dependencies, create_before_destroy=creates_first)

    return replace(
        artifact,
        configuration=new.configuration,
        state=replace(state, objects=tuple(part for item in state.objects for part in refreshed(item))),
        plan=replace(plan, changes=tuple(map(reordered, plan.changes))),
    )
