"""Functions on sets."""

import itertools
import math

from tfknot.lang.conversion import convert, hidden_order
from tfknot.lang.environment import Environment
from tfknot.lang.functions.lists import sequence
from tfknot.lang.functions.signatures import HiddenResultError, builtin
from tfknot.lang.types import ANY, ListType, SetType, TupleType, Type
from tfknot.lang.unification import unify
from tfknot.lang.values import ListValue, SetValue, Value, fingerprint, make_set

_SET = SetType(ANY)


def _alike(sets: tuple[SetValue, ...]) -> tuple[list[list[Value]], Type]:
    element = unify(each.element for each in sets)
    return [[convert(item, element) for item in each] for each in sets], element


@builtin("setunion", _SET, rest=_SET, returns=_SET, needs="shapes")
def _setunion(*sets: SetValue) -> Value:
    items, element = _alike(sets)
    return make_set(itertools.chain(*items), element)


@builtin("setintersection", _SET, rest=_SET, returns=_SET)
def _setintersection(*sets: SetValue) -> Value:
    (first, *others), element = _alike(sets)
    common = set(map(fingerprint, first)).intersection(*(map(fingerprint, other) for other in others))
    return make_set((item for item in first if fingerprint(item) in common), element)


@builtin("setsubtract", _SET, _SET, returns=_SET)
def _setsubtract(*sets: SetValue) -> Value:
    (first, second), element = _alike(sets)
    removed = set(map(fingerprint, second))
    return make_set((item for item in first if fingerprint(item) not in removed), element)


@builtin("setproduct", ANY, ANY, rest=ANY, needs="shapes", takes_environment=True)
def _setproduct(environment: Environment, *given: Value) -> Value:
    if any(map(hidden_order, given)):
        raise HiddenResultError
    factors = [convert(sequence(each, sets=True), ListType(ANY)) for each in given]
    lists = [each for each in factors if isinstance(each, ListValue)]
    length = math.prod(map(len, lists))
    environment.budget.make_collection(length)
    environment.budget.spend(length * len(lists))
    element = TupleType(tuple(each.element for each in lists))
    has_set = any(isinstance(each, SetValue) for each in given)
    return (make_set if has_set else ListValue)(itertools.product(*lists), element)
