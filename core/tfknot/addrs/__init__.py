"""Parsing and spelling of module, resource and provider addresses."""

import re
from functools import lru_cache
from typing import NamedTuple, NewType

from tfknot.errors import InputError

Resource = NewType("Resource", str)
"""A resource block's address, with no instance keys: `module.a.aws_vpc.main`."""

Block = Resource

Key = int | str | None

_NAME = r'[^\s.\[\]"\x00-\x1f\x7f]+'
_KEY = r'\[(?:[0-9]{1,18}|"(?:[^"\\]|\\.)*+")\]'
_MODULES = rf"(?:module\.{_NAME}(?:{_KEY})?(?:\.|$))*+"
_ADDRESS = re.compile(rf"({_MODULES})(?:((?:data\.|ephemeral\.)?{_NAME}\.{_NAME})({_KEY})?)?", re.DOTALL)
_PROVIDER = re.compile(rf'({_MODULES})provider(?:\["([^"\s]+)"\]|\.({_NAME}))(?:\.({_NAME}))?(?:{_KEY})?', re.DOTALL)
_ANY_KEY = re.compile(_KEY, re.DOTALL)
_MODULE_PREFIX = re.compile(r"(?:module\.[^.]+\.)*+")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\U(000[0-9a-fA-F]{5}|0010[0-9a-fA-F]{4})|\\(.)|\$\$\{|%%\{", re.DOTALL)
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_ESCAPED = {"\n": r"\n", "\r": r"\r", "\t": r"\t", '"': r"\"", "\\": "\\\\"}


class Address(NamedTuple):
    """A module, a resource or an instance."""

    module: str
    resource: str
    """Relative to the module; empty in a module's address."""
    key: Key

    @property
    def block(self) -> Resource:
        return Resource(join(module_path(self.module), self.resource))

    def covers(self, block: Resource, module: str, key: Key) -> bool:
        """Whether an instance is in scope. A module or resource named without a key stands for all its instances."""
        if self.resource and (block != self.block or (self.key is not None and key != self.key)):
            return False
        return self.covers_module(module)

    def covers_module(self, module: str) -> bool:
        if not self.module or self.module == module or module.startswith((f"{self.module}[", f"{self.module}.")):
            return True
        wanted, actual = module_steps(self.module), module_steps(module)
        return len(wanted) <= len(actual) and all(
            step in (other, other.partition("[")[0]) for step, other in zip(wanted, actual, strict=False)
        )

    def calls(self) -> list[tuple[str, str, Key]]:
        """From the root down: the calling module instance, the call (`module.name`) and its key."""
        found, caller = [], ""
        for step in module_steps(self.module):
            name, bracket, key = step.partition("[")
            found.append((caller, f"module.{name}", _read_key(bracket + key) if bracket else None))
            caller = join(caller, "module", step)
        return found

    def __str__(self) -> str:
        return join(self.module, self.resource) + spell_key(self.key)


class ProviderAddress(NamedTuple):
    module: str
    source: str
    """`host/namespace/type`, or the bare type in files from before 0.13."""
    alias: str

    @property
    def type(self) -> str:
        return self.source.rpartition("/")[2]

    def __str__(self) -> str:
        provider = f'provider["{self.source}"]' if "/" in self.source else f"provider.{self.source}"
        return join(self.module, provider, self.alias)


class LoggedNode(NamedTuple):
    """A node of the engine's graph, as an error names it."""

    address: str
    mark: str
    """What the engine prints in parentheses, without a deposed key."""
    deposed: str = ""
    caller: str = ""
    """The resource that triggers an action."""

    def __str__(self) -> str:
        name = f"{self.address} triggered by {self.caller}" if self.caller else self.address
        mark = f"{self.mark} {self.deposed}".strip()
        return f"{name} ({mark})".strip() if mark else name


def join(*parts: str) -> str:
    return ".".join(filter(None, parts))


def parse_address(text: str) -> Address:
    match = _ADDRESS.fullmatch(text)
    if not match or not text or text.endswith("."):
        raise InputError("an address is not valid: write it like module.network.aws_subnet.app[0]")
    return Address(_respell(match[1].removesuffix(".")), match[2] or "", _read_key(match[3]) if match[3] else None)


def parse_module(text: str) -> str:
    if not text:
        return ""
    address = parse_address(text)
    if address.resource:
        raise InputError("a module's address is not valid")
    return address.module


@lru_cache(maxsize=4096)
def parse_provider(text: str) -> ProviderAddress:
    """Instances of one OpenTofu provider block with for_each share a configuration, so their key is dropped."""
    match = _PROVIDER.fullmatch(text.replace(". ", "."))
    if not match:
        raise InputError("a provider's address is not valid")
    return ProviderAddress(module_path(match[1].removesuffix(".")), match[2] or match[3], match[4] or "")


def is_provider(address: str) -> bool:
    return _PROVIDER.fullmatch(address) is not None


def short_provider(provider: str) -> str:
    """As a person would say it: `aws.west`, or `module.m.aws`."""
    address = parse_provider(provider)
    return join(address.module, address.type, address.alias)


@lru_cache(maxsize=4096)
def are_aliases(first: str, second: str) -> bool:
    """Whether two different configurations belong to one provider."""
    one, other = parse_provider(first), parse_provider(second)
    return first != second and (one.source in (other.source, other.type) or one.type == other.source)


@lru_cache(maxsize=16384)
def module_path(address: str) -> str:
    """Drop every instance key."""
    return _ANY_KEY.sub("", address) if "[" in address else address


@lru_cache(maxsize=16384)
def split_block(block: str) -> tuple[str, str]:
    """The module path, and the address within it."""
    match = _MODULE_PREFIX.match(block)
    end = match.end() if match else 0
    return block[: max(end - 1, 0)], block[end:]


@lru_cache(maxsize=16384)
def top_module(address: str) -> str:
    """The root's module call that holds a keyless address; empty for what stands in the root itself."""
    return ".".join(address.split(".", 2)[:2]) if address.startswith("module.") else ""


def root_unit(address: str) -> str:
    """The resource or module call of the root module that an address lies in."""
    keyless = module_path(address)
    return top_module(keyless) or keyless


def parent_module(path: str) -> str:
    return path.rpartition(".")[0].rpartition(".")[0]


def is_within(address: str, module: str) -> bool:
    return not module or address == module or address.startswith(module + ".")


def is_managed(block: str) -> bool:
    return not split_block(block)[1].startswith(("data.", "ephemeral."))


def resource_type(block: str) -> str:
    return block.rsplit(".", 2)[-2]


def spell_instance(block: str, module: str, key: Key) -> str:
    return join(module, split_block(block)[1]) + spell_key(key)


def spell_key(key: Key) -> str:
    if key is None:
        return ""
    if isinstance(key, int):
        return f"[{key}]"
    is_plain = key.isprintable() and _ESCAPED.keys().isdisjoint(key)
    quoted = (key if is_plain else "".join(map(_escape, key))).replace("${", "$${").replace("%{", "%%{")
    return f'["{quoted}"]'


def unquote(text: str) -> str:
    """The string that the inside of an HCL literal stands for."""
    return _ESCAPE.sub(_unescape, text)


def _escape(character: str) -> str:
    if character.isprintable() or character in _ESCAPED:
        return _ESCAPED.get(character, character)
    return f"\\u{ord(character):04x}" if ord(character) < 0x10000 else f"\\U{ord(character):08x}"


def _unescape(match: re.Match[str]) -> str:
    if digits := match[1] or match[2]:
        point = int(digits, 16)
        return "\ufffd" if 0xD800 <= point <= 0xDFFF else chr(point)
    return _UNESCAPED.get(match[3], match[3]) if match[3] else match[0][1:]


def _read_key(text: str) -> Key:
    return unquote(text[2:-2]) if text[1] == '"' else int(text[1:-1])


def _respell(module: str) -> str:
    if "\\" not in module and module.isprintable():
        return module
    return _ANY_KEY.sub(lambda match: spell_key(_read_key(match[0])), module)


@lru_cache(maxsize=16384)
def module_steps(module: str) -> tuple[str, ...]:
    return tuple(re.findall(rf"module\.({_NAME}(?:{_KEY})?)", module, re.DOTALL))
