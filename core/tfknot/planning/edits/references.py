"""Edits that let a block take the same value by another way."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import filterfalse
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tfknot.addrs import join, kind_of, label_of, name_in_module, spell_key
from tfknot.errors import NotMechanicalError
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.hcl.expressions import FunctionCall
from tfknot.model import Configuration, Declaration, Reference
from tfknot.planning.edits.edit import BlockEdit, Edit, free_name, with_references

if TYPE_CHECKING:
    from tfknot.hcl.editing import TextEdit
    from tfknot.planning.edits.source import ConfigurationText

OWN_KEY = r"\[\s*(?:each\.key|count\.index)\s*\]"
"""The index by which an instance picks its like in another block."""


class Respell(BlockEdit, frozen=True):
    """Writes `spelling` for each reference to `target` that goes on as the pattern `tail`."""

    target: str
    tail: str
    spelling: str
    arguments: tuple[str, ...] = ()
    """The arguments and nested blocks to look in. By default all that take a value."""

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        for use in source.uses(self.address, self.target):
            is_meant = use.argument in self.arguments if self.arguments else source.takes_value(use)
            if is_meant and (span := source.span_of(use, self.tail)):
                yield source.file(use.file).replace(span, self.spelling)


class LiteralKey(BlockEdit, frozen=True):
    """Spells out the key of a module call that has one instance, where the call itself picks that by a computed one."""

    module: str

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        call = source.block(self.module)
        collection = call.get("for_each")
        keys = list(collection) if isinstance(collection, dict | list) else [0] * (call.get("count") == 1)
        if source.block(self.address) is not call or len(keys) != 1 or not isinstance(keys[0], str | int):
            raise NotMechanicalError
        spelling = source.graph.declarations[self.module].name + spell_key(keys[0])
        yield from Respell(self.address, self.module, OWN_KEY, spelling).in_text(source)


class DropReference(BlockEdit, frozen=True):
    """Stands for an edit that takes judgement, such as moving an argument to another resource. It has no text."""

    reference: Reference
    """With its whole target."""

    def in_model(self, configuration: Configuration, graph: ConfigurationGraph) -> Configuration:
        path, name = graph.written_in(self.address)
        node = graph.node(self.address)
        argument = (label_of(node.name),) if node.kind == "variable" else None

        def is_meant(found: Reference) -> bool:
            is_target = join(path, found.target) == self.reference.target or kind_of(found.target) == "provider"
            return is_target and (argument is None or found.into[:1] == argument)

        return with_references(configuration, path, name, partial(filterfalse, is_meant))


class ThroughLocal(Edit, frozen=True):
    """Lets blocks of one module read another through a local value."""

    readers: tuple[str, ...]
    target: str
    prefix: str = ""
    """Of the local's name."""

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        graph = source.graph
        uses = [use for reader in self.readers for use in source.uses(reader, self.target) if source.takes_value(use)]
        values = {}
        for use in uses:
            is_single = not graph.declarations[self.target].repetition
            attribute = use.steps[0] if is_single and use.steps else None
            name = self._name(graph, attribute)
            values[name] = join(use.target, attribute or "")
            yield source.respelled(use, f"local.{name}", attribute)
        if values:
            yield source.add_locals(self.readers[0], values)

    def in_model(self, configuration: Configuration, graph: ConfigurationGraph) -> Configuration:
        local, target = f"local.{self._name(graph, None)}", graph.declarations[self.target].name
        value = Declaration("local", local, references=(Reference(target, whole=True),))

        def through_local(references: Iterable[Reference]) -> Iterator[Reference]:
            for item in references:
                yield replace(item, target=local) if item.target == target and item.via != "depends_on" else item

        for reader in self.readers:
            configuration = with_references(configuration, *graph.written_in(reader), through_local, value)
        return configuration

    def _name(self, graph: ConfigurationGraph, attribute: str | None) -> str:
        words = (self.prefix, label_of(self.target), attribute)
        return free_name(graph, graph.paths[self.target], "local", "_".join(filter(None, words)))


class ForEachMap(BlockEdit, frozen=True):
    """Turns a `for_each = toset(...)` into a local map with the same keys and values."""

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        attribute = source.block(self.address).attributes["for_each"]
        file, path = source.file(attribute.file), source.graph.paths[self.address]
        span = file.value_span(attribute)
        if not (isinstance(attribute.expression, FunctionCall) and attribute.expression.name == "toset"):
            raise NotMechanicalError
        name = free_name(source.graph, path, "local", f"{label_of(self.address)}_keys")
        yield source.add_locals(self.address, {name: f"{{ for key in {file.text(span)} : key => key }}"})
        yield file.replace(span, f"local.{name}")


class SplitLocal(BlockEdit, frozen=True):
    """Gives one field of an object a local value of its own, for those that need no more than that field."""

    field: str

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        graph, attribute = source.graph, source.block(self.address).attributes["value"]
        file, path = source.file(attribute.file), graph.paths[self.address]
        spans = file.items(attribute) if isinstance(attribute.value, dict) else []
        fields = {file.text(key).strip('"'): value for key, value in zip(spans[::2], spans[1::2], strict=True)}
        if (span := fields.get(self.field)) is None or "<<" in file.text(span) or not file.starts_line(attribute.span):
            raise NotMechanicalError
        name = free_name(graph, path, "local", f"{label_of(self.address)}_{self.field}")
        outer = file.indentation(attribute.span.start)
        value = file.dedented(span).replace("\n", f"\n{outer}")
        yield file.insert(attribute.span.start, f"{name} = {value}\n{outer}")
        yield file.replace(span, f"local.{name}")
        field = re.escape(self.field)
        for use in source.uses_in_module(self.address):
            if found := source.span_of(use, rf'(?:\.{field}|\["{field}"\])'):
                yield source.file(use.file).replace(found, f"local.{name}")


class UseResource(BlockEdit, frozen=True):
    """Takes from a resource what a data source in the same module looks up about it."""

    resource: str

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        for use in source.uses_in_module(self.address):
            yield source.respelled(use, name_in_module(self.resource))
        # Its conditions are still worth checking.
        if not source.graph.declarations[self.address].has_conditions:
            block = source.block(self.address)
            yield source.file(block.file).remove(block.span)

    def in_model(self, configuration: Configuration, graph: ConfigurationGraph) -> Configuration:
        (path, read), resource = graph.written_in(self.address), name_in_module(self.resource)

        def to_resource(references: Iterable[Reference]) -> Iterator[Reference]:
            return (replace(item, target=resource) if item.target == read else item for item in references)

        for name, item in configuration.modules[path].declarations.items():
            if any(found.target == read for found in item.references):
                configuration = with_references(configuration, path, name, to_resource)
        return configuration
