"""Reads `ignore_changes` and `replace_triggered_by`, and the targets of `import` blocks."""

from collections.abc import Callable, Iterator
from typing import Literal

from tfknot.addrs import Address, Key, instance_of_calls, join
from tfknot.hcl import expressions as syntax
from tfknot.hcl.parser import parse_expression
from tfknot.hcl.syntax import Attribute, Body
from tfknot.lang.errors import EvaluationError
from tfknot.lang.values import Value
from tfknot.options import Limits

IgnoredChanges = list[tuple[str | int, ...]] | Literal["all"]


def setting(body: Body, name: str) -> Attribute | None:
    return next((block.attributes[name] for block in body.children("lifecycle") if name in block.attributes), None)


def ignored_paths(body: Body, limits: Limits) -> IgnoredChanges:
    attribute = setting(body, "ignore_changes")
    if attribute is None:
        return []
    if not isinstance(attribute.expression, syntax.Tuple) or attribute.value == ["*"]:
        return "all"
    return [tuple(_steps(item, _literal)) for item in _listed(attribute, limits)]


def triggers(body: Body, limits: Limits) -> list[syntax.Expression]:
    attribute = setting(body, "replace_triggered_by")
    return list(_listed(attribute, limits)) if attribute else []


def import_target(to: Attribute, evaluate: Callable[[syntax.Expression], Value], limits: Limits) -> Address:
    """Relative to the module that holds the block."""
    parts: list[tuple[str, Key]] = []
    expression = _unquoted(to.expression, to.file, limits)
    names: list[str] = []
    for step in _marked_steps(expression, evaluate):
        if isinstance(step, tuple):
            if not parts or names:
                raise EvaluationError("the `to` of an import block is not an address")
            parts[-1] = (parts[-1][0], step[0])
        elif len(names := [*names, step]) == 2:
            parts.append((join(*names), None))
            names = []
    if not parts:
        raise EvaluationError("the `to` of an import block is not an address")
    return Address(instance_of_calls(parts[:-1]), *parts[-1])


def _listed(attribute: Attribute, limits: Limits) -> Iterator[syntax.Expression]:
    items = attribute.expression.items if isinstance(attribute.expression, syntax.Tuple) else ()
    return (_unquoted(item, attribute.file, limits) for item in items)


def _unquoted(expression: syntax.Expression, file: str, limits: Limits) -> syntax.Expression:
    """The JSON syntax, and 0.11, write a reference as a string."""
    if isinstance(expression, syntax.Literal) and isinstance(expression.value, str):
        return parse_expression(expression.value, file, limits)
    return expression


def _literal(expression: syntax.Expression) -> Value:
    return expression.value if isinstance(expression, syntax.Literal) else None


def _steps(expression: syntax.Expression, evaluate: Callable[[syntax.Expression], Value]) -> Iterator[str | int]:
    return (step[0] if isinstance(step, tuple) else step for step in _marked_steps(expression, evaluate))


def _marked_steps(
    expression: syntax.Expression, evaluate: Callable[[syntax.Expression], Value]
) -> Iterator[str | tuple[str | int]]:
    """Names, and between them each key in a tuple of its own."""
    source, steps = (expression.source, expression.steps) if isinstance(expression, syntax.Access) else (expression, ())
    if not isinstance(source, syntax.Variable):
        raise EvaluationError("an address or an attribute's name is expected")
    yield source.name
    for step in steps:
        if isinstance(step, str):
            yield step
        elif isinstance(step, syntax.Subscript) and isinstance(key := evaluate(step.key), str | int):
            yield (key,)
        else:
            raise EvaluationError("a key in an address cannot be worked out")
