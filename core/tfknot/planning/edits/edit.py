"""What every edit of a configuration can do."""

import itertools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from tfknot.errors import NotMechanicalError
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.model import Configuration, Declaration, Reference

if TYPE_CHECKING:
    from tfknot.hcl.editing import TextEdit
    from tfknot.planning.edits.source import ConfigurationText


_Rewrite = Callable[[Iterable[Reference]], Iterable[Reference]]


class Edit(Struct, frozen=True):
    """An edit of the text. Where there is none, as in a stored artifact, some can be made to the model instead."""

    acts_on_changes: ClassVar[bool] = False
    """It can be made on a set of changes directly, with `in_changes`, and so needs no configuration."""

    @property
    def alters_actions(self) -> bool:
        """Whether it can change what happens to instances, beyond the order. Only a new prediction can judge that."""
        return False

    def in_text(self, source: "ConfigurationText") -> "Iterable[TextEdit]":
        raise NotMechanicalError

    def in_model(self, configuration: Configuration, graph: ConfigurationGraph) -> Configuration:
        """`graph` is that of the configuration before any edit."""
        raise NotMechanicalError

    def in_changes(self, workspace: WorkspaceGraph, changes: ChangeSet) -> ChangeSet:
        raise NotMechanicalError


class BlockEdit(Edit, frozen=True):
    """An edit of one block, module call or value."""

    address: str


def with_references(
    configuration: Configuration, path: str, name: str, rewrite: _Rewrite, *added: Declaration
) -> Configuration:
    """Rewrites the references of one declaration, in every call of its module, since those share its files."""
    if (old := configuration.modules[path].declarations.get(name)) is None:
        raise NotMechanicalError
    new = {item.name: item for item in (replace(old, references=tuple(rewrite(old.references))), *added)}
    modules = {
        other: replace(module, declarations=module.declarations | new)
        if other == path or (old.file and module.declarations.get(name) == old)
        else module
        for other, module in configuration.modules.items()
    }
    return replace(configuration, modules=modules)


def free_name(graph: ConfigurationGraph, path: str, kind: str, wanted: str) -> str:
    """`kind` is what a declaration's name starts with, such as `local`."""
    taken = graph.configuration.modules[path].declarations
    names = itertools.chain([wanted], (f"{wanted}_{number}" for number in itertools.count(2)))
    return next(name for name in names if f"{kind}.{name}" not in taken)
