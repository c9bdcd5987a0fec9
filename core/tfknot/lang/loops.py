"""`for` expressions and splats."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from tfknot.hcl.expressions import Expression, For
from tfknot.lang.access import hidden_items, items_of
from tfknot.lang.conditionals import FAILED
from tfknot.lang.conversion import convert
from tfknot.lang.errors import EvaluationError
from tfknot.lang.operators import operand
from tfknot.lang.types import ANY, BOOL, STRING, ListType, Primitive, SetType, TupleType
from tfknot.lang.unification import type_of, unify
from tfknot.lang.values import ListValue, SetValue, Unknown, Unseen, Value, derived

Bindings: TypeAlias = Mapping[str, Value]
_Evaluate: TypeAlias = Callable[[Expression, Bindings], Value]
_Row: TypeAlias = tuple[Value, Value, Value]
"""One turn of a loop: its condition, key and value."""

# No expression can name this binding.
_DEPTH = "#depth"


def stand_ins(collection: Unseen, bindings: Bindings) -> tuple[dict[str, Value], Unseen, Unseen]:
    """Bindings for the body of a loop over an unseen collection, and what stands for any one key and its value."""
    # This tells apart two loops, one in the other, over one collection.
    depth = bindings.get(_DEPTH, 0)
    assert isinstance(depth, int)
    key = derived("key", collection, depth, not_null=True)
    value = derived("item", collection, depth, type=getattr(collection.type, "element", ANY))
    return {**bindings, _DEPTH: depth + 1}, key, value


def run_loop(loop: For, bindings: Bindings, evaluate: _Evaluate, allow_repeats: bool = False) -> Value:
    collection = evaluate(loop.collection, bindings)
    hidden = hidden_items(collection)
    if isinstance(hidden, Unknown):
        if isinstance(hidden.type, Primitive) and hidden.type is not ANY:
            raise EvaluationError("this value cannot be iterated over")
        return Unknown()
    if hidden:
        return _over_unseen(loop, hidden, bindings, evaluate)
    inner = dict(bindings)
    rows = [row for key, value in items_of(collection) if (row := _turn(loop, inner, key, value, evaluate))]
    deciders = {type(part) for row in rows for part in row[:2]}
    if Unknown in deciders:
        return Unknown()
    if Unseen in deciders:
        return derived("rows", tuple(rows), loop.groups, not_null=True)
    return tuple(value for _, _, value in rows) if loop.key is None else _object(rows, loop.groups, allow_repeats)


def _over_unseen(loop: For, collection: Unseen, bindings: Bindings, evaluate: _Evaluate) -> Value:
    inner, key, value = stand_ins(collection, bindings)
    try:
        row: Value = _turn(loop, inner, key, value, evaluate)
    except EvaluationError:
        row = FAILED
    if row is None:
        return () if loop.key is None else {}
    # The key names the collection, and says which placeholders in the row are this loop's own.
    return derived("for", key, row, loop.groups, not_null=True)


def _turn(loop: For, bindings: dict[str, Value], key: Value, value: Value, evaluate: _Evaluate) -> _Row | None:
    if loop.key_name:
        bindings[loop.key_name] = key
    bindings[loop.value_name] = value
    condition = True if loop.condition is None else operand(evaluate(loop.condition, bindings), BOOL)
    if condition is False:
        return None
    if isinstance(condition, Unknown):
        return condition, None, None
    try:
        name = None if loop.key is None else object_key(evaluate(loop.key, bindings))
        return condition, name, None if isinstance(name, Unknown) else evaluate(loop.value, bindings)
    except EvaluationError:
        if condition is True:
            raise
        return condition, None, FAILED


def object_key(value: Value) -> Value:
    if value is None:
        raise EvaluationError("a key must not be null")
    return convert(value, STRING)


def _object(rows: list[_Row], groups: bool, allow_repeats: bool) -> dict[str, Value]:
    if groups:
        grouped: dict[str, list[Value]] = {}
        for _, key, value in rows:
            grouped.setdefault(str(key), []).append(value)
        return {key: tuple(values) for key, values in grouped.items()}
    result = {str(key): value for _, key, value in rows}
    if len(result) < len(rows) and not allow_repeats:
        raise EvaluationError("two items of a for expression have the same key")
    return result


def splat(source: Value, bindings: Bindings, reach: Callable[[Value], Value]) -> Value:
    """`reach` applies the steps that follow the splat to one item."""
    if source is None:
        return ()
    if isinstance(source, Unknown):
        return _unknown_splat(source, reach)
    hidden = None if isinstance(source, dict) else hidden_items(source)
    if isinstance(hidden, Unseen):
        _, key, item = stand_ins(hidden, bindings)
        try:
            row: Value = True, None, reach(item)
        except EvaluationError:
            row = FAILED
        return derived("for", key, row, False, not_null=True)
    if not isinstance(source, (ListValue, SetValue)):
        return tuple(map(reach, source if isinstance(source, tuple) else (source,)))
    items = [reach(item) for item in source]
    try:
        return ListValue(items, unify(map(type_of, items or [reach(Unknown(source.element))])))
    except EvaluationError:
        return ListValue(items)


def _unknown_splat(source: Unknown, reach: Callable[[Value], Value]) -> Value:
    kind = source.type
    if isinstance(kind, (ListType, SetType)):
        return Unknown(ListType(type_of(reach(Unknown(kind.element)))), not_null=True, bounds=source.bounds)
    if isinstance(kind, TupleType):
        return Unknown(TupleType(tuple(type_of(reach(Unknown(inner))) for inner in kind.elements)), not_null=True)
    if kind is ANY:
        return Unknown()
    item = reach(source)
    return (item,) if source.not_null else Unknown()
