"""A state's instances with their attributes, under the addresses that a configuration gives them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Raw

from tfknot.addrs import (
    Address,
    Key,
    ModuleInstance,
    Resource,
    ResourceInstance,
    module_calls,
    name_in_module,
    parse_module,
)
from tfknot.lang.values import HoldsValues, Value
from tfknot.model import Objects, State
from tfknot.readers.state.current import StateJson


class StoredInstance(HoldsValues, frozen=True, eq=False):
    """One instance of a resource in the state, with its current and its deposed objects."""

    address: Address
    """As the state has it, before any move."""
    current: Objects | None
    deposed: tuple[Objects, ...]
    encoded: Raw | None
    applied_value: dict[str, Value] | None = None
    """What a predicted apply made of it. That takes the place of `encoded`."""
    is_up_to_date: bool = False
    """That apply was of the very configuration that is planned now."""

    @property
    def objects(self) -> Objects:
        return self.current or self.deposed[0]

    def attributes(self) -> dict[str, Any] | None:
        """None where they are still in the flat form of 0.11, which only the provider can read."""
        decoded = msgspec.json.decode(self.encoded) if self.encoded else None
        return decoded if isinstance(decoded, dict) else None


def read_instances(state: State, text: bytes) -> list[StoredInstance]:
    """`state` is what the reader made of `text`."""
    encoded = {}
    for resource in msgspec.json.decode(text, type=StateJson).resources or ():
        module, name = parse_module(resource.module or ""), resource.address("")
        for instance in resource.instances or ():
            if not instance.deposed:
                encoded[Address(module, name, instance.index_key)] = instance.attributes

    current: dict[Address, Objects | None] = {}
    deposed: dict[Address, tuple[Objects, ...]] = {}
    for item in state.objects:
        for key in item.keys:
            address = ResourceInstance.of(item.block, item.module, key)
            if item.deposed:
                deposed[address] = (*deposed.get(address, ()), item)
                current.setdefault(address, None)
            else:
                current[address] = item
    return [
        StoredInstance(address, item, deposed.get(address, ()), encoded.get(address))
        for address, item in current.items()
    ]


class StoredIndex:
    """The stored instances, at the addresses to which the configuration moves them."""

    def __init__(self, placed: Mapping[Address, StoredInstance]) -> None:
        self.blocks: dict[Resource, dict[ModuleInstance, dict[Key, StoredInstance]]] = {}
        """By block, module instance and key."""
        self.module_keys: dict[tuple[str, str], dict[Key, None]] = defaultdict(dict)
        """By module instance and call."""
        for address, instance in placed.items():
            self.blocks.setdefault(address.block, {}).setdefault(address.module, {})[address.key] = instance
        for module in {address.module: None for address in placed}:
            for parent, call, key in module_calls(module):
                self.module_keys[parent, call][key] = None

    def of(self, block: Resource, module: ModuleInstance) -> dict[Key, StoredInstance]:
        return self.blocks.get(block, {}).get(module, {})

    def instances(self, block: Resource) -> Iterator[tuple[Address, StoredInstance]]:
        resource = name_in_module(block)
        for module, by_key in self.blocks.get(block, {}).items():
            for key, instance in by_key.items():
                yield Address(module, resource, key), instance
