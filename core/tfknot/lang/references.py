"""Finds which named object a reference starts with."""

from collections.abc import Iterator
from itertools import takewhile

from tfknot.hcl.expressions import Access, Expression, Literal, Splat, Step, Subscript, Variable
from tfknot.hcl.walker import references
from tfknot.lang.errors import EvaluationError

_ONLY_WHERE_BOUND = frozenset({"each", "count", "self"})


def split_reference(root: str, steps: tuple[Step, ...]) -> tuple[tuple[str, ...], tuple[Step, ...]]:
    """The address to resolve, and the steps that then apply to its value."""
    if root in ("var", "local") and steps and type(steps[0]) is str:
        return (root, steps[0]), steps[1:]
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


def static_references(expression: Expression) -> Iterator[Expression]:
    """Each reference, up to its first splat or computed index."""
    for item in references(expression):
        match item.node:
            case Access(Variable(name) as root, steps):
                static = tuple(takewhile(_is_static, steps))
                # A whole module is not asked for, since it may be waiting for this very expression.
                yield item.node if name == "module" and not _output(static[1:]) else Access(root, static)
            case bare:
                yield bare


def _is_static(step: Step) -> bool:
    return isinstance(step, str) or (isinstance(step, Subscript) and isinstance(step.key, Literal))
