"""Puts a numbered stand-in, such as `(hidden 1)`, in the place of each instance key that is made from a secret."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from tfknot.addrs import Address, Key, ModuleInstance, instance_of_calls, module_calls, module_path, parse_address
from tfknot.model import Artifact, ResourceChange, State
from tfknot.readers.secrets import SHORTEST_TELLING, Secrets

_STAND_IN = "(hidden "


def is_hidden(key: Key) -> bool:
    return isinstance(key, str) and key.startswith(_STAND_IN)


def keys_of(address: Address) -> Iterator[str]:
    keys = (*(call.key for call in address.calls()), address.key)
    return (key for key in keys if isinstance(key, str))


def around_hidden_keys(address: Address) -> Address:
    """The narrowest address that holds this one and can be typed in a command."""
    for call in address.calls():
        if is_hidden(call.key):
            return Address(call.address)
    return address._replace(key=None) if is_hidden(address.key) else address


class KeyMask:
    """Replaces the instance keys that are secret with numbered stand-ins."""

    def __init__(self, secret: Iterable[Key], first_number: int = 1) -> None:
        self._names: dict[Key, Key] = {key: f"{_STAND_IN}{number})" for number, key in enumerate(secret, first_number)}

    def key(self, key: Key) -> Key:
        return self._names.get(key, key)

    def address(self, address: Address) -> Address:
        return Address(self._module(address.module), address.resource, self.key(address.key))

    def changes(self, changes: Iterable[ResourceChange]) -> Iterator[ResourceChange]:
        return (replace(item, module=self._module(item.module), key=self.key(item.key)) for item in changes)

    def state(self, state: State) -> State:
        objects = (
            replace(item, module=self._module(item.module), keys=tuple(map(self.key, item.keys)))
            for item in state.objects
        )
        return replace(state, objects=tuple(objects))

    def _module(self, module: str) -> ModuleInstance:
        return instance_of_calls((call.name, self.key(call.key)) for call in module_calls(module))


def new_keys(saved: Artifact) -> dict[str, set[str]]:
    """The keys of a saved plan that no managed object has yet, each with the blocks and module calls that get it."""
    if not (saved.plan and saved.state):
        return {}
    planned = [(item.block, item.module, item.key) for item in saved.plan.changes if item.action != "no-op"]
    # A plan's state has the data sources that it has just read.
    planned += ((item.block, item.module, key) for item in saved.state.objects if not item.managed for key in item.keys)
    keys: dict[str, set[str]] = {}
    for block, module, own in planned:
        calls = ((module_path(call.address), call.key) for call in module_calls(module))
        for holder, key in (*calls, (block, own)):
            if isinstance(key, str):
                keys.setdefault(key, set()).add(holder)
    for item in (saved.plan.previous_state or saved.state).objects if keys else ():
        for key in (*keys_of(Address(item.module)), *item.keys) if item.managed else ():
            keys.pop(str(key), None)
    return keys


def with_keys_hidden(saved: Artifact, secret: Iterable[str]) -> Artifact:
    keys = [key for key in secret if not is_hidden(key)]
    if not (keys and saved.plan and saved.state):
        return saved
    mask, before = KeyMask(keys, 1 + sum(map(is_hidden, new_keys(saved)))), saved.plan.previous_state
    plan = replace(
        saved.plan,
        changes=tuple(mask.changes(saved.plan.changes)),
        targets=tuple(str(mask.address(parse_address(target))) for target in saved.plan.targets),
        previous_state=before and mask.state(before),
    )
    return replace(saved, plan=plan, state=mask.state(saved.state))


def without_secret_keys(saved: Artifact, marked: Iterable[object]) -> Artifact:
    """`marked` are the plan's sensitive values. They are gone through only if it has a new key."""
    keys = [key for key in new_keys(saved) if len(key) >= SHORTEST_TELLING]
    return with_keys_hidden(saved, filter(Secrets(marked).occur_in, keys)) if keys else saved
