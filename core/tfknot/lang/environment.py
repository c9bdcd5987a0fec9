"""What all the expressions of one prediction share."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from tfknot.engine import Engine
from tfknot.errors import LimitError
from tfknot.hcl.expressions import Expression
from tfknot.lang.budget import EvaluationBudget
from tfknot.lang.errors import EvaluationError
from tfknot.lang.memory import Memory
from tfknot.lang.syntax_facts import SyntaxFacts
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
        syntax: SyntaxFacts | None = None,
    ) -> None:
        self.engine = engine
        self.behaviour = engine.behaviour
        self.files = files
        self.limits = limits
        self.extra_functions = extra_functions or {}
        self.syntax = syntax or SyntaxFacts()
        self.budget = EvaluationBudget(limits)
        self.memory = Memory(self.budget)
        self.templates: dict[str, Expression] = {}
        """Parsed templates, by their text."""
        self.patterns: dict[str, Any] = {}
        self.template_depth = 0
        self.on_call: Callable[[str, list[Value], Value], None] | None = None
        """Is told the name, the arguments and the result of each call of a function."""
        self.failures: list[tuple[str, int, EvaluationError]] = []
        """The arguments that failed, with their files and lines."""
        self._salt = os.urandom(16).hex()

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
