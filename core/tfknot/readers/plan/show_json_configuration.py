"""The `configuration` part of plan JSON. It has references, but no locals, lifecycle blocks or positions."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from tfknot.addrs import (
    LocalProvider,
    ModulePath,
    ProviderAddress,
    Resource,
    join,
    parent_module,
    parse_module,
    parse_provider,
)
from tfknot.hcl.references import reference_from_text
from tfknot.model import Configuration, Declaration, Module, Reference, Via
from tfknot.readers.module_sources import cleaned_source


class _Repeatable(Struct, kw_only=True):
    expressions: dict[str, Any] | None = None
    count_expression: Any = None
    for_each_expression: Any = None
    depends_on: list[str] | None = None


class _Resource(_Repeatable):
    type: str
    name: str
    mode: str = "managed"
    provider_config_key: str = ""
    provisioners: list[_Repeatable] | None = None


class _Output(_Repeatable):
    expression: Any = None


class _Call(_Repeatable):
    module: "_Module | None" = None
    source: str | None = None


class _Module(Struct):
    resources: list[_Resource] | None = None
    outputs: dict[str, _Output] | None = None
    module_calls: dict[str, _Call] | None = None
    variables: dict[str, Any] | None = None
    actions: list[Any] | None = None

    @property
    def has_actions(self) -> bool:
        return bool(self.actions) or any(
            call.module and call.module.has_actions for call in (self.module_calls or {}).values()
        )


class _Provider(Struct):
    name: str = ""
    full_name: str = ""
    alias: str = ""
    module_address: str = ""
    expressions: dict[str, Any] | None = None


class JsonConfiguration(Struct):
    """The `configuration` member of plan JSON."""

    provider_config: dict[str, _Provider] | None = None
    root_module: _Module | None = None


def read_json_configuration(
    document: JsonConfiguration | None, default_providers: dict[Resource, str]
) -> tuple[Configuration | None, dict[Resource, str]]:
    """The configuration, and the provider configuration of each block in it."""
    if document is None or document.root_module is None:
        return None, {}
    modules: dict[str, Module] = {}
    keys: dict[Resource, tuple[str, str]] = {}
    pending = [("", document.root_module)]
    while pending:
        path, module = pending.pop()
        modules[path] = Module({item.name: item for item in _declarations(module)}, {})
        keys |= {Resource(join(path, _name(item))): (path, _local_provider(item)) for item in module.resources or ()}
        for name, call in (module.module_calls or {}).items():
            pending.append((parse_module(join(path, f"module.{name}")), call.module or _Module()))

    _declare_providers(document.provider_config or {}, modules)
    return Configuration(modules, complete=False), _resolve_providers(keys, modules, default_providers)


def _declare_providers(providers: dict[str, _Provider], modules: dict[str, Module]) -> None:
    for provider in providers.values():
        owner = modules.get(provider.module_address)
        if owner is None:
            continue
        if provider.full_name:
            owner.provider_sources[provider.name] = provider.full_name
        # A child module's entry with no arguments only records that the module needs the provider.
        if provider.expressions or not provider.module_address:
            name = join("provider", provider.name, provider.alias)
            owner.declarations[name] = Declaration("provider", name, references=tuple(_arguments(provider.expressions)))


def _resolve_providers(
    keys: dict[Resource, tuple[str, str]], modules: dict[str, Module], default_providers: dict[Resource, str]
) -> dict[Resource, str]:
    """`keys` holds each block's module and the local name of its provider."""
    providers = {}
    for block, (path, local) in keys.items():
        name, alias = LocalProvider.parse(local)
        while path and f"provider.{local}" not in modules[path].declarations:
            path = parent_module(path)
        known = default_providers.get(block)
        source = parse_provider(known).source if known else modules[path].provider_sources.get(name, name)
        modules[path].provider_sources.setdefault(name, source)
        providers[block] = str(parse_provider(str(ProviderAddress(ModulePath(path), source, alias))))
    return providers


def _name(resource: _Resource) -> str:
    return join("" if resource.mode == "managed" else resource.mode, resource.type, resource.name)


def _local_provider(resource: _Resource) -> str:
    return resource.provider_config_key.rpartition(":")[2] or resource.type.partition("_")[0]


def _declarations(module: _Module) -> Iterator[Declaration]:
    for resource in module.resources or ():
        references = _references_of(resource)
        for provisioner in resource.provisioners or ():
            references += _references(provisioner.expressions, (), "provisioner")
        yield Declaration(
            "resource" if resource.mode == "managed" else "data" if resource.mode == "data" else "ephemeral",
            _name(resource),
            references=tuple(references),
            provider=_local_provider(resource),
            arguments=tuple(resource.expressions or ()),
            repetition="count" if resource.count_expression else "for_each" if resource.for_each_expression else "",
        )
    for name, call in (module.module_calls or {}).items():
        yield Declaration(
            "module", f"module.{name}", references=tuple(_references_of(call)), source=cleaned_source(call.source or "")
        )
    for name, output in (module.outputs or {}).items():
        references = _references(output.expression, (), "value") + _references_of(output)
        yield Declaration("output", f"output.{name}", references=tuple(references))
    for name in module.variables or ():
        yield Declaration("variable", f"var.{name}")


def _references_of(item: _Repeatable) -> list[Reference]:
    return [
        *_arguments(item.expressions),
        *_references(item.count_expression, (), "count"),
        *_references(item.for_each_expression, (), "for_each"),
        *_named(item.depends_on or [], (), "depends_on"),
    ]


def _arguments(expressions: dict[str, Any] | None) -> Iterator[Reference]:
    for name, expression in (expressions or {}).items():
        yield from _references(expression, (name,), "value")


def _references(expression: Any, into: tuple[str, ...], via: Via) -> list[Reference]:
    if isinstance(expression, dict):
        names = expression.get("references")
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return _named(names, into, via)
        expression = [value for name, value in expression.items() if name != "constant_value"]
    if not isinstance(expression, list):
        return []
    return [reference for item in expression for reference in _references(item, into, via)]


def _named(names: list[str], into: tuple[str, ...], via: Via) -> list[Reference]:
    """An expression lists each reference in full and then its shorter forms, which are no references of their own."""
    full = [
        name
        for name, previous in zip(names, ["", *names], strict=False)
        if via == "depends_on" or not previous.startswith((name + ".", name + "["))
    ]
    return [reference for name in full if (reference := reference_from_text(name, into, via))]
