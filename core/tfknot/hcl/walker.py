"""The one walk over an expression, which finds its references and function calls and tells where each stands."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from tfknot.hcl import expressions as nodes
from tfknot.hcl.expressions import Expression
from tfknot.hcl.syntax import Attribute, Body, Dynamic, Index, TraversalStep

_NAMED_IN_THREE_STEPS = frozenset({"data", "ephemeral", "action"})
_OWN_INDEXES = {
    ("each", "key"): Dynamic.OWN_KEY,
    ("count", "index"): Dynamic.OWN_KEY,
    ("each", "value"): Dynamic.OWN_VALUE,
}


class Occurrence(Struct, frozen=True, gc=False):
    """An expression at its place in a larger one."""

    node: Expression
    bound: frozenset[str]
    """The names that the `for` expressions around it bind."""
    parent: "Occurrence | None"
    root: nodes.Variable | None
    """Where it is a reference: the name that it starts with. A name that is bound starts none."""

    @property
    def steps(self) -> tuple[TraversalStep, ...]:
        """Those of a reference, from its first name on. Anything else has none."""
        if self.root is None:
            return ()
        rest = flat_steps(self.node.steps, self.bound) if isinstance(self.node, nodes.Access) else ()
        return self.root.name, *rest

    def enclosing(self) -> Iterator[tuple[Expression, Expression]]:
        """Each expression around it, from the inside out, with the child of that one in which it stands."""
        inner = self
        while inner.parent:
            yield inner.parent.node, inner.node
            inner = inner.parent


def walk(expression: Expression, bound: frozenset[str] = frozenset()) -> list[Occurrence]:
    """The expression and all that is in it, in source order. A reference is one item, and its keys follow it."""
    found: list[Occurrence] = []
    _visit(expression, bound, None, found)
    return found


def _visit(node: Expression, bound: frozenset[str], parent: Occurrence | None, found: list[Occurrence]) -> None:
    # Every argument passes through here when it is parsed, and `type` is quicker than `match`.
    first = node.source if type(node) is nodes.Access else node
    root = first if type(first) is nodes.Variable and first.name not in bound else None
    found.append(here := Occurrence(node, bound, parent, root))
    if type(node) is nodes.Access and root:
        for key in nodes.keys_in(node.steps):
            _visit(key, bound, here, found)
    elif type(node) is nodes.For:
        _visit(node.collection, bound, here, found)
        for part in node.body:
            _visit(part, bound | node.names, here, found)
    elif type(node) is not nodes.Literal and type(node) is not nodes.Variable:
        for child in nodes.children(node):
            _visit(child, bound, here, found)


def references(expression: Expression) -> list[Occurrence]:
    return [item for item in walk(expression) if item.root]


def called_functions(expression: Expression) -> set[str]:
    return {item.node.name for item in walk(expression) if type(item.node) is nodes.FunctionCall}


def calls(attribute: Attribute, functions: Collection[str]) -> bool:
    return not attribute.functions.isdisjoint(functions)


def attributes_in(body: Body) -> Iterator[tuple[str, Attribute]]:
    """The arguments of a block, and of the blocks in it at any depth."""
    yield from body.attributes.items()
    for block in body.blocks:
        yield from attributes_in(block)


def split_target(steps: tuple[TraversalStep, ...]) -> tuple[list[str], tuple[TraversalStep, ...]]:
    """The names of what a reference refers to, such as `data`, type and name, and the steps that follow them.

    There are no names where the steps are too few, or an index stands among them.
    """
    steps = steps[1:] if steps[:1] == ("resource",) else steps
    length = 3 if steps and steps[0] in _NAMED_IN_THREE_STEPS else 2
    names = [step for step in steps[:length] if type(step) is str]
    return names if len(names) == length else [], steps[length:]


def flat_steps(steps: tuple[nodes.Step, ...], bound: frozenset[str] = frozenset()) -> list[TraversalStep]:
    result: list[TraversalStep] = []
    for step in steps:
        if isinstance(step, str):
            result.append(step)
        elif isinstance(step, nodes.Splat):
            result += [Dynamic.INDEX, *flat_steps(step.steps, bound)]
        elif isinstance(step.key, nodes.Literal) and isinstance(key := step.key.value, (int, str)):
            result.append(Dynamic.INDEX if isinstance(key, bool) else Index(key))
        else:
            result.append(_computed_index(step.key, bound))
    return result


def _computed_index(key: Expression, bound: frozenset[str]) -> Dynamic:
    match key:
        case nodes.Access(nodes.Variable(name), (str(attribute),)) if name not in bound:
            return _OWN_INDEXES.get((name, attribute), Dynamic.INDEX)
    return Dynamic.INDEX
