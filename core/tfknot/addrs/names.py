"""What a keyless address or a reference names: a resource, a variable, an output and so on."""

from functools import lru_cache
from typing import Literal, NewType, get_args

from tfknot.addrs.modules import name_in_module

Resource = NewType("Resource", str)
"""A resource or data source in the configuration, with no instance keys: `module.a.aws_vpc.main`."""

AddressKind = Literal[
    "resource", "data", "ephemeral", "action", "module", "var", "local", "output", "provider", "check", "each"
]
"""The word with which a name starts. A managed resource has none, and starts with its type."""
_KINDS: dict[str, AddressKind] = {kind: kind for kind in get_args(AddressKind)}
_WITH_TYPE = ("data", "ephemeral", "action")


def words_of(address: str) -> list[str]:
    return address.split(".")


@lru_cache(maxsize=16384)
def kind_of(address: str) -> AddressKind:
    word, dot, _ = name_in_module(address).partition(".")
    return _KINDS.get(word, "resource") if dot else "resource"


@lru_cache(maxsize=16384)
def label_of(address: str) -> str:
    """The name that its author chose: `main` for `aws_vpc.main`, and `region` for `module.a.var.region`."""
    return name_in_module(address).split(".", 2 if kind_of(address) in _WITH_TYPE else 1)[-1]


def resource_type(resource: str) -> str:
    return resource.rsplit(".", 2)[-2]


@lru_cache(maxsize=16384)
def is_managed(resource: str) -> bool:
    return kind_of(resource) not in ("data", "ephemeral")
