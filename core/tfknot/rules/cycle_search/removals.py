"""The removals that a team can make. It cannot delete a block from a registry or git module."""

from collections.abc import Collection

from tfknot.addrs import Address, Resource, ResourceInstance, has_keys, module_of
from tfknot.graph.changes.whatif import AssumedChange, what_if_of
from tfknot.graph.workspace import WorkspaceGraph


class PossibleRemovals:
    """Tells which resources and module calls a team can remove by editing its own code."""

    def __init__(self, workspace: WorkspaceGraph, upgraded: Collection[str]) -> None:
        """`upgraded` are the calls whose module gets another version, in which any block may come and go."""
        self._workspace = workspace
        self._upgraded = upgraded

    def can_delete(self, name: str) -> bool:
        """Whether the block or the module call itself can leave the configuration."""
        call = self._workspace.ownership.remote_call(name)
        return not call or call in self._upgraded or name in self._workspace.orphans

    def can_surely_delete(self, name: str) -> bool:
        """A state alone does not show where a module comes from, so there that holds only in the root module."""
        return self.can_delete(name) if self._workspace.has_configuration else not module_of(name)

    def can_lose_instances(self, block: Resource) -> bool:
        objects = self._workspace.stored.objects[block]
        if not self.can_delete(block):
            return self._through_inputs(block) is not None or any(has_keys(item.module) for item in objects)
        return any(item.keys != (None,) or has_keys(item.module) for item in objects)

    def nearest(self, name: str) -> AssumedChange:
        """The block or the call; or else one instance, which an input switches off; or else the module's call."""
        ownership = self._workspace.ownership
        if not ownership.is_own(name) and (instance := self._through_inputs(Resource(name))):
            return AssumedChange("remove", instance)
        return what_if_of("remove", name if self.can_delete(name) else ownership.remote_call(name))

    def _through_inputs(self, block: Resource) -> Address | None:
        """One without create_before_destroy is preferred, since its destruction comes first."""
        declaration = self._workspace.graph.declarations.get(block)
        if declaration and declaration.literal_size is not None:
            return None
        keyed = [item for item in self._workspace.stored.objects.get(block, ()) if item.keys != (None,)]
        item = min(keyed, key=lambda item: item.create_before_destroy, default=None)
        return ResourceInstance.of(block, item.module, item.keys[-1]) if item else None
