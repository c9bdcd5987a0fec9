"""Reduces an expression to what the graph needs: its references, and the fields that they end up in."""

from tfknot.hcl.expressions import (
    Access,
    Conditional,
    Expression,
    For,
    FunctionCall,
    Literal,
    Object,
    Splat,
    Step,
    Tuple,
    Variable,
    children,
    keys_in,
)
from tfknot.hcl.syntax import Choice, Computed, Dynamic, Index, Traversal, TraversalStep, Value

_KEEPING_FIELDS = frozenset({"merge", "try", "coalesce", "tomap", "sensitive", "nonsensitive"})
_OWN_INDEXES = {
    ("each", "key"): Dynamic.OWN_KEY,
    ("count", "index"): Dynamic.OWN_KEY,
    ("each", "value"): Dynamic.OWN_VALUE,
}


def outline(expression: Expression, line: int) -> Value:
    match expression:
        case Literal(None):
            # Where a provider is named, this is the null provider.
            return Computed([Traversal(("null",), line)])
        case Literal(value):
            return value if isinstance(value, (str, int)) else None
        case Variable() | Access(Variable()):
            found = traversals(expression)
            return Computed(found, whole=len(found) == 1)
        case Access(Literal(None), steps):
            return Computed([Traversal(("null", *_steps(steps)), line), *traversals(expression)])
        case Tuple(items) | FunctionCall("toset", (Tuple(items),)):
            return [outline(item, line) for item in items]
        case Object() if (fields := _fields(expression, line)) is not None:
            return fields
    return _choice(expression, line) or Computed(traversals(expression))


def _choice(expression: Expression, line: int) -> Choice | None:
    match expression:
        case Conditional(cases, otherwise):
            options = [*(outline(value, line) for _, value in cases), outline(otherwise, line)]
            return Choice(options, Computed([found for condition, _ in cases for found in traversals(condition)]))
        case FunctionCall(name, arguments, False) if name in _KEEPING_FIELDS and arguments:
            return Choice([outline(argument, line) for argument in arguments], Computed([]))
        case For(key=Variable(name)) if name == expression.key_name:
            deciders = [found for part in expression.body for found in traversals(part, expression.names)]
            return Choice([outline(expression.collection, line)], Computed(deciders), keys_only=True)
    return None


def _fields(expression: Object, line: int) -> dict[str, Value] | None:
    """None where a key is computed."""
    names = [str(key.value) for key, _ in expression.items if isinstance(key, Literal)]
    if len(names) < len(expression.items):
        return None
    return {name: outline(value, line) for name, (_, value) in zip(names, expression.items, strict=True)}


def traversals(root: Expression, bound: frozenset[str] = frozenset()) -> list[Traversal]:
    """Every traversal in source order, less those of names that a `for` binds. A provider's function is one step."""
    found: list[Traversal] = []
    _collect(root, bound, found)
    return found


def _collect(node: Expression, bound: frozenset[str], found: list[Traversal]) -> None:
    if isinstance(node, Access) and isinstance(node.source, Variable):
        if node.source.name not in bound:
            found.append(Traversal((node.source.name, *_steps(node.steps, bound)), node.source.line))
        for key in keys_in(node.steps):
            _collect(key, bound, found)
    elif isinstance(node, Variable):
        if node.name not in bound:
            found.append(Traversal((node.name,), node.line))
    elif isinstance(node, For):
        _collect(node.collection, bound, found)
        for part in node.body:
            _collect(part, bound | node.names, found)
    elif not isinstance(node, Literal):
        if isinstance(node, FunctionCall) and node.name.startswith("provider::"):
            found.append(Traversal((node.name,), 0))
        for child in children(node):
            _collect(child, bound, found)


def _steps(steps: tuple[Step, ...], bound: frozenset[str] = frozenset()) -> list[TraversalStep]:
    result: list[TraversalStep] = []
    for step in steps:
        if isinstance(step, str):
            result.append(step)
        elif isinstance(step, Splat):
            result += [Dynamic.INDEX, *_steps(step.steps, bound)]
        elif isinstance(step.key, Literal) and isinstance(key := step.key.value, (int, str)):
            result.append(Dynamic.INDEX if isinstance(key, bool) else Index(key))
        else:
            result.append(_computed_index(step.key, bound))
    return result


def _computed_index(key: Expression, bound: frozenset[str]) -> Dynamic:
    match key:
        case Access(Variable(name), (str(attribute),)) if name not in bound:
            return _OWN_INDEXES.get((name, attribute), Dynamic.INDEX)
    return Dynamic.INDEX
