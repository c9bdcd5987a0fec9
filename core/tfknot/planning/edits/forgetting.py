"""The edit that lets objects leave the state without being destroyed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tfknot.addrs import Resource
from tfknot.errors import NotMechanicalError
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.planning.edits.edit import Edit

if TYPE_CHECKING:
    from tfknot.hcl.editing import TextEdit
    from tfknot.planning.edits.source import ConfigurationText

_KEEP = "\n  lifecycle {\n    destroy = false\n  }\n"


@dataclass(frozen=True)
class AddRemoved(Edit):
    """Adds a `removed` block to the root module for each of some resources that are no longer declared."""

    blocks: tuple[Resource, ...]
    acts_on_changes = True

    @property
    def addresses(self) -> tuple[str, ...]:
        """The root module is edited, wherever the resources stood."""
        return ("",)

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        names = [name for name, _ in source.loaded.modules[""].files if not name.endswith((".json", "override.tf"))]
        if not names:
            raise NotMechanicalError
        file = source.file("main.tf" if "main.tf" in names else names[0])
        keep = _KEEP if source.graph.engine.behaviour.removed_takes_lifecycle else ""
        text = "".join(f"\nremoved {{\n  from = {block}\n{keep}}}\n" for block in self.blocks)
        yield file.insert(len(file.data), text)

    def in_changes(self, workspace: WorkspaceGraph, changes: ChangeSet) -> ChangeSet:
        blocks = set(self.blocks)
        planned = (replace(item, action="forget") if item.block in blocks else item for item in changes.planned)
        return replace(changes, planned=tuple(planned))
