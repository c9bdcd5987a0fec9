"""The tree that both configuration syntaxes are read into. It holds values, so it is never stored."""

import enum
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from tfknot.hcl.expressions import Expression, Literal

IGNORE_MARKER = "tfknot:ignore"
"""Starts the only kind of comment that the scanner keeps."""


class Index(NamedTuple):
    """A literal in square brackets."""

    key: int | str


class Dynamic(enum.Enum):
    """A step of a reference whose key is not written out."""

    INDEX = enum.auto()
    """A splat, or a computed index other than those below."""
    OWN_KEY = enum.auto()
    """The index `each.key` or `count.index`."""
    OWN_VALUE = enum.auto()
    """The index `each.value`."""


TraversalStep: TypeAlias = str | Index | Dynamic


class Traversal(Struct, frozen=True, gc=False):
    """A reference as it is written: its first name and the steps that follow."""

    steps: tuple[TraversalStep, ...]
    line: int


class Computed(Struct, frozen=True, gc=False):
    """Any expression that is not a literal, a tuple or an object."""

    traversals: list[Traversal]
    whole: bool = False
    """The expression is its one traversal and nothing more."""


class Choice(Struct, frozen=True, gc=False):
    """A conditional, or a function such as `merge`: each field of the result is that field of some option."""

    options: list["Value"]
    deciders: Computed
    keys_only: bool = False
    """A `for` that keeps its collection's keys, but may reshape what is under them."""


Value: TypeAlias = "Computed | Choice | dict[str, Value] | list[Value] | str | int | None"


class Span(NamedTuple):
    """Bytes of a file, from the first of a name to the last of its value or block. Empty in the JSON syntax."""

    start: int
    end: int


_NO_SPAN = Span(0, 0)
_FLAGS: dict[str | int, bool] = {True: True, "true": True, "1": True, False: False, "false": False, "0": False}


class Attribute(NamedTuple):
    """An argument of a block, with its expression and its place in a file."""

    value: Value
    """The outline of the expression."""
    file: str
    line: int
    expression: Expression = Literal(None)
    span: Span = _NO_SPAN
    functions: frozenset[str] = frozenset()
    """The names of those that the expression calls."""


class Body(Struct):
    """A block, or a whole file, with its arguments and nested blocks."""

    type: str
    labels: tuple[str, ...]
    file: str
    line: int
    attributes: dict[str, Attribute] = {}
    blocks: list["Body"] = []
    span: Span = _NO_SPAN
    tokens: int = 0
    """In the body of a whole file: a measure of the memory that its tree takes."""
    marked_gaps: Sequence[Span] = ()
    """In the body of a whole file: the stretches between tokens whose comments mention `tfknot:ignore`."""
    old_syntax: Sequence[int] = ()
    """In the body of a whole file: the lines that only engines up to 0.11 could read."""
    repeats: Sequence[int] = ()
    """In the body of a whole file: the lines that set an argument a second time."""

    def get(self, name: str) -> Value:
        attribute = self.attributes.get(name)
        return attribute.value if attribute else None

    def flag(self, name: str) -> bool | None:
        """An argument such as `sensitive`, which is false if it is left out. None where it is an expression."""
        value = self.get(name) if name in self.attributes else False
        return _FLAGS.get(value) if isinstance(value, str | int) else None

    def children(self, *types: str) -> list["Body"]:
        return [block for block in self.blocks if block.type in types]

    def lifecycle_setting(self, name: str) -> Attribute | None:
        return next((inner.attributes[name] for inner in self.children("lifecycle") if name in inner.attributes), None)

    def copied_to(self, file: str) -> "Body":
        """As the same text would be read from that file. The two trees share their expressions."""
        attributes = {name: item._replace(file=file) for name, item in self.attributes.items()}
        return replace(self, file=file, attributes=attributes, blocks=[block.copied_to(file) for block in self.blocks])


def argument_name(block: Body) -> str:
    return block.labels[0] if block.type == "dynamic" and block.labels else block.type


def spliced(source: bytes, edits: Iterable[tuple[Span, str]], within: Span | None = None) -> bytes:
    """Replaces spans of a text, and leaves every other byte as it is. The spans must not overlap."""
    position, last = within or (0, len(source))
    texts = []
    for (start, end), replacement in sorted(edits):
        texts += [source[position:start], replacement.encode()]
        position = end
    return b"".join([*texts, source[position:last]])
