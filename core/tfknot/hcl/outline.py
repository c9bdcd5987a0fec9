"""Reduces an expression to what the graph needs: its references, and the fields that they end up in."""

from tfknot.hcl import expressions as nodes
from tfknot.hcl.expressions import Expression
from tfknot.hcl.syntax import Choice, Computed, Traversal, Value
from tfknot.hcl.walker import flat_steps, walk

_KEEPING_FIELDS = frozenset({"merge", "try", "coalesce", "tomap", "sensitive", "nonsensitive"})


def outline(expression: Expression, line: int) -> Value:
    if type(expression) is nodes.Literal:
        if expression.value is None:
            # Where a provider is named, this is the null provider.
            return Computed([Traversal(("null",), line)])
        return expression.value if isinstance(expression.value, (str, int)) else None
    if type(expression.source if type(expression) is nodes.Access else expression) is nodes.Variable:
        found = _traversals(expression)
        return Computed(found, whole=len(found) == 1)
    match expression:
        case nodes.Access(nodes.Literal(None), steps):
            return Computed([Traversal(("null", *flat_steps(steps)), line), *_traversals(expression)])
        case nodes.Tuple(items) | nodes.FunctionCall("toset", (nodes.Tuple(items),)):
            return [outline(item, line) for item in items]
        case nodes.Object() if (fields := _fields(expression, line)) is not None:
            return fields
    return _choice(expression, line) or Computed(_traversals(expression))


def _choice(expression: Expression, line: int) -> Choice | None:
    match expression:
        case nodes.Conditional(cases, otherwise):
            options = [*(outline(value, line) for _, value in cases), outline(otherwise, line)]
            return Choice(options, Computed([found for condition, _ in cases for found in _traversals(condition)]))
        case nodes.FunctionCall(name, arguments, False) if name in _KEEPING_FIELDS and arguments:
            return Choice([outline(argument, line) for argument in arguments], Computed([]))
        case nodes.For(key=nodes.Variable(name)) if name == expression.key_name:
            deciders = [found for part in expression.body for found in _traversals(part, expression.names)]
            return Choice([outline(expression.collection, line)], Computed(deciders), keys_only=True)
    return None


def _fields(expression: nodes.Object, line: int) -> dict[str, Value] | None:
    """None where a key is computed."""
    names = [str(key.value) for key, _ in expression.items if isinstance(key, nodes.Literal)]
    if len(names) < len(expression.items):
        return None
    return {name: outline(value, line) for name, (_, value) in zip(names, expression.items, strict=True)}


def _traversals(expression: Expression, bound: frozenset[str] = frozenset()) -> list[Traversal]:
    """The references in source order. A provider's function counts as one, of a single step."""
    found = []
    for item in walk(expression, bound):
        if item.root:
            found.append(Traversal(item.steps, item.root.line))
        elif type(item.node) is nodes.FunctionCall and item.node.name.startswith("provider::"):
            found.append(Traversal((item.node.name,), 0))
    return found
