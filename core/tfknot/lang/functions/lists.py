"""Functions on lists and tuples."""

import operator
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from itertools import takewhile

from tfknot.lang.access import hidden_items, index
from tfknot.lang.conditionals import bounded, length_bounds
from tfknot.lang.conversion import convert, hidden_order
from tfknot.lang.environment import Environment
from tfknot.lang.equality import UNKNOWN_BOOL, equal
from tfknot.lang.errors import EvaluationError
from tfknot.lang.functions.signatures import HiddenResultError, builtin
from tfknot.lang.functions.strings import characters
from tfknot.lang.numbers import INFINITY, Number, calculate, whole
from tfknot.lang.operators import UNKNOWN_NUMBER
from tfknot.lang.types import ANY, BOOL, NUMBER, STRING, ListType, ObjectType, SetType, TupleType, Type
from tfknot.lang.unification import type_of, unify
from tfknot.lang.values import (
    ListValue,
    OpenObject,
    SetValue,
    Unknown,
    Unseen,
    Value,
    derived,
    fingerprint,
    holds_unknown,
    holds_unseen,
    is_known,
)

_LIST = ListType(ANY)
_STRINGS = ListType(STRING)
_LONGEST_RANGE = 1024


def sequence(value: Value, sets: bool = False) -> tuple[Value, ...]:
    if not isinstance(value, tuple) or (isinstance(value, SetValue) and not sets):
        raise EvaluationError("a list or a tuple is required")
    return value


def _like(source: Value, items: tuple[Value, ...]) -> tuple[Value, ...]:
    return ListValue(items, source.element) if isinstance(source, (ListValue, SetValue)) else items


@builtin("length", ANY, needs="nothing", takes_environment=True)
def _length(environment: Environment, value: Value) -> Value:
    if isinstance(value, str):
        environment.budget.make_string(len(value))
        return len(characters(value))
    if isinstance(value, Unknown):
        return _unknown_length(environment, value)
    is_uncertain_set = isinstance(value, SetValue) and len(value) > 1 and not is_known(value)
    if is_uncertain_set and holds_unknown(value):
        return Unknown(NUMBER, not_null=True, bounds=length_bounds(value))
    if is_uncertain_set or isinstance(value, (Unseen, OpenObject)):
        return derived("length", value, type=NUMBER, not_null=True)
    if not isinstance(value, (tuple, dict)):
        raise EvaluationError("a string or a collection is required")
    return len(value)


def _unknown_length(environment: Environment, value: Unknown) -> Value:
    kind = value.type
    if isinstance(kind, (TupleType, ObjectType)):
        return len(kind.elements if isinstance(kind, TupleType) else kind.attributes)
    if kind in (NUMBER, BOOL):
        raise EvaluationError("a string or a collection is required")
    if kind is ANY or not environment.behaviour.refines_unknowns:
        return UNKNOWN_NUMBER
    bounds = (len(characters(value.prefix)), INFINITY) if kind is STRING else length_bounds(value)
    return bounded(NUMBER, True, *bounds)


@builtin("element", ANY, NUMBER, needs="shapes", takes_environment=True)
def _element(environment: Environment, items: Value, position: Number) -> Value:
    items = sequence(items)
    if not items or (whole(position) < 0 and not environment.behaviour.counts_from_the_end):
        raise EvaluationError("the list is empty, or the index is negative")
    return items[whole(position) % len(items)]


@builtin("slice", ANY, NUMBER, NUMBER, needs="nothing", takes_environment=True)
def _slice(environment: Environment, items: Value, start: Value, end: Value) -> Value:
    if not isinstance(start, (int, Decimal)) or not isinstance(end, (int, Decimal)):
        raise HiddenResultError
    # The usual way to pick availability zones: how many there are is known, whatever their names.
    if isinstance(items, Unseen) and not items.may_be_unknown and 0 <= start <= end <= _LONGEST_RANGE:
        environment.budget.make_collection(whole(end) - whole(start))
        return ListValue(index(items, position) for position in range(whole(start), whole(end)))
    if hidden_items(items):
        raise HiddenResultError
    if not 0 <= whole(start) <= whole(end) <= len(sequence(items)):
        raise EvaluationError("the indexes are out of range")
    environment.budget.make_collection(whole(end) - whole(start))
    return _like(items, sequence(items)[whole(start) : whole(end)])


@builtin("reverse", ANY, needs="shapes")
def _reverse(items: Value) -> Value:
    return _like(items, sequence(items, sets=True)[::-1])


@builtin("concat", ANY, rest=ANY, needs="shapes", takes_environment=True)
def _concat(environment: Environment, *lists: Value) -> Value:
    environment.budget.make_collection(sum(len(sequence(items)) for items in lists))
    joined = tuple(item for items in lists for item in sequence(items))
    elements = [items.element for items in lists if isinstance(items, ListValue)]
    if len(elements) < len(lists):
        return joined
    try:
        element = unify(elements)
    except EvaluationError:
        return joined
    return ListValue([convert(item, element) for item in joined], element)


@builtin("flatten", ANY, needs="shapes", takes_environment=True)
def _flatten(environment: Environment, items: Value) -> Value:
    def leaves(inner: tuple[Value, ...]) -> Iterator[Value]:
        environment.budget.spend(len(inner))
        if hidden_order(inner):
            raise HiddenResultError
        for item in inner:
            yield from leaves(item) if isinstance(item, tuple) else (item,)

    flat = tuple(leaves(sequence(items, sets=True)))
    hidden = {type(item) for item in flat if isinstance(item, (Unknown, Unseen)) and _may_be_sequence(item.type)}
    if Unknown in hidden:
        raise HiddenResultError
    return derived("flatten", flat, not_null=True) if hidden else flat


def _may_be_sequence(kind: Type) -> bool:
    return kind is ANY or isinstance(kind, (ListType, SetType, TupleType))


@builtin("chunklist", _LIST, NUMBER, returns=ListType(_LIST), needs="shapes")
def _chunklist(items: ListValue, size: Number) -> Value:
    if whole(size) < 0:
        raise EvaluationError("the size must not be negative")
    step = whole(size) or len(items) or 1
    chunks = [_like(items, items[start : start + step]) for start in range(0, len(items), step)]
    return ListValue(chunks, ListType(items.element))


@builtin("compact", _STRINGS, returns=_STRINGS)
def _compact(items: ListValue) -> Value:
    return ListValue(filter(None, items), STRING)


@builtin("distinct", _LIST, returns=_LIST)
def _distinct(items: ListValue) -> Value:
    return ListValue({fingerprint(item): item for item in items}.values(), items.element)


@builtin("sort", _STRINGS, returns=_STRINGS, needs="nothing", takes_environment=True)
def _sort(environment: Environment, items: Value) -> Value:
    if holds_unknown(items) and environment.behaviour.refines_unknowns:
        return bounded(_STRINGS, True, *length_bounds(items))
    if not is_known(items):
        raise HiddenResultError
    if None in sequence(items):
        raise EvaluationError("a null string cannot be sorted")
    environment.budget.make_collection(len(sequence(items)))
    return ListValue(sorted(map(str, sequence(items))), STRING)


@builtin("contains", ANY, ANY, returns=BOOL, needs="nothing", takes_environment=True)
def _contains(environment: Environment, items: Value, wanted: Value) -> Value:
    if isinstance(items, Unknown) or isinstance(wanted, Unknown):
        return UNKNOWN_BOOL
    if isinstance(items, Unseen):
        raise HiddenResultError
    items = sequence(items, sets=True)
    if isinstance(wanted, (str, int, Decimal)):
        if (type(wanted), wanted) in _positions(environment, items):
            return True
        if is_known(items):
            return False
    environment.budget.spend(len(items))
    answers = [equal(wanted, item, environment.behaviour) for item in items]
    if True in answers or not any(answers):
        return True in answers
    if any(isinstance(answer, Unseen) for answer in answers):
        return derived("contains", items, wanted, type=BOOL, not_null=True)
    return UNKNOWN_BOOL


@builtin("index", ANY, ANY, returns=NUMBER, needs="nothing", takes_environment=True)
def _index(environment: Environment, items: Value, wanted: Value) -> Value:
    if isinstance(items, (Unknown, Unseen)) or isinstance(wanted, Unknown):
        raise HiddenResultError
    items = sequence(items)
    if isinstance(wanted, (str, int, Decimal)) and is_known(items):
        if (position := _positions(environment, items).get((type(wanted), wanted))) is not None:
            return position
    else:
        environment.budget.spend(len(items))
        for position, item in enumerate(items):
            answer = equal(item, wanted, environment.behaviour)
            if answer is True:
                return position
            if answer is not False:
                raise HiddenResultError
    raise EvaluationError("the item is not in the list")


def _positions(environment: Environment, items: tuple[Value, ...]) -> dict[tuple[type, object], int]:
    """Where each string, number or bool first stands."""
    found: dict[tuple[type, object], int] | None = environment.memory.recall("positions", items)
    if found is None:
        environment.budget.spend(len(items))
        found = {}
        for position, item in enumerate(items):
            if isinstance(item, (str, int, Decimal)):
                found.setdefault((type(item), item), position)
        if len(items) > 16:
            environment.memory.keep("positions", items, found, 2 * len(items))
    return found


@builtin("coalesce", ANY, rest=ANY, needs="nothing", takes_null=True)
def _coalesce(*values: Value) -> Value:
    kind = unify(map(type_of, values))
    candidates = [value for value in values if value is not None and value != ""]
    if not candidates:
        raise EvaluationError("every argument is null or empty")
    first = convert(candidates[0], kind)
    if isinstance(first, Unknown):
        return Unknown(kind, not_null=kind is not ANY)
    if not isinstance(first, Unseen) or any(isinstance(part, str) for part in first.parts):
        return first
    last = next((number for number, value in enumerate(candidates) if not isinstance(value, Unseen)), len(candidates))
    return derived("coalesce", *candidates[: last + 1], type=kind, not_null=True)


@builtin("coalescelist", ANY, rest=ANY, needs="nothing", takes_null=True)
def _coalescelist(*lists: Value) -> Value:
    # The engine looks at the types of all arguments, up to the first that is not known.
    for items in takewhile(lambda items: not isinstance(items, (Unknown, Unseen)), lists):
        if items is not None:
            sequence(items)
    for position, items in enumerate(lists):
        if isinstance(items, Unseen):
            return derived("coalescelist", *lists[position:], not_null=True)
        if isinstance(items, Unknown):
            return Unknown()
        if items:
            return items
    raise EvaluationError("every argument is null or empty")


@builtin("one", ANY, needs="shapes")
def _one(items: Value) -> Value:
    if hidden_order(items):
        raise HiddenResultError
    items = sequence(items, sets=True)
    if len(items) > 1:
        raise EvaluationError("there is more than one item")
    return items[0] if items else None


def _any_is(deciding: bool, items: ListValue) -> Value:
    """`alltrue` gives up at the first unknown, while `anytrue` looks on for a true."""
    for item in items:
        if isinstance(item, Unknown) and not deciding:
            raise HiddenResultError
        if not isinstance(item, (Unknown, Unseen)) and bool(item) is deciding:
            return deciding
    if holds_unseen(items):
        return derived(f"any is {deciding}", items, type=BOOL, not_null=True)
    return UNKNOWN_BOOL if holds_unknown(items) else not deciding


builtin("alltrue", ListType(BOOL), returns=BOOL, needs="shapes")(partial(_any_is, False))
builtin("anytrue", ListType(BOOL), returns=BOOL, needs="shapes")(partial(_any_is, True))


@builtin("range", NUMBER, rest=NUMBER, returns=ListType(NUMBER))
def _range(*numbers: Number) -> Value:
    if len(numbers) > 3:
        raise EvaluationError("the number of arguments is wrong")
    start, end = (0, numbers[0]) if len(numbers) == 1 else numbers[:2]
    step = numbers[2] if len(numbers) == 3 else -1 if end < start else 1
    if (end > start and step < 0) or (end < start and step >= 0):
        raise EvaluationError("the step does not lead from the start to the end")
    items: list[Number] = []
    while start > end if step < 0 else start < end:
        if len(items) == _LONGEST_RANGE:
            raise EvaluationError(f"the engine makes no range of more than {_LONGEST_RANGE} numbers")
        items.append(start)
        start = calculate(operator.add, start, step)
    return ListValue(items, NUMBER)
