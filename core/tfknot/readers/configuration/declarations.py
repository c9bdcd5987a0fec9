"""Reduces the parsed files of one module to its declarations and their references."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from tfknot.addrs import Key, without_keys
from tfknot.hcl.body_references import (
    REPETITIONS,
    action_triggers,
    body_references,
    is_volatile,
    meta_references,
    nested_references,
    volatile_arguments,
)
from tfknot.hcl.collection import collection_kind, literal_size
from tfknot.hcl.references import key_references, keyword, listed_references, references_in
from tfknot.hcl.syntax import Attribute, Body, Value, argument_name
from tfknot.model import Declaration, DeclarationKind, Diagnostic, Module, Reference, Via
from tfknot.model.places import Numbering, account_and_region
from tfknot.readers.configuration.merging import MergedModule, declared_name
from tfknot.readers.configuration.output_uses import output_uses
from tfknot.readers.configuration.vocabulary import unknown_in
from tfknot.readers.module_sources import asked_version, cleaned_source

_RESOURCE_KINDS: dict[str, DeclarationKind] = {"resource": "resource", "data": "data", "ephemeral": "ephemeral"}
_UNDECLARED = ("each.value", "provider.")
_META = frozenset({"count", "for_each", "depends_on"})
META_ARGUMENTS = _META | {"provider", "lifecycle", "provisioner", "connection"}


class ModuleCall(NamedTuple):
    """The source and version that a `module` block asks for. A source can hold credentials, so it is never stored."""

    source: str
    version: str

    @property
    def is_local(self) -> bool:
        return self.source.replace("\\", "/").startswith(("./", "../"))


COMPUTED = ModuleCall("", "")
"""A call whose source or version is an expression that has not been evaluated."""


def read_module(merged: MergedModule, number: Numbering) -> tuple[Module, dict[str, ModuleCall]]:
    """The module, and where each module that it calls comes from."""
    blocks, moves, removals = merged.blocks, merged.of_type("moved"), merged.of_type("removed")
    found = {f"local.{name}": _local(f"local.{name}", value) for name, value in merged.local_values.items()}
    for name, block in blocks.items():
        found.update((item.name, item) for item in _declare(name, block, number))
    found.update((item.name, item) for item in map(_action, merged.of_type("action")))
    module = Module(
        {name: _with_declared_references(item, found) for name, item in found.items()},
        dict(_provider_sources(merged)),
        moves=tuple((keyword(block.get("from")), keyword(block.get("to"))) for block in moves),
        move_lines=tuple((block.file, block.line) for block in moves),
        forgotten=_removed(removals, destroy=False),
        destroyed=_removed(removals, destroy=True),
        removed_by_default=_removed(removals, destroy=None),
        imports=_imports(merged.of_type("import"), found),
        output_uses=output_uses(merged),
        diagnostics=(*unknown_in(merged), *_dangling_depends_on(found)),
    )
    return module, {name: _call(block) for name, block in blocks.items() if block.type == "module"}


def _call(block: Body) -> ModuleCall:
    source, version = block.get("source"), block.get("version") if "version" in block.attributes else ""
    return ModuleCall(source, version) if isinstance(source, str) and isinstance(version, str) else COMPUTED


def _declared(references: Iterable[Reference], names: Container[str]) -> tuple[Reference, ...]:
    """What is not declared here is a loop variable or a mistake; either way it is no edge."""
    return tuple(item for item in references if item.target in names or item.target.startswith(_UNDECLARED))


def _dangling_depends_on(declarations: dict[str, Declaration]) -> Iterator[Diagnostic]:
    """Nothing evaluates `depends_on`, so no failing expression would show these."""
    for item in (item for declaration in declarations.values() for item in declaration.references):
        if item.via == "depends_on" and not _declared([item], declarations):
            yield Diagnostic.of("undeclared-depends-on", item.target, (item.file, item.line))


def _with_declared_references(item: Declaration, names: Container[str]) -> Declaration:
    triggers = tuple(
        replace(trigger, references=_declared(trigger.references, names))
        for trigger in item.action_triggers
        if trigger.references[0].target in names
    )
    return replace(item, references=_declared(item.references, names), action_triggers=triggers)


def _imports(blocks: list[Body], names: Container[str]) -> dict[str, tuple[Reference, ...]]:
    found: dict[str, tuple[Reference, ...]] = {}
    for block in blocks:
        keys = key_references(block.get("to"), block.file, "import_key")
        references = _declared((*body_references(block, "import", skip={"to", "provider"}), *keys), names)
        target = without_keys(keyword(block.get("to")))
        found[target] = (*found.get(target, ()), *references)
    return found


def _local(name: str, value: Attribute) -> Declaration:
    references, volatile = tuple(references_in(value, (), "value")), ("value",) if is_volatile(value) else ()
    position = (name, value.file, value.line)
    return Declaration("local", *position, references, collection=collection_kind(value), volatile=volatile)


def _declare(name: str, block: Body, number: Numbering) -> Iterator[Declaration]:
    position = (name, block.file, block.line)
    if block.type in _RESOURCE_KINDS:
        yield _resource(name, block)
    elif block.type == "module":
        passed, call = block.get("providers"), _call(block)
        providers = {key: _provider_name(name) for key, name in passed.items()} if isinstance(passed, dict) else None
        own = body_references(block, "value", skip=_META | {"source", "version", "providers", "lifecycle"})
        yield Declaration(
            "module",
            *position,
            (*own, *meta_references(block)),
            passed_providers=providers,
            repetition=_repetition(block),
            collection=collection_kind(block.attributes.get("for_each")),
            literal_size=literal_size(block),
            source=cleaned_source(call.source),
            version=asked_version(*call),
            volatile=tuple(volatile_arguments(block)),
        )
    elif block.type == "provider":
        own = body_references(block, "value", skip=_META | {"alias", "version"})
        references = (*(replace(item, into=item.into[:1]) for item in own), *meta_references(block))
        arguments = _arguments(block, {"alias", "version"})
        yield Declaration("provider", *position, references, arguments=arguments, place=_place(block, number))
    elif block.type == "variable":
        rules, has_rules = nested_references(block, "validation", "validation"), bool(block.children("validation"))
        collection = collection_kind(block.attributes.get("type"))
        yield Declaration("variable", *position, tuple(rules), has_conditions=has_rules, collection=collection)
    elif block.type == "output":
        value = references_in(block.attributes["value"], (), "value") if "value" in block.attributes else ()
        references = (*value, *meta_references(block), *nested_references(block, "condition", "precondition"))
        yield Declaration("output", *position, references, volatile=tuple(volatile_arguments(block)))
    else:
        scoped = [replace(_resource(declared_name(data), data), check=name) for data in block.children("data")]
        reads = [Reference(data.name, via="condition", file=data.file, line=data.line) for data in scoped]
        yield from scoped
        yield Declaration("check", *position, (*nested_references(block, "condition", "assert"), *reads))


def _resource(name: str, block: Body) -> Declaration:
    references = [*body_references(block, "value", skip=META_ARGUMENTS), *meta_references(block)]
    references += nested_references(block, "provisioner", "connection")
    for provisioner in block.children("provisioner"):
        on_destroy = keyword(provisioner.get("when")) == "destroy"
        via: Via = "destroy-provisioner" if on_destroy else "provisioner"
        references += body_references(provisioner, via, skip={"when", "on_failure"})
        if on_destroy:
            references += nested_references(block, via, "connection")

    lifecycle = next(iter(block.children("lifecycle")), Body("lifecycle", (), "", 0))
    references += listed_references(lifecycle.attributes.get("replace_triggered_by"), "replace_triggered_by")
    references += nested_references(lifecycle, "condition", "precondition", "postcondition")
    return Declaration(
        _RESOURCE_KINDS[block.type],
        name,
        block.file,
        block.line,
        tuple(map(_without_map_keys, references)),
        provider=_provider_name(block.get("provider")) or block.labels[0].partition("_")[0],
        arguments=_arguments(block, META_ARGUMENTS),
        repetition=_repetition(block),
        collection=collection_kind(block.attributes.get("for_each")),
        literal_size=literal_size(block),
        first_keys=_first_keys(block) if any(item.target == name for item in references) else (),
        create_before_destroy=bool(lifecycle.flag("create_before_destroy")),
        ignore_changes=_ignored(lifecycle.get("ignore_changes")),
        has_conditions=bool(lifecycle.children("precondition", "postcondition")),
        skip_destroy=_destroys(block) is False,
        action_triggers=tuple(action_triggers(lifecycle)),
        volatile=tuple(volatile_arguments(block)),
    )


def _action(block: Body) -> Declaration:
    settings = map(_without_map_keys, nested_references(block, "value", "config"))
    return Declaration(
        "action",
        declared_name(block),
        block.file,
        block.line,
        (*settings, *meta_references(block)),
        provider=_provider_name(block.get("provider")) or "".join(block.labels[:1]).partition("_")[0],
        repetition=_repetition(block),
    )


def _without_map_keys(reference: Reference) -> Reference:
    """Below an argument's name come the keys of maps, which end up in the state as values."""
    if reference.via == "for_each":
        return reference
    return replace(reference, into=reference.into[:1], whole=False, keyed=False)


def _ignored(listed: Value) -> tuple[str, ...]:
    if isinstance(listed, list):
        return tuple(without_keys(keyword(item)) for item in listed)
    return ("*",) if listed else ()


def _first_keys(block: Body) -> tuple[Key, ...]:
    count, collection = block.get("count"), block.get("for_each")
    if isinstance(count, int):
        return (0, 1)[:count]
    keys = collection if isinstance(collection, dict | list) else ()
    return tuple(dict.fromkeys(key for key in keys if isinstance(key, str)))[:2]


def _repetition(block: Body) -> Literal["", "count", "for_each"]:
    return next((name for name in REPETITIONS if name in block.attributes), "")


def _arguments(block: Body, skip: Iterable[str]) -> tuple[str, ...]:
    names = dict.fromkeys((*block.attributes, *map(argument_name, block.blocks)))
    return tuple(name for name in names if name not in skip)


def _provider_name(value: Value) -> str:
    name = without_keys(keyword(value))
    return name if re.fullmatch(r"[\w-]+(\.[\w-]+)?", name) else ""


def _place(provider: Body, number: Numbering) -> tuple[int, int]:
    role = next((block.get("role_arn") for block in provider.children("assume_role")), None)
    account = account_and_region(role)[0] or provider.get("project") or provider.get("subscription_id")
    return number(account), number(provider.get("region"))


def _provider_sources(merged: MergedModule) -> Iterator[tuple[str, str]]:
    for name, entry in merged.required_providers().items():
        source = entry.value.get("source") if isinstance(entry.value, dict) else None
        if isinstance(source, str) and re.fullmatch(r"[\w.:/-]+", source):
            yield name, source.lower()


def _removed(blocks: list[Body], destroy: bool | None) -> tuple[str, ...]:
    return tuple(keyword(block.get("from")) for block in blocks if _destroys(block) is destroy)


def _destroys(block: Body) -> bool | None:
    """What its `lifecycle` says, if anything."""
    said = next((lifecycle.get("destroy") for lifecycle in block.children("lifecycle")), None)
    return None if said is None else said not in (False, "false", "0")
