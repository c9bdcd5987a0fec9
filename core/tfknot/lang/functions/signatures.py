"""How a built-in function is declared."""

from collections.abc import Callable
from typing import Literal, TypeVar

from msgspec import Struct

from tfknot.lang.types import ANY, Type
from tfknot.lang.values import Value

_Body = TypeVar("_Body", bound=Callable[..., Value])
Needs = Literal["everything", "shapes", "nothing"]


class HiddenResultError(Exception):
    """The result depends on a part of the arguments that is unknown or unseen."""


class Function(Struct, frozen=True):
    """A built-in function, with the types of its parameters and of its result."""

    body: Callable[..., Value]
    parameters: tuple[Type, ...]
    rest: Type | None
    returns: Type
    needs: Needs
    takes_null: bool
    takes_environment: bool


FUNCTIONS: dict[str, Function] = {}


def builtin(
    name: str,
    *parameters: Type,
    rest: Type | None = None,
    returns: Type = ANY,
    needs: Needs = "everything",
    takes_null: bool = False,
    takes_environment: bool = False,
) -> Callable[[_Body], _Body]:
    """Declare a function. Its arguments reach it converted to the parameters' types; `rest` is that of any more.

    `needs` says how much of the arguments must be known for it to be called: all, each argument itself though not
    what is inside it, or none. Otherwise the result is an unknown or unseen value of the type `returns`.
    """

    def declare(body: _Body) -> _Body:
        FUNCTIONS[name] = Function(body, parameters, rest, returns, needs, takes_null, takes_environment)
        return body

    return declare
