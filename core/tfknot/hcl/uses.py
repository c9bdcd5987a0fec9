"""What an expression refers to, and which files it names, in the detail that rewriting it needs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tfknot.hcl import expressions as nodes
from tfknot.hcl.parser import parse_expression
from tfknot.hcl.syntax import Body
from tfknot.hcl.walker import Occurrence, references, split_target, walk
from tfknot.options import Limits

LISTS_OF_ADDRESSES = ("depends_on", "replace_triggered_by")
_NAMES_NOT_VALUES = frozenset({"ignore_changes", "providers"})
_READS_A_FILE = ("file", "templatefile")
"""Prefixes of function names."""
_GIVES_A_SCALAR = frozenset({"jsonencode", "yamlencode", "join", "format", "length", "templatefile", "md5", "sha256"})
_SHAPE_ONLY = frozenset({"length", "keys"})


class Use(NamedTuple):
    """One reference or function call, with where it stands and what becomes of its value."""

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
    """A string in an expression that names a file or a folder."""

    anchor: str
    """`path.module`, or empty for the working directory."""
    path: str
    """Up to its last slash, where the rest is computed."""
    only_read: bool
    file: str
    line: int


@dataclass
class Found:
    """The references, paths and function calls in a block or an expression."""

    uses: list[Use] = field(default_factory=list)
    paths: list[NamedPath] = field(default_factory=list)
    calls: list[Use] = field(default_factory=list)
    """Function calls, with the function's name as `target`."""


class _Origin(NamedTuple):
    argument: str
    file: str
    line: int
    quoted: bool = False


def found_in(body: Body) -> Found:
    found = Found()
    _add_body(found, body, "")
    return found


def found_in_expression(expression: nodes.Expression, argument: str, file: str, line: int) -> Found:
    found = Found()
    _add_expression(found, expression, _Origin(argument, file, line))
    return found


def _add_body(found: Found, body: Body, outer: str) -> None:
    for name, attribute in body.attributes.items():
        is_meta = not outer or body.type == "lifecycle"
        if is_meta and name in _NAMES_NOT_VALUES:
            continue
        is_list = is_meta and name in LISTS_OF_ADDRESSES
        origin = _Origin(name if is_list else outer or name, attribute.file, attribute.line)
        expression = attribute.expression
        for item in expression.items if is_list and isinstance(expression, nodes.Tuple) else (expression,):
            if is_list and isinstance(item, nodes.Literal) and isinstance(item.value, str):
                address = parse_expression(item.value, attribute.file, Limits(), attribute.line)
                _add_expression(found, address, origin._replace(quoted=True))
            else:
                _add_expression(found, item, origin)
    for block in body.blocks:
        # A check's data source is a block in its own right, with a depends_on of its own.
        _add_body(found, block, "" if (body.type, block.type) == ("check", "data") else outer or block.type)


def _add_expression(found: Found, expression: nodes.Expression, origin: _Origin) -> None:
    for item in walk(expression):
        names, rest = split_target(item.steps)
        if item.root and names:
            start, line = (None, origin.line) if origin.quoted else (item.root.start, item.root.line)
            steps = tuple(step if isinstance(step, str) else None for step in rest)
            found.uses.append(_use(item, ".".join(names), steps, origin._replace(line=line), start))
        elif isinstance(item.node, nodes.FunctionCall):
            found.calls.append(_use(item, item.node.name, (), origin, None))
        else:
            found.paths += _path(item, origin)


def _use(item: Occurrence, target: str, steps: tuple[str | None, ...], origin: _Origin, start: int | None) -> Use:
    fields = None if steps else _item_fields(item)
    argument, file, line, _ = origin
    return Use(target, steps, argument, file, line, start, _is_in_collection(item), _is_only_read(item), fields)


def _is_in_collection(item: Occurrence) -> bool:
    found = False
    for outer, inner in item.enclosing():
        gives_a_scalar = isinstance(outer, nodes.FunctionCall) and outer.name in _GIVES_A_SCALAR
        if gives_a_scalar or isinstance(outer, nodes.Template):
            return False
        is_loop_body = isinstance(outer, nodes.For) and inner is not outer.collection
        found = found or is_loop_body or isinstance(outer, nodes.Object | nodes.Tuple)
    return found


def _is_only_read(item: Occurrence) -> bool:
    return any(
        isinstance(outer, nodes.FunctionCall) and outer.name.startswith(_READS_A_FILE) and inner is outer.arguments[0]
        for outer, inner in item.enclosing()
    )


def _item_fields(item: Occurrence) -> frozenset[str] | None:
    """None unless it is only counted, or looped over by a loop that takes no item whole."""
    match item.parent and item.parent.node:
        case nodes.FunctionCall(name) if name in _SHAPE_ONLY:
            return frozenset()
        case nodes.For() as loop if item.node is loop.collection:
            taken = [each.steps for part in loop.body for each in references(part) if each.steps[0] == loop.value_name]
            fields = [steps[1] for steps in taken if len(steps) > 1 and isinstance(steps[1], str)]
            return frozenset(fields) if len(fields) == len(taken) else None
    return None


def _path(item: Occurrence, origin: _Origin) -> Iterator[NamedPath]:
    """Any text may be a path. It is kept if it starts at a known folder, leads upwards or names a state."""
    node = item.node
    if isinstance(node, nodes.Literal) and item.parent and isinstance(item.parent.node, nodes.Template):
        return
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
    yield NamedPath("path.module" if anchor == "module" else "", path, _is_only_read(item), origin.file, origin.line)
