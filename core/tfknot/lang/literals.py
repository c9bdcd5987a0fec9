"""Text that is parsed and evaluated although it is itself a value, so that no name in it may be shown."""

from tfknot.hcl.expressions import Expression
from tfknot.hcl.walker import called_functions
from tfknot.lang.errors import EvaluationError
from tfknot.lang.evaluation import Scope
from tfknot.lang.values import Value


def literal_value(scope: Scope, expression: Expression) -> Value:
    """That of a variable, which the engine takes only if it is written out."""
    if scope.environment.names_in(expression) or called_functions(expression):
        raise EvaluationError("the value refers to something or calls a function: a string needs quotes")
    try:
        return scope.evaluate(expression)
    except EvaluationError:
        raise EvaluationError("the value is not valid") from None
