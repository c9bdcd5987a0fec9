"""Which values are sensitive. An output of another state arrives without that mark, and a resource whose argument
gains or loses the mark plans an update, so the marks have to be put back exactly."""

import enum
import re
from collections.abc import Iterator
from typing import NamedTuple

from tfknot.addrs import join, kind_of, label_of, split_module
from tfknot.engine import Engine
from tfknot.graph.walks import reachable
from tfknot.hcl.uses import Found, Use
from tfknot.readers.secrets import marks_in_state
from tfknot.split.root import SplitRoot

# Older states do not record which attributes a provider declares sensitive. No provider declares these.
_PLAINLY_PUBLIC = re.compile(r"(?!.*(secret|token|password|key_id))(.*_)?(id|arn|name|cidr_block|self_link|tag)s?")
_NOTHING_SENSITIVE_IN_SCHEMA = ("terraform_data.", "null_resource.")


class SensitiveValues(enum.IntEnum):
    """How much of a value is sensitive."""

    NONE = 0
    POSSIBLE = 1
    """On the whole value, if at all."""
    PARTIAL = 2
    """On some of its elements only, which an output cannot carry."""


class _Source(NamedTuple):
    path: str
    name: str
    attribute: str | None
    in_collection: bool


class Sensitivity:
    """Works out which of the root module's values are sensitive."""

    def __init__(self, root: SplitRoot, state_text: bytes, writer: Engine) -> None:
        self._root = root
        self._stored = marks_in_state(state_text)
        self._state_knows_schema = writer.behaviour.stores_schema_sensitivity
        self._marks: dict[tuple[str, str], SensitiveValues] = {}

    def attributes_of(self, unit: str) -> set[str]:
        """A resource's attributes, or a module's outputs. Empty for a resource with no instance."""
        if module := self._root.loaded.modules.get(unit):
            return {label_of(name) for name in module.merged.blocks if kind_of(name) == "output"}
        return set(self._stored.get(unit, ()))

    def fields(self, use: Use, path: str = "") -> frozenset[str] | None:
        """The attributes that a reference takes from each instance. None for all."""
        declaration = self._root.loaded.configuration.declaration(join(path, use.target))
        repeated = bool(declaration and declaration.repetition)
        if repeated and use.item_fields is not None:
            return use.item_fields
        name = next(iter(use.steps[1:] if repeated else use.steps), None)
        return frozenset([name]) if name else None

    def is_ephemeral(self, unit: str, output: str) -> bool:
        module = self._root.loaded.modules.get(unit)
        block = module.merged.blocks.get(f"output.{output}") if module else None
        return bool(block and block.flag("ephemeral") is not False)

    def marks(self, unit: str, attribute: str) -> SensitiveValues:
        if (unit, attribute) not in self._marks:
            sources = reachable([_Source("", unit, attribute, False)], self._sources)
            self._marks[unit, attribute] = max(map(self._own_marks, sources))
        return self._marks[unit, attribute]

    def _is_declared_sensitive(self, source: _Source) -> bool:
        block = self._root.loaded.modules[source.path].merged.blocks.get(source.name)
        return block is not None and block.type in ("variable", "output") and block.flag("sensitive") is not False

    def _sources(self, source: _Source) -> Iterator[_Source]:
        """Where a value comes from. The state speaks for resources, so the walk ends at them."""
        path, name = source.path, source.name
        if self._is_declared_sensitive(source):
            return
        if kind_of(name) == "module":
            child = join(path, name)
            for output in [source.attribute] if source.attribute else self.attributes_of(child):
                yield _Source(child, f"output.{output}", None, source.in_collection or not source.attribute)
        elif kind_of(name) == "var" and path:
            yield from self._read(*split_module(path), label_of(name), source)
        elif kind_of(name) in ("local", "output"):
            yield from self._read(path, name, "value", source)

    def _read(self, path: str, block: str, argument: str, reader: _Source) -> Iterator[_Source]:
        found = self._root.found_in_module(path).get(block, Found())
        for call in found.calls:
            if (call.argument, call.target) == (argument, "sensitive"):
                yield _Source(path, "sensitive()", None, reader.in_collection or call.in_collection)
        for use in (use for use in found.uses if use.argument == argument):
            if use.target == "each.value" and argument != "for_each":
                yield from self._read(path, block, "for_each", reader)
            elif self._root.loaded.configuration.declaration(join(path, use.target)):
                fields = self.fields(use, path)
                for attribute in [None] if fields is None else fields:
                    yield _Source(path, use.target, attribute, reader.in_collection or use.in_collection)

    def _own_marks(self, source: _Source) -> SensitiveValues:
        marked = SensitiveValues.PARTIAL if source.in_collection else SensitiveValues.POSSIBLE
        if source.name == "sensitive()" or self._is_declared_sensitive(source):
            return marked
        if kind_of(source.name) in ("module", "var", "local", "output"):
            return SensitiveValues.NONE
        stored = self._stored.get(join(source.path, source.name), {})
        if source.attribute is None and any(stored.values()):
            return SensitiveValues.PARTIAL
        if length := stored.get(source.attribute or ""):
            return marked if length == 1 else SensitiveValues.PARTIAL
        # A data source is read anew for each plan, and its marks are not always stored.
        has_all_marks = self._state_knows_schema and kind_of(source.name) != "data"
        is_recorded = stored and (has_all_marks or source.name.startswith(_NOTHING_SENSITIVE_IN_SCHEMA))
        is_public = is_recorded or _PLAINLY_PUBLIC.fullmatch(source.attribute or "")
        return SensitiveValues.NONE if is_public else SensitiveValues.POSSIBLE
