"""Checks the form of the blocks and meta-arguments that the engine itself defines."""

import re
from collections.abc import Callable

from tfknot.addrs import has_keys, words_of
from tfknot.hcl import expressions as nodes
from tfknot.hcl.references import keyword
from tfknot.hcl.syntax import Attribute, Body
from tfknot.hcl.walker import references, split_target
from tfknot.planning.validation.diagnostics import Refusals, invalid, is_json, misplaced, missing, only_one, refusal
from tfknot.readers.configuration.vocabulary import KEYWORDS
from tfknot.readers.module_sources import is_registry_source

_PROVIDER_NAME = re.compile(r"[^\W_A-Z]++(?:-[^\W_A-Z]++)*+")
_ONLY_FOR_MANAGED = ("create_before_destroy", "prevent_destroy", "ignore_changes", "replace_triggered_by")
_REMOVED_PROVISIONERS = ("chef", "habitat", "puppet", "salt-masterless")
_PROVISIONER_KEYWORDS = {"when": KEYWORDS["provisioner", "when"], "on_failure": ("continue", "fail")}


def malformed(block: Body) -> Refusals:
    if check := _CHECKS.get(block.type):
        yield from check(block)


def constants(block: Body, *names: str) -> Refusals:
    for name in names:
        if (attribute := block.attributes.get(name)) and references(attribute.expression):
            yield invalid(attribute, name, "a constant, with no reference")


def provider_name(at: Body | Attribute, name: str) -> Refusals:
    if not _PROVIDER_NAME.fullmatch(name):
        yield refusal("invalid-provider-name", at, name=name)


def flags(block: Body, *names: str) -> Refusals:
    """OpenTofu takes expressions for some of these, so only what is written out is judged."""
    for name in names:
        match block.attributes.get(name):
            case Attribute(expression=nodes.Literal(value)) as given if value is not None and block.flag(name) is None:
                yield invalid(given, name, "true or false")


def conditions(block: Body, *types: str) -> Refusals:
    for rule in block.children(*types):
        yield from missing(rule, "condition", "error_message")
        if (condition := rule.attributes.get("condition")) and not references(condition.expression):
            yield refusal("constant-condition", condition, name=rule.type)


def _is_list_of(is_valid: Callable[[nodes.Expression], bool], attribute: Attribute) -> bool:
    return isinstance(attribute.expression, nodes.Tuple) and all(map(is_valid, attribute.expression.items))


def _resource(block: Body) -> Refusals:
    yield from _repetition(block)
    yield from _depends_on(block)
    if provider := block.attributes.get("provider"):
        yield from _provider_reference(provider)
    if not block.blocks:
        return
    yield from _reserved(block, "locals")
    for kind in ("lifecycle", "connection", "_"):
        yield from only_one(block.children(kind))
    for lifecycle in block.children("lifecycle"):
        yield from conditions(lifecycle, "precondition", "postcondition")
        yield from _lifecycle(lifecycle) if block.type == "resource" else _unmanaged_lifecycle(lifecycle, block.type)
    for provisioner in block.children("provisioner") if block.type == "resource" else ():
        yield from _provisioner(provisioner)
    yield from _dynamic_blocks(block)


def _repetition(block: Body) -> Refusals:
    places = [("count", block), ("for_each", block), *(("enabled", each) for each in block.children("lifecycle"))]
    given = [(name, body.attributes[name]) for name, body in places if name in body.attributes]
    if len(given) > 1:
        yield refusal("conflicting-arguments", given[1][1], name=given[0][0], other=given[1][0])


def _depends_on(block: Body) -> Refusals:
    attribute = block.attributes.get("depends_on")
    if attribute and not _is_list_of(_is_dependency, attribute):
        yield invalid(attribute, "depends_on", "a literal list of resources or modules, with no attributes")


def _is_dependency(item: nodes.Expression) -> bool:
    if isinstance(item, nodes.Literal):
        return isinstance(item.value, str)
    found = references(item)
    if len(found) != 1 or found[0].node is not item:
        return False
    names, rest = split_target(found[0].steps)
    has_attribute = any(isinstance(step, str) for step in rest)
    return bool(names) and names[0] != "action" and (names[0] == "module" or not has_attribute)


def _provider_reference(attribute: Attribute) -> Refusals:
    match attribute.expression:
        case nodes.Variable() | nodes.Access(nodes.Variable() | nodes.Literal(None)) | nodes.Literal(str() | None):
            name = words_of(keyword(attribute.value))[0]
            if name in ("var", "local", "each"):
                yield invalid(attribute, "provider", "the name of a provider configuration, such as aws.west")
            elif name and not has_keys(name):
                yield from provider_name(attribute, name)
        case _ if not is_json(attribute):
            yield invalid(attribute, "provider", "the name of a provider configuration, such as aws.west")


def _reserved(block: Body, *types: str) -> Refusals:
    return (misplaced(inner, f"a {inner.type} block", f"a {block.type} block") for inner in block.children(*types))


def _not_allowed(block: Body, within: str, *names: str) -> Refusals:
    return (misplaced(block.attributes[name], name, within) for name in names if name in block.attributes)


def _lifecycle(lifecycle: Body) -> Refusals:
    yield from flags(lifecycle, "create_before_destroy", "prevent_destroy")
    yield from constants(lifecycle, "create_before_destroy")
    ignored = lifecycle.attributes.get("ignore_changes")
    if ignored and keyword(ignored.value) != "all" and not _is_list_of(_is_argument_path, ignored):
        yield invalid(ignored, "ignore_changes", "the keyword all, or a literal list of arguments")
    triggers = lifecycle.attributes.get("replace_triggered_by")
    if triggers and not _is_list_of(_is_trigger, triggers):
        expected = "a list of resources or their attributes, with no computed key but count.index or each.key"
        yield invalid(triggers, "replace_triggered_by", expected)


def _is_argument_path(item: nodes.Expression) -> bool:
    match item:
        case nodes.Literal(value):
            return value != "*"
        case nodes.Access(_, steps):
            return len(references(item)) <= 1 and not any(isinstance(step, nodes.Splat) for step in steps)
    return isinstance(item, nodes.Variable)


def _is_trigger(item: nodes.Expression) -> bool:
    if isinstance(item, nodes.Literal):
        return isinstance(item.value, str)
    targets = [split_target(each.steps)[0] for each in references(item)]
    others = [names for names in targets if names not in (["count", "index"], ["each", "key"], ["each", "value"])]
    not_resources = ("var", "local", "module", "each", "count", "path", "terraform", "self")
    return bool(others) and all(names and names[0] not in not_resources for names in others)


def _unmanaged_lifecycle(lifecycle: Body, kind: str) -> Refusals:
    within = "a data source" if kind == "data" else "an ephemeral resource"
    yield from _not_allowed(lifecycle, within, *_ONLY_FOR_MANAGED)
    yield from (misplaced(inner, inner.type, within) for inner in lifecycle.children("action_trigger"))


def _provisioner(block: Body) -> Refusals:
    if block.labels and block.labels[0] in _REMOVED_PROVISIONERS:
        yield refusal("provisioner-removed", block, name=block.labels[0])
    for name, words in _PROVISIONER_KEYWORDS.items():
        if name in block.attributes and keyword(block.get(name)) not in words:
            yield invalid(block.attributes[name], name, " or ".join(words))
    yield from _reserved(block, "lifecycle")
    for kind in ("connection", "_"):
        yield from only_one(block.children(kind))


def _dynamic_blocks(block: Body) -> Refusals:
    for inner in block.blocks:
        if inner.type == "dynamic":
            yield from missing(inner, "for_each")
            yield from only_one(inner.children("content"))
            if not inner.children("content"):
                yield refusal("missing-argument", inner, name="a content block", within="This dynamic block")
            if inner.labels == ("lifecycle",) and block.type == "resource":
                yield misplaced(inner, "lifecycle", "a dynamic block")
        yield from _dynamic_blocks(inner)


def _module(block: Body) -> Refusals:
    yield from missing(block, "source")
    yield from _repetition(block)
    yield from _depends_on(block)
    yield from _reserved(block, "locals", "provider")
    source, version = block.get("source"), block.attributes.get("version")
    if version and isinstance(version.value, str) and isinstance(source, str) and not is_registry_source(source):
        yield misplaced(version, "version", "a call of a module that is not from a registry")
    for name in ("source", "version"):
        match block.attributes.get(name):
            case Attribute(expression=nodes.FunctionCall("sensitive")) as attribute:
                yield invalid(attribute, name, "a value that is not sensitive")
    if (passed := block.attributes.get("providers")) and not isinstance(passed.expression, nodes.Object):
        yield invalid(passed, "providers", "a literal map of provider configurations")


def _provider(block: Body) -> Refusals:
    yield from provider_name(block, block.labels[0])
    yield from _not_allowed(block, "a provider block", "count", "depends_on", "source")
    yield from _reserved(block, "lifecycle", "locals")
    yield from missing(block, "alias") if "for_each" in block.attributes else ()


def _output(block: Body) -> Refusals:
    yield from missing(block, "value")
    yield from _depends_on(block)
    yield from flags(block, "sensitive", "ephemeral")
    yield from conditions(block, "precondition")
    yield from _reserved(block, "postcondition")
    if block.get("deprecated") == "":
        yield invalid(block.attributes["deprecated"], "deprecated", "a message that is not empty")


def _check(block: Body) -> Refusals:
    yield from conditions(block, "assert")
    if not block.children("assert"):
        yield refusal("missing-argument", block, name="an assert block", within="This check block")
    yield from only_one(block.children("data"))
    for data in block.children("data"):
        yield from _resource(data)
        yield from _not_allowed(data, "a check's data source", "count", "for_each")


_CHECKS: dict[str, Callable[[Body], Refusals]] = {
    **dict.fromkeys(("resource", "data", "ephemeral"), _resource),
    "module": _module,
    "provider": _provider,
    "output": _output,
    "check": _check,
    "action": _repetition,
    "locals": lambda block: _reserved(block, *(inner.type for inner in block.blocks)),
}
