"""The expression tree of both syntaxes. Chains are flat, so that a long one needs no deep recursion."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import TypeAlias

from msgspec import Struct


class Node(Struct, frozen=True, gc=False):
    """The base of every kind of expression."""


class Literal(Node, frozen=True):
    """A number, a string, a bool or null that is written out."""

    value: bool | int | Decimal | str | None


class Variable(Node, frozen=True):
    """A bare name, such as the `var` of `var.region`."""

    name: str
    line: int
    start: int
    """Its first byte in a file of the native syntax."""


class Subscript(Node, frozen=True):
    """An index: `[key]`, or the legacy `.0`."""

    key: "Expression"


class Splat(Node, frozen=True):
    """A splat, `[*]` or `.*`, with the steps that apply to each item."""

    steps: tuple["Step", ...]


Step: TypeAlias = str | Subscript | Splat


class Access(Node, frozen=True):
    """An expression followed by attribute names, indexes and splats."""

    source: "Expression"
    steps: tuple[Step, ...]


class Template(Node, frozen=True):
    """A string that is joined from parts. `"${x}"` is not one: it is read as `x`."""

    parts: tuple["Expression", ...]


class Join(Node, frozen=True):
    """A template's `for` directive."""

    loop: "For"


class Unary(Node, frozen=True):
    """An operator with one operand: `-x` or `!x`."""

    operator: str
    operand: "Expression"


class Binary(Node, frozen=True):
    """A chain of operators: `first`, then each operator with its right side, applied from left to right."""

    first: "Expression"
    rest: tuple[tuple[str, "Expression"], ...]


class Conditional(Node, frozen=True):
    """A chain of conditionals: `a ? b : c ? d : e` has the cases `(a, b)` and `(c, d)`."""

    cases: tuple[tuple["Expression", "Expression"], ...]
    otherwise: "Expression"


class Tuple(Node, frozen=True):
    """Items in square brackets."""

    items: tuple["Expression", ...]


class Object(Node, frozen=True):
    """Keys and values in braces. A bare key is a `Literal`."""

    items: tuple[tuple["Expression", "Expression"], ...]


class FunctionCall(Node, frozen=True):
    """A call of a built-in function or of a provider's."""

    name: str
    arguments: tuple["Expression", ...]
    expands: bool = False
    """The last argument is followed by `...`."""
    in_core: bool = False
    """It is written with `core::`, which `name` leaves out."""


class For(Node, frozen=True):
    """A `for` expression, which builds a tuple or an object from a collection."""

    key_name: str | None
    value_name: str
    collection: "Expression"
    value: "Expression"
    key: "Expression | None" = None
    """Set where the result is an object."""
    condition: "Expression | None" = None
    groups: bool = False

    @property
    def names(self) -> frozenset[str]:
        return frozenset(filter(None, (self.key_name, self.value_name)))

    @property
    def body(self) -> list["Expression"]:
        """The parts in which its names are bound."""
        return [part for part in (self.key, self.value, self.condition) if part is not None]


Expression: TypeAlias = (
    Literal | Variable | Access | Template | Join | Unary | Binary | Conditional | Tuple | Object | FunctionCall | For
)


def children(node: Expression) -> list[Expression]:
    """The expressions directly inside, in source order. It asks `type`, which is several times quicker than `match`."""
    if type(node) is FunctionCall:
        return list(node.arguments)
    if type(node) is Access:
        return [node.source, *keys_in(node.steps)]
    if type(node) is Binary:
        return [node.first, *[operand for _, operand in node.rest]]
    if type(node) is Conditional:
        return [*chain(*node.cases), node.otherwise]
    if type(node) is Object:
        return list(chain(*node.items))
    if type(node) is Tuple:
        return list(node.items)
    if type(node) is Template:
        return list(node.parts)
    if type(node) is For:
        return [node.collection, *node.body]
    return [node.operand] if type(node) is Unary else [node.loop] if type(node) is Join else []


def keys_in(steps: tuple[Step, ...]) -> Iterator[Expression]:
    for step in steps:
        if type(step) is Subscript:
            yield step.key
        elif type(step) is Splat:
            yield from keys_in(step.steps)
