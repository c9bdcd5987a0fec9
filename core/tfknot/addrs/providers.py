"""The addresses of provider configurations."""

import re
from functools import lru_cache
from typing import NamedTuple, Self

from tfknot.addrs.keys import KEY
from tfknot.addrs.modules import MODULES, NAME, ModulePath, join, module_path
from tfknot.errors import InputError

BUILT_IN_SOURCES = ("terraform.io/builtin/terraform", "builtin/terraform")
"""The provider that is part of the engine, in full and without its host."""
_PROVIDER = re.compile(rf'({MODULES})provider(?:\["([^"\s]+)"\]|\.({NAME}))(?:\.({NAME}))?(?:{KEY})?', re.DOTALL)


class ProviderAddress(NamedTuple):
    """A provider configuration as a state names it: by its module, its provider's source and its alias."""

    module: ModulePath
    source: str
    """`host/namespace/type`, or the bare type in files from before 0.13."""
    alias: str

    @property
    def type(self) -> str:
        return self.source.rpartition("/")[2]

    @property
    def host(self) -> str:
        """Empty where the source is a bare type."""
        return self.source.partition("/")[0] if "/" in self.source else ""

    def __str__(self) -> str:
        provider = f'provider["{self.source}"]' if self.host else f"provider.{self.source}"
        return join(self.module, provider, self.alias)


class LocalProvider(NamedTuple):
    """A provider configuration as one module names it: `aws`, or `aws.west`."""

    name: str
    alias: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """It may have `provider.` in front, as the name of a declaration has."""
        name, _, alias = text.removeprefix("provider.").partition(".")
        return cls(name, alias)

    def __str__(self) -> str:
        return join(*self)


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
