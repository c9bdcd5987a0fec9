"""A state without its values: its objects, and where it is kept."""

from typing import Annotated

import msgspec
from msgspec import Struct

from tfknot.addrs import Key, ModuleInstance, Resource, ResourceInstance

StoredKey = Annotated[int, msgspec.Meta(ge=0, le=2**62)] | str | None
"""A key as the readers accept it."""


class Objects(Struct, frozen=True, omit_defaults=True, gc=False):
    """Objects of one resource, in one module instance, that differ only in their key."""

    block: Resource
    module: ModuleInstance
    provider: str
    keys: tuple[Key, ...]
    dependencies: tuple[Resource, ...] = ()
    managed: bool = True
    create_before_destroy: bool = False
    tainted: bool = False
    deposed: str = ""
    skip_destroy: bool = False
    """OpenTofu's record of `lifecycle { destroy = false }`."""
    schema_version: int = 0

    @property
    def addresses(self) -> list[ResourceInstance]:
        return [ResourceInstance.of(self.block, self.module, key) for key in self.keys]


class State(Struct, frozen=True, omit_defaults=True):
    """The objects that a state holds, with their stored dependencies."""

    objects: tuple[Objects, ...] = ()
    lineage: str | None = None
    serial: int | None = None
    complete: bool = True
    """False for `show -json`, which drops provider aliases and create_before_destroy flags."""
    places: dict[str, tuple[int, int]] = {}
    """For each provider configuration, a number for its account and one for its region; 0 where unknown."""

    @property
    def providers(self) -> tuple[str, ...]:
        """The provider configurations that its objects name."""
        return tuple(dict.fromkeys(item.provider for item in self.objects))


class StateLocator(Struct, frozen=True):
    """Where a state is kept, in any store. It holds names only, never a credential."""

    root: str
    """`s3://bucket`, `gs://bucket`, `az://account/container`, `tfe://host/organization` or `gitlab://host/project`.
    Empty for a local file."""
    key: str
    """As a source lists it, with the workspace in it. For a local file, its path."""

    @property
    def url(self) -> str:
        return f"{self.root}/{self.key}" if self.root else self.key
