"""Remembers what follows from an expression's text alone, and so holds for every walk of a configuration."""

from tfknot.hcl.expressions import Expression, For, Literal, Variable, children
from tfknot.lang.types import Type


class SyntaxFacts:
    """Answers by an expression's identity. Each entry holds its expression, so that no other can get that identity."""

    def __init__(self) -> None:
        self.constraints: dict[int, tuple[Expression, Type]] = {}
        """The types that variables declare."""
        self._names: dict[int, tuple[Expression, frozenset[str]]] = {}
        self._name_sets: dict[frozenset[str], frozenset[str]] = {}

    def names_in(self, expression: Expression) -> frozenset[str]:
        """The first names of its references, less those that it binds itself."""
        if known := self._names.get(id(expression)):
            return known[1]
        if type(expression) is Literal:
            return frozenset()
        if type(expression) is Variable:
            return frozenset([expression.name])
        if type(expression) is For:
            inner = frozenset[str]().union(*map(self.names_in, expression.body)) - expression.names
            names = inner | self.names_in(expression.collection)
        else:
            names = frozenset[str]().union(*map(self.names_in, children(expression)))
        self._names[id(expression)] = expression, self._name_sets.setdefault(names, names)
        return names
