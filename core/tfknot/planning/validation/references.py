"""Checks that each reference names something that is declared, and may be used where it stands."""

from collections.abc import Callable, Container, Iterable
from typing import NamedTuple

from tfknot.addrs import kind_of
from tfknot.graph.configuration.nodes import RESOURCE_KINDS
from tfknot.hcl import expressions as nodes
from tfknot.hcl.references import keyword, listed_references
from tfknot.hcl.syntax import Attribute, Body, Index, TraversalStep, argument_name
from tfknot.hcl.walker import split_target, walk
from tfknot.model import Declaration, Diagnostic, Module
from tfknot.planning.validation.diagnostics import Refusals, is_json, refusal, suggestion
from tfknot.planning.validation.features import Features

# These hold keywords and addresses, and have checks of their own.
_NOT_VALUES = {
    **dict.fromkeys(("resource", "data", "ephemeral", "action"), ("provider", "depends_on")),
    "module": ("providers", "depends_on"),
    "output": ("type", "depends_on"),
    "provider": ("alias", "depends_on"),
    "variable": ("type", "default"),
    "import": ("to", "provider"),
}
_AMBIENT = {"path": ("module", "root", "cwd"), "count": ("index",), "each": ("key", "value")}
_NEEDS = {
    "count": "in a block that has count",
    "each": "in a block that has for_each",
    "self": "in a provisioner, a connection or a postcondition",
}
_AT_DESTROY = ("self", "count", "path", "terraform", "tofu")
_MOST_HINTS = 20


class _Place(NamedTuple):
    """What may be named where an expression stands."""

    given: frozenset[str] = frozenset()
    """Which of `count`, `each` and `self`."""
    iterators: frozenset[str] = frozenset()
    at_destroy: bool = False
    excluded: str = ""
    """In a condition, the resource that it belongs to."""


class ReferenceCheck:
    """Checks the expressions of one module."""

    def __init__(
        self, module: Module, features: Features, check_attribute: Callable[[Declaration, str, Attribute], Refusals]
    ) -> None:
        self._declared = module.declarations
        self._check_attribute = check_attribute
        self._features = features
        self._hints_left = _MOST_HINTS

    def of_block(self, name: str, block: Body) -> Refusals:
        given = {word for word, meta in (("count", "count"), ("each", "for_each")) if meta in block.attributes}
        place = _Place(frozenset(given))
        skipped = _NOT_VALUES.get(block.type, ())
        for argument, attribute in block.attributes.items():
            if argument not in skipped and type(attribute.expression) is not nodes.Literal:
                yield from self._expression(attribute, _Place() if argument in ("count", "for_each") else place)
        for inner in block.blocks:
            if (block.type, inner.type) == ("check", "data"):
                yield from self.of_block("", inner)
            elif inner.type == "lifecycle":
                yield from self._lifecycle(name, inner, place)
            elif (block.type, inner.type) == ("resource", "provisioner"):
                yield from self._provisioner(block, inner, place)
            # A connection is only read for a provisioner, and an action's arguments have names of their own.
            elif (block.type, inner.type) != ("resource", "connection") and block.type != "action":
                yield from self._body(inner, place)

    def _lifecycle(self, name: str, lifecycle: Body, place: _Place) -> Refusals:
        if enabled := lifecycle.attributes.get("enabled"):
            yield from self._expression(enabled, _Place())
        # The engine looks at a trigger once for each instance, and there may be none.
        if not place.given and (triggers := lifecycle.attributes.get("replace_triggered_by")):
            for trigger in listed_references(triggers, "replace_triggered_by"):
                if trigger.target not in self._declared and kind_of(trigger.target) == "resource":
                    yield self._undeclared(trigger.target, triggers)
        for rule in lifecycle.children("precondition", "postcondition"):
            given = place.given | {"self"} if rule.type == "postcondition" else place.given
            yield from self._body(rule, _Place(given, excluded=name))

    def _provisioner(self, resource: Body, provisioner: Body, place: _Place) -> Refusals:
        place = _Place(place.given | {"self"}, at_destroy=keyword(provisioner.get("when")) == "destroy")
        yield from self._body(provisioner, place, skipped=("when", "on_failure"))
        for connection in resource.children("connection"):
            yield from self._body(connection, place)

    def _body(self, block: Body, place: _Place, skipped: Container[str] = ()) -> Refusals:
        if block.type == "dynamic":
            if collection := block.attributes.get("for_each"):
                yield from self._expression(collection, place)
            iterator = keyword(block.get("iterator")) or argument_name(block)
            place, skipped = place._replace(iterators=place.iterators | {iterator}), ("for_each", "iterator")
        for name, attribute in block.attributes.items():
            if name not in skipped and type(attribute.expression) is not nodes.Literal:
                yield from self._expression(attribute, place)
        for inner in block.blocks:
            yield from self._body(inner, place)

    def _expression(self, attribute: Attribute, place: _Place) -> Refusals:
        """The engine looks up every reference first, so `try` and a branch that is not taken hide none."""
        for item in walk(attribute.expression, place.iterators):
            if item.root:
                at = attribute if item.root.line == attribute.line else attribute._replace(line=item.root.line)
                yield from self._reference(item.steps, at, place)
            # A dynamic block may have no turns.
            elif type(item.node) is nodes.FunctionCall and not place.iterators:
                yield from self._features.check_call(item, item.node, attribute)

    def _reference(self, steps: tuple[TraversalStep, ...], at: Attribute, place: _Place) -> Iterable[Diagnostic]:
        first, (names, rest) = str(steps[0]), split_target(steps)
        name = ".".join(names) or first
        if place.at_destroy and first not in _AT_DESTROY and name != "each.key":
            return [refusal("destroy-provisioner-refers", at, name=name)]
        if target := self._declared.get(name):
            if name == place.excluded and not target.repetition:
                return [refusal("condition-refers-to-itself", at, name=name)]
            if target.kind in RESOURCE_KINDS:
                return self._resource(target, rest, at)
            if target.kind in ("variable", "local", "module", "action"):
                return ()
        if first in _NEEDS and first not in place.given:
            return [refusal("reference-out-of-place", at, name=name, where=_NEEDS[first])]
        if first in ("self", "terraform", "tofu") or (names and names[1] in _AMBIENT.get(first, ())):
            return self._features.check(name, at)
        # In JSON, a dynamic block inside one of a provider's blocks looks like any object.
        if is_json(at) and (len(steps) == 1 or steps[1] in ("key", "value")):
            return ()
        return [self._undeclared(name, at)]

    def _undeclared(self, name: str, at: Attribute) -> Diagnostic:
        # Looking for a near match is slow, and a file that is missing leaves thousands of references.
        self._hints_left -= 1
        alike = (other for other in self._declared if kind_of(other) == kind_of(name))
        hint = suggestion(name, alike) if self._hints_left >= 0 else ""
        return refusal("undeclared-reference", at, name=name, hint=hint)

    def _resource(self, target: Declaration, rest: tuple[TraversalStep, ...], at: Attribute) -> Refusals:
        has_key = bool(rest) and isinstance(rest[0], Index)
        if has_key and not target.repetition:
            yield refusal("unexpected-instance-key", at, name=target.name)
        elif rest[has_key:] and isinstance(attribute := rest[has_key], str):
            if target.repetition and not has_key:
                yield refusal("missing-instance-key", at, name=target.name, repetition=target.repetition)
            else:
                yield from self._check_attribute(target, attribute, at)
