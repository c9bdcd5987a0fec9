"""Reads `ignore_changes` and `replace_triggered_by`, and the targets of `import` blocks."""

from collections.abc import Callable, Iterator
from typing import Literal

from tfknot.addrs import Address, parse_address, spell_key
from tfknot.errors import InputError
from tfknot.hcl import expressions as nodes
from tfknot.hcl.parser import parse_expression
from tfknot.hcl.syntax import Attribute, Body, Index
from tfknot.lang.errors import EvaluationError
from tfknot.lang.values import Value
from tfknot.options import Limits

IgnoredChanges = list[tuple[str | int, ...]] | Literal["all"]


def ignored_paths(body: Body, limits: Limits) -> IgnoredChanges:
    attribute = body.lifecycle_setting("ignore_changes")
    if attribute is None:
        return []
    if not isinstance(attribute.expression, nodes.Tuple) or attribute.value == ["*"]:
        return "all"
    paths = (_steps(item, lambda key: getattr(key, "value", None)) for item in _listed(attribute, limits))
    return [tuple(step.key if isinstance(step, Index) else step for step in path) for path in paths]


def triggers(body: Body, limits: Limits) -> list[nodes.Expression]:
    attribute = body.lifecycle_setting("replace_triggered_by")
    return list(_listed(attribute, limits)) if attribute else []


def import_target(to: Attribute, evaluate: Callable[[nodes.Expression], Value], limits: Limits) -> Address:
    """Relative to the module that holds the block."""
    steps = _steps(_unquoted(to.expression, to.file, limits), evaluate)
    text = "".join(spell_key(step.key) if isinstance(step, Index) else f".{step}" for step in steps)
    try:
        return parse_address(text[1:])
    except InputError:
        raise EvaluationError("the `to` of an import block is not an address") from None


def _listed(attribute: Attribute, limits: Limits) -> Iterator[nodes.Expression]:
    items = attribute.expression.items if isinstance(attribute.expression, nodes.Tuple) else ()
    return (_unquoted(item, attribute.file, limits) for item in items)


def _unquoted(expression: nodes.Expression, file: str, limits: Limits) -> nodes.Expression:
    """The JSON syntax, and 0.11, write a reference as a string."""
    if isinstance(expression, nodes.Literal) and isinstance(expression.value, str):
        return parse_expression(expression.value, file, limits)
    return expression


def _steps(expression: nodes.Expression, evaluate: Callable[[nodes.Expression], Value]) -> Iterator[str | Index]:
    source, steps = (expression.source, expression.steps) if isinstance(expression, nodes.Access) else (expression, ())
    if not isinstance(source, nodes.Variable):
        raise EvaluationError("an address or an attribute's name is expected")
    yield source.name
    for step in steps:
        if isinstance(step, str):
            yield step
        elif isinstance(step, nodes.Subscript) and isinstance(key := evaluate(step.key), str | int):
            yield Index(key)
        else:
            raise EvaluationError("a key in an address cannot be worked out")
