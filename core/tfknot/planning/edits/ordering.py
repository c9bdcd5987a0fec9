"""Edits that change only the order of an apply: `depends_on` and `create_before_destroy`."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import filterfalse
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from tfknot.addrs import Resource, join, label_of, module_of, name_in_module
from tfknot.errors import NotMechanicalError
from tfknot.graph.changes.change_set import ChangeSet
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.graph.workspace import WorkspaceGraph
from tfknot.hcl.references import listed_references
from tfknot.hcl.syntax import Attribute, Body
from tfknot.model import Configuration, Declaration, Reference
from tfknot.planning.edits.edit import BlockEdit, Edit, free_name, with_references

if TYPE_CHECKING:
    from tfknot.hcl.editing import TextEdit
    from tfknot.planning.edits.source import ConfigurationText

_FLAG = "create_before_destroy"
_META = ("count", "for_each", "depends_on", "provider")


class DropListed(BlockEdit, frozen=True):
    """Takes entries out of a block's list of addresses."""

    targets: frozenset[str]
    """Whole addresses of blocks and module calls."""
    argument: Literal["depends_on", "replace_triggered_by"] = "depends_on"

    @property
    def alters_actions(self) -> bool:
        return self.argument == "replace_triggered_by"

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        block, path = source.block(self.address), source.graph.written_in(self.address)[0]
        holder = block if self.argument == "depends_on" else next(iter(block.children("lifecycle")), None)
        if holder is None or (attribute := holder.attributes.get(self.argument)) is None:
            raise NotMechanicalError
        entries = _entries(attribute)
        dropped = {at for at, entry in enumerate(entries) if entry and join(path, entry.target) in self.targets}
        if len(dropped) == len(entries):
            yield _without(source, holder, attribute)
        else:
            yield from source.file(attribute.file).drop_items(attribute, dropped)

    def in_model(self, configuration: Configuration, graph: ConfigurationGraph) -> Configuration:
        path, name = graph.written_in(self.address)

        def is_listed(item: Reference) -> bool:
            return item.via == self.argument and join(path, item.target) in self.targets

        return with_references(configuration, path, name, partial(filterfalse, is_listed))


class NarrowDependency(BlockEdit, frozen=True):
    """Lets `depends_on` name some outputs of a module, in place of all of it."""

    module: str
    outputs: tuple[str, ...]

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        path = source.graph.written_in(self.address)[0]
        attribute = source.block(self.address).attributes["depends_on"]
        file = source.file(attribute.file)
        for entry, span in zip(_entries(attribute), file.items(attribute), strict=True):
            if entry and self._is_whole(path, entry):
                yield file.replace(span, ", ".join(f"{entry.target}.{output}" for output in self.outputs))

    def in_model(self, configuration: Configuration, graph: ConfigurationGraph) -> Configuration:
        path, name = graph.written_in(self.address)

        def narrowed(references: Iterable[Reference]) -> Iterator[Reference]:
            for item in references:
                is_whole = self._is_whole(path, item)
                yield from (replace(item, path=(output,)) for output in self.outputs) if is_whole else [item]

        return with_references(configuration, path, name, narrowed)

    def _is_whole(self, path: str, entry: Reference) -> bool:
        return entry.via == "depends_on" and join(path, entry.target) == self.module and not entry.path


class AwaitCreation(BlockEdit, frozen=True):
    """Lets a read wait for a resource only while that has no id, by making one of its arguments unknown until then."""

    resource: str

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        block, resource = source.block(self.address), source.graph.declarations[self.resource].name
        bodies = (block, *(inner for inner in block.blocks if inner.type not in ("lifecycle", "dynamic")))
        arguments = (item for body in bodies for name, item in body.attributes.items() if name not in _META)
        if (argument := next(arguments, None)) is None:
            raise NotMechanicalError
        file, name = source.file(argument.file), self._name(source.graph)
        span = file.value_span(argument)
        if file.text(span).startswith("<<"):
            raise NotMechanicalError
        yield file.replace(span, f'local.{name} != "" ? {file.text(span)} : null')
        yield source.add_locals(self.address, {name: f"{resource}.id"})

    def in_model(self, configuration: Configuration, graph: ConfigurationGraph) -> Configuration:
        local, resource = f"local.{self._name(graph)}", graph.declarations[self.resource].name

        use = Reference(local, into=graph.declarations[self.address].arguments[:1])
        value = Declaration("local", local, references=(Reference(resource, path=("id",), whole=True),))
        return with_references(configuration, *graph.written_in(self.address), lambda found: (*found, use), value)

    def _name(self, graph: ConfigurationGraph) -> str:
        return free_name(graph, graph.paths[self.address], "local", f"{label_of(self.resource)}_id")


class SetCreateBeforeDestroy(Edit, frozen=True):
    """Sets `create_before_destroy` on some resources, or takes it off them."""

    blocks: tuple[Resource, ...]
    value: bool
    acts_on_changes = True

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        for block in map(source.block, self.blocks):
            lifecycle = next(iter(block.children("lifecycle")), None)
            written = lifecycle.attributes.get(_FLAG) if lifecycle else None
            if not self.value:
                yield from [_without(source, lifecycle, written)] if lifecycle and written else ()
            elif written:
                yield source.file(written.file).replace(written.span, f"{_FLAG} = true")
            elif lifecycle:
                yield source.file(lifecycle.file).add_to(lifecycle, f"{_FLAG} = true")
            else:
                yield source.file(block.file).add_to(block, f"lifecycle {{\n  {_FLAG} = true\n}}")

    def in_changes(self, workspace: WorkspaceGraph, changes: ChangeSet) -> ChangeSet:
        affected = self.affected(workspace, changes)
        return changes.with_replacement_order(
            lambda item: item.block in affected or (self.value and item.action == "create-delete")
        )

    def affected(self, workspace: WorkspaceGraph, changes: ChangeSet) -> set[Resource]:
        """The resources that get the setting from this edit or, if it takes the setting off, that still have it."""
        edited = _in_every_call(workspace.graph, self.blocks) - changes.cut
        declaring = edited if self.value else workspace.create_before_destroy.declaring.keys() - edited - changes.cut
        return workspace.upstream(declaring, changes.cut) | declaring


class UseProvider(BlockEdit, frozen=True):
    """Lets resources use one provider configuration in place of another. Which lines that takes is left to a person."""

    instead: str
    acts_on_changes = True

    def in_changes(self, workspace: WorkspaceGraph, changes: ChangeSet) -> ChangeSet:
        # An object whose resource is gone is destroyed by the configuration that the state names.
        gone = changes.cut.union(workspace.orphans)
        return changes.amended(
            lambda item: item.provider == self.address and item.block not in gone, provider=self.instead
        )


def _in_every_call(graph: ConfigurationGraph, blocks: Iterable[Resource]) -> set[Resource]:
    """An edit in a module's file holds for every call of that module."""
    found = set(blocks)
    origins = {graph.origin(block) for block in found if module_of(block)} - {""}
    names = {name_in_module(block) for block in found}
    twins = (block for block in graph.blocks if origins and graph.declarations[block].name in names)
    return found.union(block for block in twins if graph.origin(block) in origins)


def _entries(attribute: Attribute) -> list[Reference | None]:
    if not isinstance(attribute.value, list):
        raise NotMechanicalError
    return [next(listed_references(attribute._replace(value=item), "depends_on"), None) for item in attribute.value]


def _without(source: "ConfigurationText", holder: Body, attribute: Attribute) -> "TextEdit":
    """A `lifecycle` block goes with its last argument."""
    is_emptied = holder.type == "lifecycle" and len(holder.attributes) == 1 and not holder.blocks
    span = holder.span if is_emptied and holder.file == attribute.file else attribute.span
    return source.file(attribute.file).remove(span)
