"""Calls the functions that Terragrunt adds to the language, and holds those that give the same in every file."""

from collections.abc import Callable
from functools import partial
from inspect import signature

from tfknot.lang.errors import EvaluationError, OutOfReach
from tfknot.lang.values import UNSEEN_VALUE, UnseenCause, Value, derived, is_known, unseen

_COMMANDS_THAT_NEED = {
    "input": ("apply", "import", "init", "plan", "refresh"),
    "locking": ("apply", "destroy", "import", "plan", "refresh", "taint", "untaint"),
    "parallelism": ("apply", "plan", "destroy"),
    "vars": ("apply", "console", "destroy", "import", "plan", "push", "refresh"),
}
_NEVER_RUN = (
    "constraint_check",
    "get_aws_account_alias",
    "get_aws_account_id",
    "get_aws_caller_identity_arn",
    "get_aws_caller_identity_user_id",
    "get_default_retryable_errors",
    "get_platform",
    "get_terraform_cli_args",
    "get_working_dir",
)


def guarded(functions: dict[str, Callable[..., Value]]) -> dict[str, Callable[..., Value]]:
    """The same functions, made to cope with an unseen argument, a file out of reach and a wrong number of arguments."""
    return {name: partial(_call, name, function) for name, function in functions.items()}


def _call(name: str, function: Callable[..., Value], *arguments: Value) -> Value:
    # Only the first argument is ever looked into. A second is a default.
    if arguments and not is_known(arguments[0]):
        return derived(name, *arguments)
    try:
        return function(*arguments)
    except OutOfReach:
        return unseen(UnseenCause("file", name), *arguments)
    except TypeError:
        # Looking at the signature takes longer than most calls.
        try:
            signature(function).bind(*arguments)
        except TypeError:
            raise EvaluationError(f"{name}: the number of arguments is wrong") from None
        raise


def not_run(name: str, *arguments: Value) -> Value:
    return unseen(UnseenCause("terragrunt", f"the result of {name}"), *arguments)


FUNCTIONS_OF_ANY_FILE = guarded(
    {
        "get_terraform_command": lambda: "plan",
        "get_terragrunt_source_cli_flag": lambda: "",
        "mark_as_read": lambda path: path,
        UNSEEN_VALUE: lambda mark: unseen(UnseenCause("terragrunt", "one of the stack's values"), mark),
        **{
            f"get_terraform_commands_that_need_{need}": partial(tuple, own) for need, own in _COMMANDS_THAT_NEED.items()
        },
        **{name: partial(not_run, name) for name in _NEVER_RUN},
    }
)
