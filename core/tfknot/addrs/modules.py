"""The addresses of modules, and the module in which something lies."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple, NewType

from tfknot.addrs.keys import KEY, Key, read_key, spell_key, without_keys

ModulePath = NewType("ModulePath", str)
"""A module in the configuration, with no instance keys: `module.a.module.b`. It is empty for the root."""
ModuleInstance = NewType("ModuleInstance", str)
"""One instance of a module, with the key of each call: `module.a["x"].module.b`. It is empty for the root."""

ROOT = ModuleInstance("")
NAME = r'[^\s.\[\]"\x00-\x1f\x7f]+'
MODULES = rf"(?:module\.{NAME}(?:{KEY})?(?:\.|$))*+"
_CALL = re.compile(rf"(module\.{NAME})({KEY})?", re.DOTALL)
_MODULE_PREFIX = re.compile(r"(?:module\.[^.]+\.)*+")


class CallStep(NamedTuple):
    """One of the module calls that lead from the root to a module."""

    caller: ModuleInstance
    name: str
    """As the caller spells it: `module.name`."""
    key: Key

    @property
    def address(self) -> ModuleInstance:
        """With no key of its own, so it stands for all the instances of the call."""
        return child_instance(self.caller, self.name)

    @property
    def instance(self) -> ModuleInstance:
        return child_instance(*self)


def join(*parts: str) -> str:
    return ".".join(filter(None, parts))


def child_instance(caller: str, call: str, key: Key = None) -> ModuleInstance:
    return ModuleInstance(join(caller, call) + spell_key(key))


def instance_of_calls(calls: Iterable[tuple[str, Key]]) -> ModuleInstance:
    return ModuleInstance(join(*(name + spell_key(key) for name, key in calls)))


@lru_cache(maxsize=16384)
def module_path(instance: str) -> ModulePath:
    return ModulePath(without_keys(instance))


@lru_cache(maxsize=16384)
def module_calls(module: str) -> tuple[CallStep, ...]:
    """From the root down."""
    steps: list[CallStep] = []
    for name, key in _CALL.findall(module):
        steps.append(CallStep(steps[-1].instance if steps else ROOT, name, read_key(key) if key else None))
    return tuple(steps)


@lru_cache(maxsize=16384)
def split_module(address: str) -> tuple[ModulePath, str]:
    """The module that declares what a keyless address names, and its name there. A call stands in its caller."""
    match = _MODULE_PREFIX.match(address)
    end = match.end() if match else 0
    return ModulePath(address[: max(end - 1, 0)]), address[end:]


@lru_cache(maxsize=16384)
def module_of(address: str) -> ModulePath:
    return split_module(address)[0]


@lru_cache(maxsize=16384)
def name_in_module(address: str) -> str:
    return split_module(address)[1]


def parent_module(path: str) -> ModulePath:
    return ModulePath(path.rpartition(".")[0].rpartition(".")[0])


@lru_cache(maxsize=16384)
def enclosing_modules(address: str) -> tuple[ModulePath, ...]:
    """Each module that an address lies in or names, the outermost first. The root is left out."""
    steps = without_keys(address).split(".")
    ends = takewhile(lambda end: steps[end - 2] == "module", range(2, len(steps) + 1, 2))
    return tuple(ModulePath(".".join(steps[:end])) for end in ends)


def top_module(address: str) -> str:
    """The root's module call that holds a keyless address; empty for what stands in the root itself."""
    if not address.startswith("module."):
        return ""
    end = address.find(".", len("module."))
    return address[:end] if end > 0 else address


def root_unit(address: str) -> str:
    """The resource or module call of the root module that an address lies in."""
    keyless = without_keys(address)
    return top_module(keyless) or keyless


def is_within(address: str, module: str) -> bool:
    return not module or address == module or address.startswith(module + ".")


def manifest_key(path: str) -> str:
    """How `.terraform/modules/modules.json` names a module: `a.b` for `module.a.module.b`."""
    return ".".join(path.split(".")[1::2])


def path_of_manifest_key(key: str) -> ModulePath:
    return ModulePath(".".join(f"module.{name}" for name in key.split(".")))
