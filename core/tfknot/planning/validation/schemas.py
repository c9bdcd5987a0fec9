"""Checks types, arguments and attributes against the tables of a provider."""

import re
from collections.abc import Iterable
from functools import cached_property

from msgspec.structs import replace

from tfknot.addrs import resource_type
from tfknot.hcl import expressions as nodes
from tfknot.hcl.references import keyword
from tfknot.hcl.syntax import Attribute, Body, argument_name
from tfknot.model import Diagnostic, Objects
from tfknot.planning.validation.diagnostics import Refusals, closest, is_json, refusal, suggestion
from tfknot.providers.tables import Field, Schema, Table
from tfknot.readers.configuration.versions import can_be_met, satisfies, version_numbers
from tfknot.wording import counted

_LAST_OF_THEIR_MAJOR = {("hashicorp/aws", "5.100.0")}
_MISSPELT = 0.9
_RESOURCE_META = frozenset({"count", "for_each", "provider", "depends_on", "lifecycle", "locals", "_"})
_META = {
    "resource": _RESOURCE_META | {"provisioner", "connection"},
    "data": _RESOURCE_META,
    "ephemeral": _RESOURCE_META,
    "provider": _RESOURCE_META | {"alias", "version", "source"},
}
FieldPath = tuple[str, ...]
"""The name of a type as a table has it, and those of the blocks that lead to an argument."""


class ProviderRelease:
    """The release of one provider that the plan would use, and what the tables prove about it."""

    def __init__(self, source: str, tables: list[Table], locked: str | None, constraints: list[str]) -> None:
        """`tables` are all of the provider's, the oldest first."""
        self._source = source
        self._is_locked = bool(numbers := version_numbers(locked or ""))
        self._constraints = [locked] if locked else constraints
        self._tables = tables
        allowed = [table for table in self._tables if self._may_be(table.numbers[0])]
        exact = [table for table in allowed if self._is(table)]
        later = [table for table in allowed if numbers and table.numbers > numbers]
        self._table = next(iter([*exact, *later, *reversed(allowed)]), None)
        """The nearest one, of a major version that can be in use."""
        self._is_exact = bool(exact)
        self._covers = bool(exact or later)
        """The release is no newer than the table, so it cannot have gained anything."""

    def _lacks(self, path: FieldPath, refused: Diagnostic, siblings: Iterable[str]) -> Refusals:
        """Judges a name that the table does not have."""
        if self._table is None:
            return
        earlier = (table for table in reversed(self._tables) if table.numbers < self._table.numbers)
        last = next(((table, field) for table in earlier if (field := _field(table, path))), None)
        hint = f" Version {last[0].version} had it." if last else suggestion(path[-1], siblings)
        refused = replace(refused, arguments=refused.arguments | {"hint": hint})
        is_removed = last is not None and self._is_past(last[0]) and (last[1].deprecated or not self._covers)
        if self._is_exact or (is_removed and (self._is_locked or self._is_one_major)):
            yield refused
        elif self._covers or (last is None and closest(path[-1], siblings, _MISSPELT)):
            reason = f"tfknot has the schema of version {self._table.version}, and another may be in use"
            yield refused.in_doubt(reason).hiding(False)

    def _unknown(self, code: str, path: FieldPath, at: Attribute | Body, siblings: Iterable[str]) -> Refusals:
        refused = refusal(code, at, type=path[0], name=".".join(path[1:]), provider=self._source)
        return self._lacks(path, refused, siblings)

    def _schema(self, kind: str) -> Schema | None:
        return self._table.get(kind) if self._table else None

    def _is(self, table: Table) -> bool:
        """Without a lock file, `init` takes the newest release that the constraints allow."""
        if not all(satisfies(table.version, constraint) for constraint in self._constraints):
            return False
        is_last = (self._source, table.version) in _LAST_OF_THEIR_MAJOR
        return not can_be_met(
            [*self._constraints, f">= {table.numbers[0] + 1}.0.0" if is_last else f"> {table.version}"]
        )

    def _may_be(self, major: int) -> bool:
        return can_be_met([*self._constraints, f"~> {major}.0"])

    def _is_past(self, table: Table) -> bool:
        return not can_be_met([*self._constraints, f"< {table.numbers[0] + 1}.0.0"])

    @cached_property
    def _is_one_major(self) -> bool:
        return sum(map(self._may_be, {table.numbers[0] for table in self._tables})) == 1

    def check_block(self, kind: str, block: Body) -> Refusals:
        if schema := self._schema(kind):
            yield from self._check_body((kind,), block, schema.fields, _META[block.type])
            yield from self._check_ignored(kind, block)
        elif kind != "provider":
            yield from self._unknown("unknown-type", (kind,), block, self._table or ())

    def _check_ignored(self, kind: str, block: Body) -> Refusals:
        if block.type == "resource" and (ignored := block.lifecycle_setting("ignore_changes")):
            for item in ignored.value if isinstance(ignored.value, list) else ():
                if name := re.match(r"\w+", keyword(item)):
                    yield from self.check_attribute(kind, name[0], ignored)

    def check_attribute(self, kind: str, name: str, at: Attribute) -> Refusals:
        if (schema := self._schema(kind)) and name not in schema.fields:
            yield from self._unknown("unknown-attribute", (kind, name), at, schema.fields)

    def check_stored(self, stored: Objects, at: tuple[str, int], *, is_declared: bool) -> Refusals:
        kind = resource_type(stored.block)
        if schema := self._schema(kind):
            if self._covers and stored.schema_version > schema.version:
                yield Diagnostic.of("state-newer-than-provider", stored.block, at, provider=self._source)
        elif not is_declared:
            yield from self._lacks((kind,), Diagnostic.of("type-dropped", stored.block, at, provider=self._source), ())

    def check_new_type(self, stored: Objects, kind: str, at: tuple[str, int]) -> Refusals:
        """The old SDK gives a type no way to take over another's objects. A later release may have rewritten it."""
        if self._covers and (schema := self._schema(kind)) and schema.legacy:
            yield Diagnostic.of("moved-type-unsupported", stored.block, at, type=kind)

    def _check_body(self, path: FieldPath, block: Body, fields: dict[str, Field], meta: frozenset[str]) -> Refusals:
        written: list[tuple[str, Attribute | Body]] = [*block.attributes.items()]
        written += [(argument_name(inner), inner) for inner in block.blocks]
        is_sound = True
        for name, item in written:
            if name in meta:
                continue
            if (field := fields.get(name)) is None:
                is_sound = False
                yield from self._unknown("unsupported-argument", (*path, name), item, fields)
            elif self._is_exact and (expected := _misuse(field, item)):
                yield refusal("misused-argument", item, name=name, type=path[0], expected=expected)
            elif isinstance(item, Body) and field.block and not field.truncated:
                for content in item.children("content") if item.type == "dynamic" else [item]:
                    yield from self._check_body((*path, name), content, field.fields, frozenset())
        # A misspelt argument is one mistake. A provider asks for the settings that it lacks.
        names = {name for name, _ in written}
        if self._is_exact and is_sound and path[0] != "provider" and "_" not in names and not is_json(block):
            yield from _miscounted(path, block, fields, names)


def _misuse(field: Field, item: Attribute | Body) -> str:
    """How it has to be written, if it is not."""
    if isinstance(item, Body):
        # Providers on the old SDK let a list of objects be written as blocks.
        takes_blocks = field.block or (not field.nested_type and (field.nesting or "object" in str(field.spelling)))
        return "" if takes_blocks else "is an argument, so it needs an equals sign"
    if field.block and not is_json(item):
        return "is a block, so it takes no equals sign"
    is_written_out = isinstance(item.expression, nodes.Literal) and item.expression.value is not None
    return "is read-only" if is_written_out and not field.settable else ""


def _miscounted(path: FieldPath, block: Body, fields: dict[str, Field], written: set[str]) -> Refusals:
    for name, field in fields.items():
        if name not in written:
            if field.min_items if field.block else field.required:
                wanted = f"a {name} block" if field.block else name
                yield refusal("missing-argument", block, name=wanted, within=f"This {'.'.join(path)} block")
        elif field.block and (most := 1 if field.nesting == "single" else field.max_items):
            # Equal blocks of a set are one.
            for extra in block.children(name)[most : most + 1] if field.nesting != "set" else ():
                expected = f"is limited to {counted(most, 'block')}"
                yield refusal("misused-argument", extra, name=name, type=path[0], expected=expected)


def _field(table: Table, path: FieldPath) -> Field | None:
    schema = table.get(path[0])
    field = schema.as_field if schema else None
    for name in path[1:]:
        field = field.fields.get(name) if field else None
    return field
