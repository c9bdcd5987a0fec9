"""The options among an engine's command-line arguments."""

import shlex
from collections.abc import Iterable, Iterator, Mapping

from tfknot.errors import InputError

_TAKE_A_VALUE = {"var", "var-file", "replace", "target", "target-file", "exclude", "exclude-file", "backend-config"}
_SWITCH_DEFAULTS = {"destroy": False, "refresh-only": False, "refresh": True}
_LEAVE_THE_PLAN_ALONE = {
    "auto-approve",
    "backup",
    "compact-warnings",
    "concise",
    "consolidate-errors",
    "consolidate-warnings",
    "deprecation",
    "detailed-exitcode",
    "input",
    "json",
    "json-into",
    "lock",
    "lock-timeout",
    "no-color",
    "out",
    "parallelism",
    "show-sensitive",
    "state-out",
}


def arguments_for(command: str, environment: Mapping[str, str]) -> list[str]:
    """Those that the environment adds. The engine puts the command's own first, so `TF_CLI_ARGS` wins over them."""
    names = (f"TF_CLI_ARGS_{command}", "TF_CLI_ARGS")
    try:
        return [word for name in names for word in shlex.split(environment.get(name, ""))]
    except ValueError:
        raise InputError(f"{' or '.join(names)} has a quote that is not closed") from None


def options_in(arguments: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each name, without its dashes, and its value."""
    words = iter(arguments)
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-") and name:
            yield name, value if equals else next(words, "") if name in _TAKE_A_VALUE else "true"


def plan_options_in(arguments: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Those that can affect a plan, in order. A switch is listed only if its last setting is not the default."""
    options = [(name, value) for name, value in options_in(arguments) if name not in _LEAVE_THE_PLAN_ALONE]
    switches = {name: value.lower() in ("1", "t", "true") for name, value in options if name in _SWITCH_DEFAULTS}
    return (
        *((name, value) for name, value in options if name not in switches),
        *((name, str(is_on).lower()) for name, is_on in switches.items() if is_on != _SWITCH_DEFAULTS[name]),
    )
