"""The types of values that carry none here: nulls, and results that failed.

The engine keeps them, and they decide what the other result of a conditional is converted to.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from typing import TypeAlias

from tfknot.hcl import expressions as tree
from tfknot.lang.access import attribute
from tfknot.lang.errors import EvaluationError
from tfknot.lang.loops import Bindings, run_loop
from tfknot.lang.operators import ARITHMETIC
from tfknot.lang.types import ANY, BOOL, NUMBER, STRING, ListType, MapType, SetType, Type
from tfknot.lang.unification import type_of
from tfknot.lang.values import Unknown, Value

_Attempt: TypeAlias = Callable[[tree.Expression, Bindings], Value | EvaluationError]

CASTS: dict[str, Type] = {
    "tobool": BOOL,
    "tonumber": NUMBER,
    "tostring": STRING,
    "tolist": ListType(ANY),
    "toset": SetType(ANY),
    "tomap": MapType(ANY),
}


def null_type(node: tree.Expression, variable_types: Mapping[str, Type]) -> Type:
    """ANY unless the null comes straight from a variable, a cast or a conditional that shows its type."""
    if type(node) is tree.Literal:
        return STRING if isinstance(node.value, str) else ANY
    match node:
        case tree.FunctionCall(name):
            return CASTS.get(name, ANY)
        case tree.Conditional(cases, otherwise):
            types = [null_type(branch, variable_types) for branch in (*(value for _, value in cases), otherwise)]
            return STRING if STRING in types else ANY
        case tree.Template():
            return STRING
        case tree.Access(tree.Variable("var"), (str(name), *steps)) if all(isinstance(step, str) for step in steps):
            declared: Value = Unknown(variable_types.get(name, ANY))
            try:
                return type_of(reduce(attribute, map(str, steps), declared))
            except EvaluationError:
                return ANY
    return ANY


def failure_type(node: tree.Expression, bindings: Bindings, attempt: _Attempt) -> Type:
    """The engine carries on after an error, with an unknown in the place of the part that failed."""

    def value(part: tree.Expression, inner: Bindings = bindings) -> Value:
        outcome = attempt(part, inner)
        return Unknown(failure_type(part, inner, attempt)) if isinstance(outcome, EvaluationError) else outcome

    match node:
        case tree.Template():
            return STRING
        case tree.Unary(symbol):
            return BOOL if symbol == "!" else NUMBER
        case tree.Binary(_, rest):
            return NUMBER if rest[-1][0] in ARITHMETIC else BOOL
        case tree.Tuple(items):
            return type_of(tuple(map(value, items)))
        case tree.Object(fields) if all(isinstance(value(key), str) for key, _ in fields):
            return type_of({str(value(key)): value(item) for key, item in fields})
        case tree.For():
            with suppress(EvaluationError):
                return type_of(run_loop(node, bindings, value, allow_repeats=True))
    return ANY
