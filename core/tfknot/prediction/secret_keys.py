"""Keeps secrets out of addresses. A `for_each` can make a key of anything, also of a password from the state.

A new key is shown only if the configuration still gives it when sensitive variables, and all that the state holds
beside identifiers, are hidden.
"""

import re
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from tfknot.formats.addresses import Address, join, spell_key
from tfknot.formats.model import Key, Objects, ResourceChange
from tfknot.language.values import Cause, OpenObject, Value, identical, unseen

_IDENTIFIER = re.compile(r"(\w+_)?(id|arn|name|zone|region|partition|cidr_block|dns_suffix)s?")
HIDDEN = Cause("attribute", "a value from the state")


def keys_of(address: Address) -> Iterator[str]:
    keys = (*(key for _, _, key in address.calls()), address.key) if "[" in address.module else (address.key,)
    return (key for key in keys if isinstance(key, str))


def without_secrets(planned: Value, configuration: dict[str, Value]) -> Value:
    """An instance as it may be seen: with what it was given, and with its identifiers."""
    if not isinstance(planned, dict):
        return planned
    shown = {
        name: value if name in configuration and identical(value, configuration[name]) else _hidden(name, value)
        for name, value in planned.items()
    }
    return OpenObject(shown, planned.rest) if isinstance(planned, OpenObject) else shown


def _hidden(name: str, value: Value) -> Value:
    if value is None or isinstance(value, bool) or _IDENTIFIER.fullmatch(name):
        return value
    if isinstance(value, tuple) and all(type(item) is dict for item in value):
        return tuple(without_secrets(item, {}) for item in value)
    return unseen(HIDDEN)


class KeyMask:
    def __init__(self, secret: Collection[str]) -> None:
        self._names: dict[Key, Key] = {key: f"(hidden {number})" for number, key in enumerate(secret, 1)}

    def address(self, address: Address) -> Address:
        return Address(self._module(address.module), address.resource, self._key(address.key))

    def changes(self, changes: Iterable[ResourceChange]) -> Iterator[ResourceChange]:
        return (replace(item, module=self._module(item.module), key=self._key(item.key)) for item in changes)

    def objects(self, objects: Iterable[Objects]) -> Iterator[Objects]:
        return (
            replace(item, module=self._module(item.module), keys=tuple(map(self._key, item.keys))) for item in objects
        )

    def _key(self, key: Key) -> Key:
        return self._names.get(key, key)

    def _module(self, module: str) -> str:
        return join(*(call + spell_key(self._key(key)) for _, call, key in Address(module, "", None).calls()))
