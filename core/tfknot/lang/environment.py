"""What all the expressions of one prediction share."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from tfknot.engine import Engine
from tfknot.errors import LimitError
from tfknot.hcl.expressions import Expression, For, Literal, Variable, children
from tfknot.lang.budget import EvaluationBudget
from tfknot.lang.errors import EvaluationError
from tfknot.lang.memory import Memory
from tfknot.lang.types import Type
from tfknot.lang.values import Unseen, UnseenCause, Value, summary, unseen
from tfknot.options import Limits


class FileAccess(Protocol):
    """The files that `file()` and its kin may read.

    Paths are relative to the root module. Both methods raise OutOfReach for what must not or cannot be read.
    """

    @property
    def root(self) -> str:
        """The root module's absolute path."""

    def read(self, path: str) -> bytes | None:
        """None where there is no such file."""

    def walk(self, folder: str) -> list[str]:
        """The files at any depth, relative to the folder."""


class Environment:
    """The engine, the files, the budget and the caches that all the expressions of one prediction share.

    `extra_functions` come before the built-in ones, and are given their arguments as they are.
    """

    def __init__(
        self,
        engine: Engine,
        files: FileAccess | None,
        limits: Limits,
        extra_functions: Mapping[str, Callable[..., Value]] | None = None,
    ) -> None:
        self.engine = engine
        self.behaviour = engine.behaviour
        self.files = files
        self.limits = limits
        self.extra_functions = extra_functions or {}
        self.budget = EvaluationBudget(limits)
        self.memory = Memory(self.budget)
        self.templates: dict[str, Expression] = {}
        """Parsed templates, by their text."""
        self.constraints: dict[int, tuple[Expression, Type]] = {}
        """The types of variables, by the identity of their expressions. Every instance of a module has the same."""
        self.patterns: dict[str, Any] = {}
        self.template_depth = 0
        self.on_call: Callable[[str, list[Value], Value], None] | None = None
        """Is told the name, the arguments and the result of each call of a function."""
        self.failures: list[tuple[str, int, EvaluationError]] = []
        """The arguments that failed, with their files and lines."""
        self._salt = os.urandom(16).hex()
        self._names: dict[int, tuple[Expression, frozenset[str]]] = {}
        self._name_sets: dict[frozenset[str], frozenset[str]] = {}

    def unrepeatable(self, cause: UnseenCause, *inputs: Value) -> Unseen:
        """An unseen value that equals none of another prediction, so it never cancels out against the base."""
        return unseen(cause, self._salt, *inputs)

    def checked(self, value: Value) -> Value:
        """A value can use another twice at no cost, and so double at each step."""
        found = summary(value, self.memory)
        if found.size > self.limits.value_size:
            raise LimitError(f"a value is larger than the limit of {self.limits.value_size:,} bytes")
        if found.depth > self.limits.nesting:
            raise LimitError(f"a value is nested deeper than the limit of {self.limits.nesting}")
        return value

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
