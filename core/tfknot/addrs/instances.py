"""The addresses of resource instances, and of what `-target`, `-replace` and `moved` can name."""

import re
from typing import NamedTuple, Self

from tfknot.addrs.keys import KEY, Key, read_key, respell_keys, spell_key
from tfknot.addrs.modules import (
    MODULES,
    NAME,
    ROOT,
    CallStep,
    ModuleInstance,
    join,
    module_calls,
    module_path,
    name_in_module,
    split_module,
)
from tfknot.addrs.names import Resource, kind_of
from tfknot.errors import InputError

_ADDRESS = re.compile(rf"({MODULES})(?:(?:resource\.)?((?:data\.|ephemeral\.)?{NAME}\.{NAME})({KEY})?)?", re.DOTALL)


class Address(NamedTuple):
    """A target: a module, a resource, or one instance of either. With no key, it stands for all the instances."""

    module: ModuleInstance
    resource: str = ""
    """Relative to the module; empty in a module's address."""
    key: Key = None

    @classmethod
    def whole(cls, name: str) -> Self:
        """All the instances of a resource or a module in the configuration."""
        module, resource = (name, "") if kind_of(name) == "module" else split_module(name)
        return cls(ModuleInstance(module), resource)

    @property
    def block(self) -> Resource:
        return Resource(join(module_path(self.module), self.resource))

    @property
    def ends_in_key(self) -> bool:
        """Whether it names one instance of its resource or, for a module's address, of the last call."""
        return self.key is not None if self.resource else self.module.endswith("]")

    def covers(self, block: Resource, module: str, key: Key) -> bool:
        """Whether this resource instance is part of the target."""
        if self.resource and (block != self.block or (self.key is not None and key != self.key)):
            return False
        return self.covers_module(module)

    def covers_module(self, module: str) -> bool:
        if not self.module or self.module == module or module.startswith((f"{self.module}[", f"{self.module}.")):
            return True
        wanted, actual = module_calls(self.module), module_calls(module)
        return len(wanted) <= len(actual) and all(
            step.name == other.name and step.key in (None, other.key)
            for step, other in zip(wanted, actual, strict=False)
        )

    def calls(self) -> tuple[CallStep, ...]:
        return module_calls(self.module)

    def __str__(self) -> str:
        return join(self.module, self.resource) + spell_key(self.key)


class ResourceInstance(Address):
    """One instance of a resource, in one instance of its module: `module.a["x"].aws_subnet.app[0]`."""

    __slots__ = ()

    @classmethod
    def of(cls, resource: str, module: ModuleInstance, key: Key) -> Self:
        return cls(module, name_in_module(resource), key)


def parse_address(text: str) -> Address:
    match = _ADDRESS.fullmatch(text)
    if not match or not text or text.endswith("."):
        raise InputError("an address is not valid: write it like module.network.aws_subnet.app[0]")
    module = ModuleInstance(respell_keys(match[1].removesuffix(".")))
    return Address(module, match[2] or "", read_key(match[3]) if match[3] else None)


def parse_module(text: str) -> ModuleInstance:
    if not text:
        return ROOT
    address = parse_address(text)
    if address.resource:
        raise InputError("a module's address is not valid")
    return address.module
