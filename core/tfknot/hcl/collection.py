"""What an expression's text shows of the collection that it gives, without evaluating it."""

from tfknot.hcl.expressions import Conditional, Expression, For, FunctionCall, Literal, Object, Tuple
from tfknot.hcl.syntax import Attribute, Body
from tfknot.model import CollectionKind

# Functions, and the constructors of a variable's type.
_GIVES: dict[str, CollectionKind] = {
    **dict.fromkeys(("set", "toset", "fileset", "setunion", "setintersection", "setsubtract"), "set"),
    **dict.fromkeys(("map", "object", "tomap", "merge", "zipmap", "transpose", "jsondecode", "yamldecode"), "map"),
}
_MOST_INSTANCES = 10**9


def collection_kind(attribute: Attribute | None) -> CollectionKind:
    pending = [attribute.expression] if attribute else []
    while pending:
        match pending.pop():
            case FunctionCall(name) if name in _GIVES:
                return _GIVES[name]
            case Object(items) if items:
                return "map"
            case For(key=key) if key is not None:
                return "map"
            case Conditional(cases, otherwise):
                pending += [otherwise, *(result for _, result in cases)]
    return ""


def literal_size(block: Body) -> int | None:
    """The number of instances that a block's `count` or `for_each` spells out."""
    if count := block.attributes.get("count"):
        return _number(count.expression)
    collection = block.attributes.get("for_each")
    return _length(collection.expression) if collection else None


def _number(expression: Expression) -> int | None:
    value = expression.value if isinstance(expression, Literal) else None
    return value if type(value) is int and 0 <= value <= _MOST_INSTANCES else None


def _length(expression: Expression) -> int | None:
    match expression:
        case Tuple(items) | Object(items):
            return len(items)
        case FunctionCall("toset" | "tomap", (inner,)) | For(collection=inner, condition=None, groups=False):
            return _length(inner)
        case FunctionCall("range", (limit,)):
            return _number(limit)
    return None
