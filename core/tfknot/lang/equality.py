"""`==`. Values of different types are never equal, so a list does not equal a tuple with the same items."""

from collections.abc import Iterable
from decimal import Decimal

from tfknot.engine import Behaviour
from tfknot.lang.memory import current_memory
from tfknot.lang.types import ANY, BOOL, ObjectType, Primitive, TupleType, Type
from tfknot.lang.unification import element_types, type_of
from tfknot.lang.values import OpenObject, SetValue, Unknown, Unseen, Value, derived, fingerprint, summary

UNKNOWN_BOOL = Unknown(BOOL, not_null=True)


def equal(left: Value, right: Value, behaviour: Behaviour) -> bool | Unknown | Unseen:
    if type(left) is str and type(right) is str:
        return left == right
    answer = _compare(left, right, behaviour)
    if answer is not None:
        return answer
    if summary((left, right)).unknown:
        return UNKNOWN_BOOL
    return derived("==", *sorted((left, right), key=fingerprint), type=BOOL, not_null=True)


def _compare(left: Value, right: Value, behaviour: Behaviour) -> bool | None:
    """None where it cannot be told."""
    if isinstance(left, (Unknown, Unseen)):
        return _compare_hidden(left, right, behaviour)
    if isinstance(right, (Unknown, Unseen)):
        return _compare_hidden(right, left, behaviour)
    if not isinstance(left, (tuple, dict)) or not isinstance(right, (tuple, dict)):
        return left == right and isinstance(left, bool) == isinstance(right, bool)
    if isinstance(left, OpenObject) or isinstance(right, OpenObject):
        return True if fingerprint(left) == fingerprint(right) and not summary(left).unknown else None
    if isinstance(left, SetValue) and isinstance(right, SetValue):
        return _compare_sets(left, right)
    if len(left) != len(right) or not may_be_same(type_of(left), type_of(right)):
        return False
    current_memory().spend(len(left))
    if isinstance(left, dict) and isinstance(right, dict):
        pairs = ((left[key], right[key]) for key in sorted(left))
        return left.keys() == right.keys() and _compare_all(pairs, behaviour)
    return _compare_all(zip(left, right, strict=True), behaviour)


def _compare_all(pairs: Iterable[tuple[Value, Value]], behaviour: Behaviour) -> bool | None:
    """The engine stops at the first pair that is unknown, even if a later one differs."""
    result: bool | None = True
    for pair in pairs:
        answer = _compare(*pair, behaviour)
        if answer is False or (answer is None and summary(pair).unknown):
            return answer
        result = result and answer
    return result


def _compare_sets(left: SetValue, right: SetValue) -> bool | None:
    if not may_be_same(left.element, right.element):
        return False
    found = summary((left, right))
    if found.unknown:
        return None
    same = fingerprint(left) == fingerprint(right)
    return None if found.unseen and not same else same


def _compare_hidden(hidden: Unknown | Unseen, other: Value, behaviour: Behaviour) -> bool | None:
    if isinstance(hidden, Unseen):
        if hidden.may_be_unknown:
            return None
        if isinstance(other, Unseen) and hidden.fingerprint == other.fingerprint:
            return True
        if isinstance(other, str) and any(part not in other for part in hidden.parts if isinstance(part, str)):
            return False
        return False if other is None and hidden.not_null else None
    if isinstance(other, (Unknown, Unseen)):
        return None
    if behaviour.refines_unknowns and _rules_out(hidden, other):
        return False
    return None if may_be_same(hidden.type, type_of(other)) else False


def _rules_out(hidden: Unknown, other: Value) -> bool:
    if other is None:
        return hidden.not_null
    if isinstance(other, str):
        return not other.startswith(hidden.prefix)
    measure = len(other) if isinstance(other, (tuple, dict)) else other
    if hidden.bounds is None or not isinstance(measure, (int, Decimal)):
        return False
    return not hidden.bounds[0] <= measure <= hidden.bounds[1]


def may_be_same(left: Type, right: Type) -> bool:
    if left is ANY or right is ANY or left is right:
        return True
    if type(left) is not type(right) or isinstance(left, Primitive):
        return False
    if isinstance(left, ObjectType) and isinstance(right, ObjectType):
        same_names = left.attributes.keys() == right.attributes.keys()
        return same_names and all(may_be_same(kind, right.attributes[name]) for name, kind in left.attributes.items())
    if isinstance(left, TupleType) and isinstance(right, TupleType) and len(left.elements) != len(right.elements):
        return False
    return all(map(may_be_same, element_types(left), element_types(right)))
