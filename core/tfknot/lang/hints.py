"""The types of values that carry none here: nulls, and results that failed.

The engine keeps them, and they decide what the other result of a conditional is converted to.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from typing import TypeAlias

from tfknot.hcl import expressions as nodes
from tfknot.lang.access import attribute
from tfknot.lang.errors import EvaluationError
from tfknot.lang.loops import Bindings, run_loop
from tfknot.lang.operators import ARITHMETIC
from tfknot.lang.types import ANY, BOOL, NUMBER, STRING, ListType, MapType, SetType, Type
from tfknot.lang.unification import type_of
from tfknot.lang.values import Unknown, Value

_Attempt: TypeAlias = Callable[[nodes.Expression, Bindings], Value | EvaluationError]

CASTS: dict[str, Type] = {
    "tobool": BOOL,
    "tonumber": NUMBER,
    "tostring": STRING,
    "tolist": ListType(ANY),
    "toset": SetType(ANY),
    "tomap": MapType(ANY),
}


def null_type(node: nodes.Expression, variable_types: Mapping[str, Type]) -> Type:
    """ANY unless the null comes straight from a variable, a cast or a conditional that shows its type."""
    if type(node) is nodes.Literal:
        return STRING if isinstance(node.value, str) else ANY
    match node:
        case nodes.FunctionCall(name):
            return CASTS.get(name, ANY)
        case nodes.Conditional(cases, otherwise):
            types = [null_type(branch, variable_types) for branch in (*(value for _, value in cases), otherwise)]
            return STRING if STRING in types else ANY
        case nodes.Template():
            return STRING
        case nodes.Access(nodes.Variable("var"), (str(name), *steps)) if all(isinstance(step, str) for step in steps):
            declared: Value = Unknown(variable_types.get(name, ANY))
            try:
                return type_of(reduce(attribute, map(str, steps), declared))
            except EvaluationError:
                return ANY
    return ANY


def failure_type(node: nodes.Expression, bindings: Bindings, attempt: _Attempt) -> Type:
    """The engine carries on after an error, with an unknown in the place of the part that failed."""

    def value(part: nodes.Expression, inner: Bindings = bindings) -> Value:
        outcome = attempt(part, inner)
        return Unknown(failure_type(part, inner, attempt)) if isinstance(outcome, EvaluationError) else outcome

    match node:
        case nodes.Template():
            return STRING
        case nodes.Unary(symbol):
            return BOOL if symbol == "!" else NUMBER
        case nodes.Binary(_, rest):
            return NUMBER if rest[-1][0] in ARITHMETIC else BOOL
        case nodes.Tuple(items):
            return type_of(tuple(map(value, items)))
        case nodes.Object(fields) if all(isinstance(value(key), str) for key, _ in fields):
            return type_of({str(value(key)): value(item) for key, item in fields})
        case nodes.For():
            with suppress(EvaluationError):
                return type_of(run_loop(node, bindings, value, allow_repeats=True))
    return ANY
