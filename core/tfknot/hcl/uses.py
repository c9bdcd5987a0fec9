"""What an expression refers to, and which files it names, in the detail that rewriting it needs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tfknot.hcl import expressions as nodes
from tfknot.hcl.parser import parse_expression
from tfknot.hcl.syntax import Body
from tfknot.options import Limits

LISTS_OF_ADDRESSES = ("depends_on", "replace_triggered_by")
_NAMES_NOT_VALUES = frozenset({"ignore_changes", "providers"})
_THREE_STEPS = frozenset({"data", "ephemeral", "action"})
_READS_A_FILE = ("file", "templatefile")
"""Prefixes of function names."""
_GIVES_A_SCALAR = frozenset({"jsonencode", "yamlencode", "join", "format", "length", "templatefile", "md5", "sha256"})
_SHAPE_ONLY = frozenset({"length", "keys"})


class Use(NamedTuple):
    target: str
    """`aws_vpc.main`, `module.network`, `local.name` or `path.module`. It may be declared nowhere."""
    steps: tuple[str | None, ...]
    """The attribute names that follow; None for an index or a splat."""
    argument: str
    """The block's own argument or nested block that holds it, or one of `LISTS_OF_ADDRESSES`."""
    file: str
    line: int
    start: int | None
    """Its first byte. None where it stands in quotes."""
    in_collection: bool
    """It is an element of an object or a list that the expression builds."""
    only_read: bool
    """It is part of the path that a function reads, so its text does not reach the result."""
    item_fields: frozenset[str] | None
    """Where it is only looped over or counted: the attributes that are taken from each item."""


class NamedPath(NamedTuple):
    anchor: str
    """`path.module`, or empty for the working directory."""
    path: str
    """Up to its last slash, where the rest is computed."""
    only_read: bool
    file: str
    line: int


@dataclass
class Found:
    uses: list[Use] = field(default_factory=list)
    paths: list[NamedPath] = field(default_factory=list)
    calls: list[Use] = field(default_factory=list)
    """Function calls, with the function's name as `target`."""


class _Context(NamedTuple):
    argument: str
    file: str
    line: int
    bound: frozenset[str] = frozenset()
    in_collection: bool = False
    flattened: bool = False
    only_read: bool = False
    item_fields: frozenset[str] | None = None
    quoted: bool = False


def found_in(body: Body) -> Found:
    found = Found()
    _add_body(found, body, "")
    return found


def found_in_expression(expression: nodes.Expression, argument: str, file: str, line: int) -> Found:
    found = Found()
    _add_expression(found, expression, _Context(argument, file, line))
    return found


def _add_body(found: Found, body: Body, outer: str) -> None:
    for name, attribute in body.attributes.items():
        is_meta = not outer or body.type == "lifecycle"
        if is_meta and name in _NAMES_NOT_VALUES:
            continue
        is_list = is_meta and name in LISTS_OF_ADDRESSES
        context = _Context(name if is_list else outer or name, attribute.file, attribute.line)
        expression = attribute.expression
        for item in expression.items if is_list and isinstance(expression, nodes.Tuple) else (expression,):
            if is_list and isinstance(item, nodes.Literal) and isinstance(item.value, str):
                address = parse_expression(item.value, attribute.file, Limits(), attribute.line)
                _add_expression(found, address, context._replace(quoted=True))
            else:
                _add_expression(found, item, context)
    for block in body.blocks:
        # A check's data source is a block in its own right, with a depends_on of its own.
        _add_body(found, block, "" if (body.type, block.type) == ("check", "data") else outer or block.type)


def _add_expression(found: Found, expression: nodes.Expression, context: _Context) -> None:
    pending = [(expression, context)]
    while pending:
        node, context = pending.pop()
        if isinstance(node, nodes.Access) and isinstance(node.source, nodes.Variable):
            found.uses += _use(node.source, _flat(node.steps), context)
        elif isinstance(node, nodes.FunctionCall):
            found.calls.append(_placed(node.name, (), context.line, None, context))
        found.paths += _path(node, context)
        pending += reversed(list(_inside(node, context._replace(item_fields=None))))


def _inside(node: nodes.Expression, context: _Context) -> Iterator[tuple[nodes.Expression, _Context]]:
    if isinstance(node, nodes.For):
        yield node.collection, context._replace(item_fields=_fields_of_items(node))
        inner = context._replace(bound=context.bound | node.names, in_collection=True)
        yield from ((part, inner) for part in node.body)
    elif isinstance(node, nodes.FunctionCall):
        context = context._replace(flattened=context.flattened or node.name in _GIVES_A_SCALAR)
        for position, argument in enumerate(node.arguments):
            reads = context.only_read or (position == 0 and node.name.startswith(_READS_A_FILE))
            fields = frozenset[str]() if node.name in _SHAPE_ONLY else None
            yield argument, context._replace(only_read=reads, item_fields=fields)
    elif isinstance(node, nodes.Template):
        inner = context._replace(flattened=True)
        yield from ((part, inner) for part in node.parts if not isinstance(part, nodes.Literal))
    else:
        builds = context.in_collection or isinstance(node, nodes.Object | nodes.Tuple)
        yield from ((child, context._replace(in_collection=builds)) for child in nodes.children(node))


def _flat(steps: tuple[nodes.Step, ...]) -> tuple[str | None, ...]:
    flat: list[str | None] = []
    for step in steps:
        flat.append(step if isinstance(step, str) else None)
        if isinstance(step, nodes.Splat):
            flat += _flat(step.steps)
    return tuple(flat)


def _use(first: nodes.Variable, steps: tuple[str | None, ...], context: _Context) -> Iterator[Use]:
    names = steps if first.name == "resource" else (first.name, *steps)
    length = 3 if names[0] in _THREE_STEPS else 2
    target = [name for name in names[:length] if name]
    if len(target) == length and first.name not in context.bound:
        start, line = (None, context.line) if context.quoted else (first.start, first.line)
        yield _placed(".".join(target), names[length:], line, start, context)


def _placed(target: str, steps: tuple[str | None, ...], line: int, start: int | None, context: _Context) -> Use:
    in_collection = context.in_collection and not context.flattened
    fields = None if steps else context.item_fields
    return Use(target, steps, context.argument, context.file, line, start, in_collection, context.only_read, fields)


def _fields_of_items(loop: nodes.For) -> frozenset[str] | None:
    """None where the loop takes an item whole."""
    fields = set()
    pending = loop.body
    while pending:
        node = pending.pop()
        match node:
            case nodes.Access(nodes.Variable(loop.value_name), (str(name), *_)):
                fields.add(name)
                pending += nodes.keys_in(node.steps)
            case nodes.Variable(loop.value_name):
                return None
            case _:
                pending += nodes.children(node)
    return frozenset(fields)


def _path(node: nodes.Expression, context: _Context) -> Iterator[NamedPath]:
    """Any text may be a path. It is kept if it starts at a known folder, leads upwards or names a state."""
    parts = node.parts if isinstance(node, nodes.Template) else (node,)
    anchor = ""
    match parts:
        case (nodes.Access(nodes.Variable("path"), (str(anchor),)), nodes.Literal(str(text)), *rest):
            text = text.lstrip("/")
        case (nodes.Literal(str(text)), *rest) if text.startswith(("../", "./../")) or text.endswith(".tfstate"):
            pass
        case _:
            return
    path = text.rpartition("/")[0] if rest else text
    yield NamedPath("path.module" if anchor == "module" else "", path, context.only_read, context.file, context.line)
