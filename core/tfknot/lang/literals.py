"""Text that is parsed and evaluated although it is itself a value, so that no name in it may be shown."""

from collections.abc import Iterator

from tfknot.hcl.expressions import Expression, FunctionCall, children
from tfknot.lang.errors import EvaluationError
from tfknot.lang.evaluation import Scope
from tfknot.lang.values import Value


def called_functions(expression: Expression) -> Iterator[str]:
    pending = [expression]
    while pending:
        part = pending.pop()
        if isinstance(part, FunctionCall):
            yield part.name.removeprefix("core::")
        pending += children(part)


def literal_value(scope: Scope, expression: Expression) -> Value:
    """That of a variable, which the engine takes only if it is written out."""
    if scope.environment.names_in(expression) or any(called_functions(expression)):
        raise EvaluationError("the value refers to something or calls a function: a string needs quotes")
    try:
        return scope.evaluate(expression)
    except EvaluationError:
        raise EvaluationError("the value is not valid") from None
