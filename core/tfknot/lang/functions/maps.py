"""Functions on maps and objects."""

from tfknot.lang.access import hidden_items, index
from tfknot.lang.conversion import convert
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError
from tfknot.lang.functions.lists import sequence
from tfknot.lang.functions.signatures import HiddenResultError, builtin
from tfknot.lang.types import ANY, STRING, ListType, MapType, ObjectType
from tfknot.lang.unification import unify
from tfknot.lang.values import (
    ListValue,
    MapValue,
    OpenObject,
    Unknown,
    Unseen,
    Value,
    derived,
    fingerprint,
    holds_unknown,
    is_known,
)

_STRINGS = ListType(STRING)


def mapping(value: Value) -> dict[str, Value]:
    if not isinstance(value, dict):
        raise EvaluationError("a map or an object is required")
    return value


@builtin("keys", ANY, needs="nothing", takes_environment=True)
def _keys(environment: Environment, source: Value) -> Value:
    if isinstance(source, Unknown) and isinstance(source.type, ObjectType):
        return tuple(sorted(source.type.attributes))
    if isinstance(source, Unknown) and isinstance(source.type, MapType):
        return Unknown(_STRINGS, not_null=True)
    if isinstance(source, (Unknown, Unseen, OpenObject)):
        raise HiddenResultError
    names = sorted(mapping(source))
    environment.budget.make_collection(len(names))
    return ListValue(names, STRING) if isinstance(source, MapValue) else tuple(names)


@builtin("values", ANY, needs="shapes")
def _values(source: Value) -> Value:
    source = mapping(source)
    items = [source[name] for name in sorted(source)]
    return ListValue(items, source.element) if isinstance(source, MapValue) else tuple(items)


@builtin("lookup", ANY, STRING, rest=ANY, needs="nothing", takes_null=True)
def _lookup(source: Value, key: Value, *default: Value) -> Value:
    if source is None or key is None or len(default) > 1:
        raise EvaluationError("a map, a key and at most one default are required")
    kind = source.element if isinstance(source, MapValue) else ANY
    fallback = [convert(value, kind) for value in default]
    if isinstance(source, Unknown) or isinstance(key, Unknown):
        return Unknown(kind)
    if not isinstance(source, Unseen):
        source = mapping(source)
    if isinstance(source, dict) and isinstance(key, str):
        if key in source or not fallback:
            return index(source, key)
        if not isinstance(source, OpenObject):
            return fallback[0]
    if source == {} and fallback and not isinstance(source, OpenObject):
        return fallback[0]
    return derived("lookup" if fallback else "index", source, key, *fallback, type=kind)


@builtin("merge", rest=ANY, needs="nothing", takes_null=True, takes_environment=True)
def _merge(environment: Environment, *sources: Value) -> Value:
    runs: list[Value] = []
    merged: dict[str, Value] = {}
    for source in sources:
        if isinstance(hidden := hidden_items(source), Unknown):
            return Unknown()
        if hidden:
            runs += [merged, source] if merged else [source]
            merged = {}
        elif source is not None:
            environment.budget.spend(len(mapping(source)))
            merged.update(mapping(source))
    if runs:
        return derived("merge", *runs, *([merged] if merged else []), not_null=True)
    maps = [source for source in sources if isinstance(source, MapValue)]
    if maps and len(maps) == len(sources) and all(each.element == maps[0].element for each in maps):
        return MapValue(merged, maps[0].element)
    return merged


@builtin("zipmap", _STRINGS, ANY, needs="nothing", takes_environment=True)
def _zipmap(environment: Environment, keys: Value, values: Value) -> Value:
    if isinstance(values, Unknown):
        return Unknown()
    items = values if isinstance(values, Unseen) else sequence(values)
    if holds_unknown(keys):
        return Unknown()
    if not isinstance(keys, tuple) or not isinstance(items, tuple) or not is_known(keys):
        return derived("zipmap", keys, items, not_null=True)
    if len(keys) != len(items) or None in keys:
        raise EvaluationError("each value needs one key that is not null")
    environment.budget.make_collection(len(keys))
    result = dict(zip(map(str, keys), items, strict=True))
    return MapValue(result, items.element) if isinstance(items, ListValue) else result


@builtin("transpose", MapType(_STRINGS), returns=MapType(_STRINGS))
def _transpose(source: MapValue) -> Value:
    result: dict[str, list[Value]] = {}
    for key in sorted(source):
        for item in sequence(source[key]):
            if not isinstance(item, str):
                raise EvaluationError("the lists must not hold a null")
            result.setdefault(item, []).append(key)
    return MapValue({item: ListValue(keys, STRING) for item, keys in result.items()}, _STRINGS)


@builtin("matchkeys", ListType(ANY), ListType(ANY), ListType(ANY), returns=ListType(ANY), needs="shapes")
def _matchkeys(values: ListValue, keys: ListValue, search: ListValue) -> Value:
    kind = unify([keys.element, search.element])
    if len(values) != len(keys):
        raise EvaluationError("there must be as many keys as values")
    if search and (holds_unknown(values) or not is_known((keys, search))):
        raise HiddenResultError
    wanted = {fingerprint(convert(key, kind)) for key in search}
    found = [value for value, key in zip(values, keys, strict=True) if fingerprint(convert(key, kind)) in wanted]
    return ListValue(found, values.element)
