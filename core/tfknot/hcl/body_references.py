"""Collects the references and the volatile calls in a block's arguments and nested blocks."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec.structs import replace

from tfknot.addrs import kind_of
from tfknot.hcl.references import key_references, keyword, listed_references, references_in
from tfknot.hcl.syntax import Attribute, Body, argument_name
from tfknot.hcl.walker import calls
from tfknot.model import ActionTrigger, Reference, Via

REPETITIONS: tuple[Literal["count", "for_each"], ...] = ("count", "for_each")
_VOLATILE = frozenset({"bcrypt", "plantimestamp", "timestamp", "uuid"})
_AFTER_THE_PLAN = ("lifecycle", "provisioner", "connection")


def body_references(
    body: Body, via: Via, skip: Iterable[str] = (), into: tuple[str, ...] = (), bound: tuple[str, ...] = ()
) -> Iterator[Reference]:
    for name, attribute in body.attributes.items():
        if name not in skip:
            yield from references_in(attribute, (*into, name), via, bound)
    for block in body.blocks:
        if block.type in skip:
            continue
        inner = (*into, argument_name(block))
        if block.type != "dynamic":
            yield from body_references(block, via, into=inner, bound=bound)
            continue
        if collection := block.attributes.get("for_each"):
            yield from (replace(ref, into=inner, whole=False) for ref in references_in(collection, inner, via, bound))
        iterator = keyword(block.get("iterator")) or inner[-1]
        if labels := block.attributes.get("labels"):
            yield from references_in(labels, inner, via, (*bound, iterator))
        for content in block.children("content"):
            yield from body_references(content, via, into=inner, bound=(*bound, iterator))


def nested_references(body: Body, via: Via, *types: str) -> Iterator[Reference]:
    for block in body.children(*types):
        yield from body_references(block, via)


def meta_references(block: Body) -> Iterator[Reference]:
    for name in REPETITIONS:
        if name in block.attributes:
            yield from references_in(block.attributes[name], (), name)
    yield from listed_references(block.attributes.get("depends_on"), "depends_on")
    for lifecycle in block.children("lifecycle"):
        # OpenTofu's `enabled` is a count of one or none.
        if enabled := lifecycle.attributes.get("enabled"):
            yield from (replace(item, into=("enabled",)) for item in references_in(enabled, (), "count"))
    passed = block.get("providers") if block.type == "module" else None
    for provider in passed.values() if isinstance(passed, dict) else [block.get("provider")]:
        yield from key_references(provider, block.file, "provider_key")


def action_triggers(lifecycle: Body) -> Iterator[ActionTrigger]:
    for block in lifecycle.children("action_trigger"):
        events = block.get("events")
        timings = {keyword(event).partition("_")[0] for event in (events if isinstance(events, list) else ())}
        condition = block.attributes.get("condition")
        deciders = tuple(references_in(condition, (), "condition")) if condition else ()
        for action in listed_references(block.attributes.get("actions"), "action_trigger"):
            if kind_of(action.target) == "action":
                yield ActionTrigger((action, *deciders), "before" in timings, "after" in timings)


def is_volatile(attribute: Attribute) -> bool:
    """Whether it calls a function whose result is new in every plan."""
    return calls(attribute, _VOLATILE)


def volatile_arguments(body: Body) -> Iterator[str]:
    yield from (name for name, attribute in body.attributes.items() if is_volatile(attribute))
    for block in body.blocks:
        if block.type not in _AFTER_THE_PLAN and any(volatile_arguments(block)):
            yield argument_name(block)
