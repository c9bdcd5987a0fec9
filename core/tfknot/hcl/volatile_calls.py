"""Finds calls of certain functions, such as those whose result is new in every plan."""

from collections.abc import Collection, Iterator

from tfknot.hcl.expressions import FunctionCall, children
from tfknot.hcl.syntax import Attribute, Body, argument_name

_VOLATILE = frozenset({"bcrypt", "plantimestamp", "timestamp", "uuid"})
_AFTER_THE_PLAN = ("lifecycle", "provisioner", "connection")


def is_volatile(attribute: Attribute) -> bool:
    return calls(attribute, _VOLATILE)


def calls(attribute: Attribute, functions: Collection[str]) -> bool:
    pending = [attribute.expression]
    while pending:
        node = pending.pop()
        if isinstance(node, FunctionCall) and node.name in functions:
            return True
        pending += children(node)
    return False


def volatile_arguments(body: Body) -> Iterator[str]:
    yield from (name for name, attribute in body.attributes.items() if is_volatile(attribute))
    for block in body.blocks:
        if block.type not in _AFTER_THE_PLAN and any(volatile_arguments(block)):
            yield argument_name(block)
