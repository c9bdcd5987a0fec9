"""Reads a variable's `type`."""

from collections.abc import Callable

from tfknot.errors import InvalidSyntaxError
from tfknot.hcl.expressions import Expression, FunctionCall, Literal, Object, Tuple, Variable
from tfknot.hcl.parser import parse_expression
from tfknot.lang.conversion import convert
from tfknot.lang.errors import EvaluationError
from tfknot.lang.types import ANY, BOOL, COLLECTIONS, NUMBER, STRING, ObjectType, TupleType, Type
from tfknot.lang.values import Value
from tfknot.options import Limits

_KEYWORDS: dict[str, Type] = {"string": STRING, "number": NUMBER, "bool": BOOL, "any": ANY}
_NOT_A_TYPE = "this is not a type constraint"


def type_constraint(expression: Expression, evaluate: Callable[[Expression], Value], limits: Limits) -> Type:
    """The JSON syntax, and engines up to 0.11, write it in a string. `evaluate` is for the defaults in it."""
    if isinstance(expression, Literal) and isinstance(expression.value, str):
        try:
            expression = parse_expression(expression.value, "a type constraint", limits)
        except InvalidSyntaxError:
            raise EvaluationError(_NOT_A_TYPE) from None
    return _type(expression, evaluate)


def _type(expression: Expression, evaluate: Callable[[Expression], Value]) -> Type:
    if type(expression) is Variable and expression.name in _KEYWORDS:
        return _KEYWORDS[expression.name]
    match expression:
        case Variable("list" | "map" as name):
            return COLLECTIONS[name](ANY)
        case FunctionCall(name, (element,)) if name in COLLECTIONS:
            return COLLECTIONS[name](_type(element, evaluate))
        case FunctionCall("tuple", (Tuple(elements),)):
            return TupleType(tuple(_type(element, evaluate) for element in elements))
        case FunctionCall("object", (Object() as attributes,)):
            return _object_type(attributes, evaluate)
    raise EvaluationError(_NOT_A_TYPE)


def _object_type(expression: Object, evaluate: Callable[[Expression], Value]) -> ObjectType:
    attributes: dict[str, Type] = {}
    optional: dict[str, Value] = {}
    for item in expression.items:
        match item:
            case Literal(str(name)), FunctionCall("optional", (inner, *default)) if len(default) <= 1:
                attributes[name] = _type(inner, evaluate)
                optional[name] = convert(evaluate(default[0]), attributes[name]) if default else None
            case Literal(str(name)), inner:
                attributes[name] = _type(inner, evaluate)
            case _:
                raise EvaluationError(_NOT_A_TYPE)
    return ObjectType(attributes, optional or None)
