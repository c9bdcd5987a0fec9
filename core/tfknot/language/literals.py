"""Text that is parsed and evaluated although it is itself a value, so that no name in it may be shown."""

from collections.abc import Iterator

from tfknot.formats.configuration.expressions import Call, Expression, children
from tfknot.language.errors import EvaluationError
from tfknot.language.evaluation import Scope
from tfknot.language.values import Value


def called_functions(expression: Expression) -> Iterator[str]:
    pending = [expression]
    while pending:
        part = pending.pop()
        if isinstance(part, Call):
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
