"""Evaluates a resource that has no instance, as `validate` does: with every variable and every object unknown."""

from contextlib import suppress

from tfknot.hcl.syntax import Body
from tfknot.lang.bodies import evaluate_body
from tfknot.lang.conversion import without_defaults
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError
from tfknot.lang.evaluation import Scope
from tfknot.lang.types import NUMBER, STRING
from tfknot.lang.values import Unknown, Value
from tfknot.readers.configuration.declarations import META_ARGUMENTS
from tfknot.readers.configuration.loader import ModuleSource

_ANY_INSTANCE: dict[str, Value] = {
    "count": {"index": Unknown(NUMBER)},
    "each": {"key": Unknown(STRING), "value": Unknown()},
}


class Uninstantiated:
    """One module with no values given. What fails in it fails whatever the values are."""

    def __init__(self, environment: Environment, module: ModuleSource) -> None:
        self._module = module
        self._scope = Scope(environment, self._resolve)
        self._locals: dict[str, Value] = {}
        self._failures: dict[int, tuple[str, int, EvaluationError] | None] = {}

    def first_failure(self, body: Body) -> tuple[str, int, EvaluationError] | None:
        if id(body) not in self._failures:
            failures = self._scope.environment.failures
            before = len(failures)
            evaluate_body(self._scope, body, _ANY_INSTANCE, META_ARGUMENTS)
            self._failures[id(body)] = next(iter(failures[before:]), None)
        return self._failures[id(body)]

    def _resolve(self, names: tuple[str, ...]) -> Value:
        kind, name = names[:2]
        merged = self._module.merged
        variable = merged.blocks.get(f"var.{name}") if kind == "var" else None
        # A fault in a variable or a local is reported where that stands.
        with suppress(EvaluationError):
            if variable and "type" in variable.attributes:
                return Unknown(without_defaults(self._scope.type_constraint(variable.attributes["type"].expression)))
            if kind == "local" and name in merged.local_values:
                if name not in self._locals:
                    self._locals[name] = Unknown()
                    self._locals[name] = self._scope.evaluate(merged.local_values[name].expression)
                return self._locals[name]
        return Unknown()
