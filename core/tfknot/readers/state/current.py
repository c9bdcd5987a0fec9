"""State files of version 4."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tfknot.addrs import ModuleInstance, Resource, join, module_path, parse_module, parse_provider, without_keys
from tfknot.errors import InputError
from tfknot.model import Objects, State, StoredKey
from tfknot.model.places import Numbering, account_and_region
from tfknot.readers.json_values import NULL
from tfknot.readers.state.legacy_dependencies import resolve_relative

_PLACE_SAMPLES = 200


class InstanceJson(Struct, gc=False):
    """An instance of a resource in a state file of version 4, with its values not yet decoded."""

    index_key: StoredKey = None
    schema_version: int | None = 0
    status: str | None = None
    deposed: str | None = None
    provider: str | None = None
    create_before_destroy: bool | None = False
    skip_destroy: bool | None = False
    dependencies: Raw = NULL
    depends_on: tuple[str, ...] | None = None
    attributes: Raw = NULL
    sensitive_attributes: Raw = NULL


class StoredResource(Struct, gc=False):
    """A resource in a state file of version 4, with its instances."""

    type: str
    name: str
    mode: str = "managed"
    module: str | None = None
    provider: str | None = None
    instances: list[InstanceJson] | None = None

    def address(self, module: str) -> str:
        return join(module, "" if self.mode == "managed" else self.mode, self.type, self.name)


class StateJson(Struct):
    """A state file that the reader has accepted, for those who need its values."""

    version: int = 0
    outputs: Raw = NULL
    resources: list[StoredResource] | None = None


class _Located(Struct):
    arn: Any = None
    region: Any = None
    project: Any = None


_names = msgspec.json.Decoder(list[str] | None)
_key = attrgetter("index_key")
_traits = attrgetter(
    "dependencies", "provider", "create_before_destroy", "skip_destroy", "status", "deposed", "depends_on"
)
_located = msgspec.json.Decoder(_Located)


def read_state(resources: list[StoredResource], lineage: str | None, serial: int | None) -> State:
    objects: list[Objects] = []
    relative: dict[int, Sequence[str]] = {}
    # Thousands of resources repeat one module, provider or list of dependencies, so each is read once.
    module_of, provider_of, dependencies_of = cache(_read_module), cache(_read_provider), cache(_read_dependencies)
    listed, dependencies = NULL, dependencies_of(b"null")
    places = _Places()

    for resource in resources:
        module, prefix = module_of(resource.module)
        managed = resource.mode == "managed"
        block = sys.intern(f"{prefix}{'' if managed else resource.mode + '.'}{resource.type}.{resource.name}")
        if not (instances := resource.instances):
            continue
        for group in _alike(instances) if len(instances) > 1 else (instances,):
            first = group[0]
            # Comparing a list with the one before is quicker than looking it up.
            if first.dependencies != listed:
                listed = first.dependencies
                dependencies = dependencies_of(bytes(listed))
            provider = provider_of(first.provider or resource.provider or f"provider.{resource.type.partition('_')[0]}")
            if first.depends_on and not dependencies:
                relative[len(objects)] = first.depends_on
            objects.append(
                Objects(
                    block,  # type: ignore[arg-type]  # Resource() on each would be slow
                    module,
                    provider,
                    (None,) if len(group) == 1 and first.index_key is None else tuple(map(_key, group)),
                    dependencies,
                    managed,
                    first.create_before_destroy or False,
                    first.status == "tainted",
                    first.deposed or "",
                    first.skip_destroy or False,
                    instances[0].schema_version or 0,
                )
            )
        if managed and provider not in places.settled:
            places.sample(provider, instances[-1].attributes)

    return State(resolve_relative(objects, relative), lineage, serial, places=places.found)


def _alike(instances: list[InstanceJson]) -> Iterable[list[InstanceJson]]:
    """In groups that differ only in their key. Mostly there is one."""
    traits = list(map(_traits, instances))
    if traits.count(traits[0]) == len(traits):
        return (instances,)
    groups = defaultdict(list)
    for instance, (listed, *others) in zip(instances, traits, strict=True):
        groups[bytes(listed), *others].append(instance)
    return groups.values()


def _read_provider(spelled: str) -> str:
    return str(parse_provider(spelled))


def _read_module(spelled: str | None) -> tuple[ModuleInstance, str]:
    """The module instance, and what the addresses of its resources start with."""
    module = parse_module(spelled or "")
    return module, f"{module_path(module)}." if module else ""


def _read_dependencies(listed: bytes) -> tuple[Resource, ...]:
    try:
        names = _names.decode(listed) or []
    except msgspec.ValidationError:
        raise InputError("the state is damaged: an instance's dependencies are not a list of addresses") from None
    if listed.rfind(b"[") > 0:
        names = [without_keys(name) for name in names]
    return tuple(dict.fromkeys(map(sys.intern, names)))  # type: ignore[arg-type]  # Resource() on each would be slow


class _Places:
    """Learns each provider configuration's account and region from its first few objects."""

    def __init__(self) -> None:
        self.found: dict[str, tuple[int, int]] = {}
        self.settled: set[str] = set()
        self._samples: Counter[str] = Counter()
        self._number = Numbering()

    def sample(self, provider: str, attributes: Raw) -> None:
        located = _Located()
        with suppress(msgspec.ValidationError):
            located = _located.decode(attributes)
        account, region = account_and_region(located.arn)
        known = self.found.get(provider, (0, 0))
        place = known[0] or self._number(account or located.project), known[1] or self._number(region or located.region)
        if any(place):
            self.found[provider] = place
        self._samples[provider] += 1
        if all(place) or self._samples[provider] >= _PLACE_SAMPLES:
            self.settled.add(provider)
