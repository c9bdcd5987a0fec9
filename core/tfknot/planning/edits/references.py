"""Edits that let a block take the same value by another way."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tfknot.addrs import join, kind_of, label_of, name_in_module, spell_key
from tfknot.errors import NotMechanicalError
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.hcl.expressions import FunctionCall
from tfknot.model import Configuration, Declaration, Reference
from tfknot.planning.edits.edit import Edit, free_name, redeclared

if TYPE_CHECKING:
    from tfknot.hcl.editing import TextEdit
    from tfknot.planning.edits.source import ConfigurationText

OWN_KEY = r"\[\s*(?:each\.key|count\.index)\s*\]"
"""The index by which an instance picks its like in another block."""


@dataclass(frozen=True)
class Respell(Edit):
    """Writes `spelling` for each reference to `target` that goes on as the pattern `tail`."""

    address: str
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


@dataclass(frozen=True)
class LiteralKey(Edit):
    """Spells out the key of a module call that has one instance, where the call itself picks that by a computed one."""

    address: str
    module: str

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        call = source.block(self.module)
        collection = call.get("for_each")
        keys = list(collection) if isinstance(collection, dict | list) else [0] * (call.get("count") == 1)
        if source.block(self.address) is not call or len(keys) != 1 or not isinstance(keys[0], str | int):
            raise NotMechanicalError
        spelling = source.graph.declarations[self.module].name + spell_key(keys[0])
        yield from Respell(self.address, self.module, OWN_KEY, spelling).in_text(source)


@dataclass(frozen=True)
class DropReference(Edit):
    """Stands for an edit that takes judgement, such as moving an argument to another resource. It has no text."""

    address: str
    reference: Reference
    """With its whole target."""

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        raise NotMechanicalError

    def in_model(self, configuration: Configuration, graph: ConfigurationGraph) -> Configuration:
        path, name = graph.written_in(self.address)
        node = graph.node(self.address)
        argument = (label_of(node.name),) if node.kind == "variable" else None

        def is_meant(found: Reference) -> bool:
            is_target = join(path, found.target) == self.reference.target or kind_of(found.target) == "provider"
            return is_target and (argument is None or found.into[:1] == argument)

        def change(item: Declaration) -> Iterator[Declaration]:
            yield replace(item, references=tuple(found for found in item.references if not is_meant(found)))

        return redeclared(configuration, path, name, change)


@dataclass(frozen=True)
class ThroughLocal(Edit):
    """Lets blocks of one module read another through a local value."""

    readers: tuple[str, ...]
    target: str
    prefix: str = ""
    """Of the local's name."""

    @property
    def addresses(self) -> tuple[str, ...]:
        return self.readers[:1]

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        graph = source.graph
        uses = [use for reader in self.readers for use in source.uses(reader, self.target) if source.takes_value(use)]
        values = {}
        for use in uses:
            is_single = not graph.declarations[self.target].repetition
            attribute = use.steps[0] if is_single and use.steps else None
            if not (span := source.span_of(use, rf"\.{re.escape(attribute)}" if attribute else "")):
                raise NotMechanicalError
            name = self._name(graph, attribute)
            values[name] = join(use.target, attribute or "")
            yield source.file(use.file).replace(span, f"local.{name}")
        if values:
            yield source.add_locals(self.readers[0], values)

    def in_model(self, configuration: Configuration, graph: ConfigurationGraph) -> Configuration:
        local, target = f"local.{self._name(graph, None)}", graph.declarations[self.target].name

        def change(item: Declaration) -> Iterator[Declaration]:
            references = (
                replace(found, target=local) if found.target == target and found.via != "depends_on" else found
                for found in item.references
            )
            yield replace(item, references=tuple(references))
            yield Declaration("local", local, references=(Reference(target, whole=True),))

        for reader in self.readers:
            configuration = redeclared(configuration, *graph.written_in(reader), change)
        return configuration

    def _name(self, graph: ConfigurationGraph, attribute: str | None) -> str:
        words = (self.prefix, label_of(self.target), attribute)
        return free_name(graph, graph.paths[self.target], "local", "_".join(filter(None, words)))


@dataclass(frozen=True)
class ForEachMap(Edit):
    """Turns a `for_each = toset(...)` into a local map with the same keys and values."""

    address: str

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        attribute = source.block(self.address).attributes["for_each"]
        file, path = source.file(attribute.file), source.graph.paths[self.address]
        span = file.value_span(attribute)
        if not (isinstance(attribute.expression, FunctionCall) and attribute.expression.name == "toset"):
            raise NotMechanicalError
        name = free_name(source.graph, path, "local", f"{label_of(self.address)}_keys")
        yield source.add_locals(self.address, {name: f"{{ for key in {file.text(span)} : key => key }}"})
        yield file.replace(span, f"local.{name}")


@dataclass(frozen=True)
class SplitLocal(Edit):
    """Gives one field of an object a local value of its own, for those that need no more than that field."""

    address: str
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


@dataclass(frozen=True)
class UseResource(Edit):
    """Takes from a resource what a data source in the same module looks up about it."""

    address: str
    resource: str

    def in_text(self, source: "ConfigurationText") -> "Iterator[TextEdit]":
        for use in source.uses_in_module(self.address):
            if not (span := source.span_of(use)):
                raise NotMechanicalError
            yield source.file(use.file).replace(span, name_in_module(self.resource))
        # Its conditions are still worth checking.
        if not source.graph.declarations[self.address].has_conditions:
            block = source.block(self.address)
            yield source.file(block.file).remove(block.span)

    def in_model(self, configuration: Configuration, graph: ConfigurationGraph) -> Configuration:
        (path, read), resource = graph.written_in(self.address), name_in_module(self.resource)

        def change(item: Declaration) -> Iterator[Declaration]:
            references = (
                replace(found, target=resource) if found.target == read else found for found in item.references
            )
            yield replace(item, references=tuple(references))

        for name, item in configuration.modules[path].declarations.items():
            if any(found.target == read for found in item.references):
                configuration = redeclared(configuration, path, name, change)
        return configuration
