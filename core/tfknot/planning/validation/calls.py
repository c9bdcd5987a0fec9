"""Checks each module call against the module that it calls: its arguments, and the providers that it passes."""

from tfknot.addrs import LocalProvider, label_of
from tfknot.hcl.references import keyword
from tfknot.hcl.syntax import Body
from tfknot.model import Declaration, Module
from tfknot.planning.validation.diagnostics import Refusals, closest, refusal, suggestion
from tfknot.readers.configuration.merging import MergedModule
from tfknot.readers.configuration.requirements import provider_source

_META = {"source", "version", "count", "for_each", "depends_on", "providers", "ignore_nested_deprecations"}


class Callee:
    """What a module asks of its callers."""

    def __init__(self, merged: MergedModule, model: Module) -> None:
        self.model = model
        self.variables = {block.labels[0]: block for block in merged.blocks.values() if block.type == "variable"}
        self.required = [name for name, block in self.variables.items() if "default" not in block.attributes]
        providers = {label_of(name): block for name, block in merged.blocks.items() if block.type == "provider"}
        self.configured = [name for name, own in providers.items() if own.blocks or set(own.attributes) - {"alias"}]
        """An empty provider block only stands for one that is passed."""
        self.declared = set(providers)
        self.aliases = [
            keyword(alias)
            for entry in merged.required_providers().values()
            if isinstance(entry.value, dict) and isinstance(aliases := entry.value.get("configuration_aliases"), list)
            for alias in aliases
        ]


def wrong_arguments(call: Body, name: str, callee: Callee) -> Refusals:
    given = {argument: value for argument, value in call.attributes.items() if argument not in _META}
    for escaped in call.children("_"):
        given |= escaped.attributes
    unset = [variable for variable in callee.variables if variable not in given]
    misspelt = set()
    for argument, attribute in given.items():
        if argument not in callee.variables and argument != "_":
            misspelt.add(closest(argument, unset))
            hint = suggestion(argument, unset)
            yield refusal("unknown-module-argument", attribute, name=argument, module=name, hint=hint)
    for variable in callee.required:
        if variable not in given and variable not in misspelt:
            yield refusal("missing-module-argument", call, name=variable, module=name)


def wrong_providers(call: Body, declaration: Declaration, caller: Module, callee: Callee) -> Refusals:
    name, passed = declaration.name, declaration.passed_providers or {}
    at = call.attributes.get("providers", call)
    if "providers" in call.attributes and declaration.passed_providers is None:
        return
    for alias in callee.aliases:
        if alias not in passed and alias not in callee.configured and LocalProvider.parse(alias).alias:
            yield refusal("provider-not-passed", at, name=alias, module=name)
    for inner, outer in passed.items():
        if inner in callee.configured:
            yield refusal("provider-overridden", at, name=inner, module=name)
        inner_name, outer_name = LocalProvider.parse(inner).name, LocalProvider.parse(outer).name
        # Where a module does not name a provider's source, the engine infers it in several ways.
        if inner_name == outer_name and inner_name in callee.model.provider_sources.keys() & caller.provider_sources:
            wanted, given = provider_source(callee.model, inner_name), provider_source(caller, outer_name)
            if wanted != given:
                yield refusal("provider-mismatch", at, name=outer, module=name, wanted=wanted, given=given)


def forbids_providers(call: Body) -> str:
    """The meta-argument, if any, under which no module may have a provider configuration of its own."""
    return next((name for name in ("count", "for_each", "depends_on") if call.get(name) not in (None, [])), "")
