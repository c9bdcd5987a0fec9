"""Finds which named object a reference starts with."""

from collections.abc import Iterator
from itertools import takewhile

from tfknot.hcl.expressions import Access, Expression, For, Literal, Splat, Step, Subscript, Variable, children, keys_in
from tfknot.lang.errors import EvaluationError

_ONLY_WHERE_BOUND = frozenset({"each", "count", "self"})


def split_reference(root: str, steps: tuple[Step, ...]) -> tuple[tuple[str, ...], tuple[Step, ...]]:
    """The address to resolve, and the steps that then apply to its value."""
    count = 2 if root in ("data", "ephemeral", "resource") else 1
    names = [step for step in steps[:count] if isinstance(step, str)]
    if len(names) < count or root in _ONLY_WHERE_BOUND:
        raise EvaluationError(f'"{root}" has no value here')
    rest = steps[count:]
    if root == "resource":
        return tuple(names), rest
    if root == "module" and (output := _output(rest)):
        return (root, *names, output), rest
    return ("terraform" if root == "tofu" else root, *names), rest


def _output(steps: tuple[Step, ...]) -> str | None:
    """Asking a module for one output lets two modules read each other's."""
    match steps:
        case (str(name), *_) | (Subscript(), str(name), *_) | (Splat((str(name), *_)), *_):
            return name
    return None


def static_references(node: Expression, bound: frozenset[str] = frozenset()) -> Iterator[Expression]:
    """Each reference, up to its first splat or computed index."""
    parts = children(node)
    if isinstance(node, Variable) and node.name not in bound:
        yield node
    elif isinstance(node, Access) and isinstance(node.source, Variable):
        parts = list(keys_in(node.steps))
        if node.source.name not in bound:
            steps = tuple(takewhile(_is_static, node.steps))
            # A whole module is not asked for, since it may be waiting for this very expression.
            is_whole_module = node.source.name == "module" and not _output(steps[1:])
            yield node if is_whole_module else Access(node.source, steps)
    elif isinstance(node, For):
        yield from static_references(node.collection, bound)
        parts, bound = node.body, bound | node.names
    for part in parts:
        yield from static_references(part, bound)


def _is_static(step: Step) -> bool:
    return isinstance(step, str) or (isinstance(step, Subscript) and isinstance(step.key, Literal))
