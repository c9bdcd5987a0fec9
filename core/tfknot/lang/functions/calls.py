"""Calls a function: converts its arguments, and answers for it where they are unknown or unseen."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from tfknot.hcl.scanner import composed
from tfknot.lang import functions
from tfknot.lang.access import hidden_items
from tfknot.lang.budget import CHARACTERS_PER_STEP
from tfknot.lang.conversion import convert
from tfknot.lang.environment import Environment
from tfknot.lang.errors import EvaluationError, NotUnderstoodError, OutOfReach, TooLargeToRead
from tfknot.lang.functions.signatures import FUNCTIONS, Function, HiddenResultError
from tfknot.lang.types import ANY
from tfknot.lang.values import UNSEEN_VALUE, Unknown, Unseen, UnseenCause, Value, derived, summary, unseen

_MANY = 32


@cache
def builtins() -> dict[str, Function]:
    """Each module of this package declares its functions as it is imported."""
    for family in iter_modules(functions.__path__):
        import_module(f"{functions.__name__}.{family.name}")
    return FUNCTIONS


def call(environment: Environment, name: str, arguments: list[Value], expands: bool = False) -> Value:
    if expands:
        last = arguments[-1]
        if hidden := (None if isinstance(last, dict) else hidden_items(last)):
            return Unknown() if isinstance(hidden, Unknown) else _expanded_unseen(environment, name, arguments)
        if not isinstance(last, tuple):
            raise EvaluationError("only a tuple, a list or a set can be expanded into arguments")
        environment.budget.spend(len(last))
        arguments = [*arguments[:-1], *last]
    if extra := environment.extra_functions.get(name):
        return extra(*arguments)
    if name == UNSEEN_VALUE:
        return unseen(UnseenCause("terragrunt", "a value in a generated file"), *arguments)
    function = builtins().get(name)
    if function is None:
        is_unknown = any(isinstance(argument, Unknown) for argument in arguments)
        return Unknown() if is_unknown else unseen(UnseenCause("function", name), *arguments)
    if _reads_files(name) and _hides_the_file(arguments):
        # The change may have edited the very file, so this must not cancel out against the base.
        return environment.unrepeatable(UnseenCause("file", name), *arguments)
    try:
        return _remembered(environment, name, function, arguments)
    except EvaluationError as error:
        raise type(error)(f"{name}: {error}") from None
    except TooLargeToRead:
        return environment.unrepeatable(UnseenCause("file", name), *arguments)
    except OutOfReach:
        return unseen(UnseenCause("file", name), *arguments)
    except NotUnderstoodError:
        return unseen(UnseenCause("function", name), *arguments)


def _reads_files(name: str) -> bool:
    return name.startswith("file") or name == "templatefile"


def _hides_the_file(arguments: list[Value]) -> bool:
    hidden = {type(hidden_items(argument)) for argument in arguments}
    return Unseen in hidden and Unknown not in hidden


def _expanded_unseen(environment: Environment, name: str, arguments: list[Value]) -> Unseen:
    if _reads_files(name):
        return environment.unrepeatable(UnseenCause("file", name), *arguments)
    if name in builtins():
        return derived(f"{name}...", *arguments)
    return unseen(UnseenCause("function", name), *arguments)


def _remembered(environment: Environment, name: str, function: Function, arguments: list[Value]) -> Value:
    """Each instance of a module has a scope of its own, and may ask for the `keys` of the same large value."""
    if len(arguments) != 1 or not isinstance(only := arguments[0], (tuple, dict)) or len(only) < _MANY:
        return _apply(environment, name, function, arguments)
    result: Value = environment.memory.recall(("call", name), only)
    if result is None:
        result = _apply(environment, name, function, arguments)
        environment.memory.keep(("call", name), only, result, 2 * len(only))
    return result


def _known_start(text: Value, offset: Value, length: Value) -> Value:
    """The start of an unseen string can stand for it, where `substr` asks for no more."""
    start = text.parts[0] if isinstance(text, Unseen) and text.parts and not text.may_be_unknown else None
    is_enough = isinstance(start, str) and start.isascii() and offset == 0 and length in range(1, len(start) + 1)
    return start if is_enough else text


def _apply(environment: Environment, name: str, function: Function, given: list[Value]) -> Value:
    arguments = _converted(function, given)
    if name == "substr":
        arguments[0] = _known_start(*arguments)
    if function.needs == "everything":
        found = [summary(argument, environment.memory) for argument in arguments]
        if any(each.unknown or each.unseen for each in found):
            return _hidden(name, function, arguments, any(each.unknown for each in found))
        environment.budget.spend(sum(each.size for each in found) // CHARACTERS_PER_STEP)
    elif function.needs == "shapes":
        hidden = [hidden_items(argument) for argument in arguments]
        if any(hidden):
            return _hidden(name, function, arguments, any(isinstance(each, Unknown) for each in hidden))
    try:
        result = function.body(environment, *arguments) if function.takes_environment else function.body(*arguments)
    except HiddenResultError:
        return _hidden(name, function, arguments, summary(tuple(arguments)).unknown)
    if function.needs == "nothing":
        return environment.checked(result) if isinstance(result, (tuple, dict)) else result
    if isinstance(result, str):
        environment.budget.make_string(len(result))
        return composed(result)
    if isinstance(result, (tuple, dict)):
        environment.budget.make_collection(len(result))
        environment.checked(result)
    return result


def _converted(function: Function, arguments: list[Value]) -> list[Value]:
    types = list(function.parameters)
    if function.rest is not None:
        types += [function.rest] * (len(arguments) - len(types))
    if len(types) != len(arguments):
        raise EvaluationError("the number of arguments is wrong")
    if not function.takes_null and None in arguments:
        raise EvaluationError("an argument must not be null")
    return list(map(convert, arguments, types))


def _hidden(name: str, function: Function, arguments: list[Value], is_unknown: bool) -> Unknown | Unseen:
    not_null = function.returns is not ANY
    if is_unknown:
        return Unknown(function.returns, not_null)
    return derived(name, *arguments, type=function.returns, not_null=not_null)
