"""Checks the declaration of a variable."""

from tfknot.hcl import expressions as nodes
from tfknot.hcl.syntax import Body
from tfknot.hcl.walker import references, walk
from tfknot.lang.conversion import convert
from tfknot.lang.errors import EvaluationError
from tfknot.lang.evaluation import Scope
from tfknot.lang.types import ANY
from tfknot.planning.validation.blocks import flags
from tfknot.planning.validation.diagnostics import Refusals, invalid, is_json, missing, refusal

_RESERVED = ("source", "version", "providers", "count", "for_each", "lifecycle", "depends_on", "locals", "provider")


def malformed_variable(block: Body, constants: Scope) -> Refusals:
    """`constants` evaluates what refers to nothing."""
    name = block.labels[0]
    if name in _RESERVED:
        yield refusal("reserved-variable-name", block, name=name)
    yield from flags(block, "sensitive", "ephemeral", "nullable", "const")
    for mark in ("sensitive", "ephemeral") if block.get("const") is True else ():
        if block.get(mark) is True:
            yield refusal("conflicting-arguments", block, name="const", other=mark)
    for rule in block.children("validation"):
        yield from missing(rule, "condition", "error_message")
        condition = rule.attributes.get("condition")
        if condition and all(item.steps[:2] != ("var", name) for item in references(condition.expression)):
            yield invalid(condition, "condition", f"an expression that refers to var.{name}")
    yield from _type_and_default(block, constants)


def _type_and_default(block: Body, constants: Scope) -> Refusals:
    declared, default = block.attributes.get("type"), block.attributes.get("default")
    if declared and isinstance(declared.expression, nodes.Literal) and not is_json(declared):
        yield invalid(declared, "type", "a type without quotes, such as string or list(string)")
        return
    try:
        kind = constants.type_constraint(declared.expression) if declared else ANY
    except EvaluationError:
        yield invalid(declared or block, "type", "a type, such as string or list(string)")
        return
    if default is None:
        return
    if any(item.root or isinstance(item.node, nodes.FunctionCall) for item in walk(default.expression)):
        yield invalid(default, "default", "a constant, with no reference and no function")
        return
    try:
        value = convert(constants.evaluate(default.expression), kind)
    except EvaluationError:
        yield invalid(default, "default", f"a value of the type of var.{block.labels[0]}")
        return
    if value is None and block.get("nullable") is False:
        yield refusal("conflicting-arguments", default, name="nullable = false", other="default = null")
