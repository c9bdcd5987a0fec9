"""State files of version 4."""

import sys
from collections import Counter
from typing import Any

import msgspec
from msgspec import Raw, Struct

from tfknot.addrs import Key, ModuleInstance, Resource, module_path, parse_module, parse_provider, without_keys
from tfknot.errors import InputError
from tfknot.model import Objects, State, StoredKey
from tfknot.model.places import Numbering, account_and_region
from tfknot.readers.state.legacy_dependencies import resolve_relative

_NOTHING = Raw(b"null")
_PLACE_SAMPLES = 200


class InstanceJson(Struct, gc=False):
    """An instance of a resource in a state file of version 4, without its attributes."""

    index_key: StoredKey = None
    schema_version: int | None = 0
    status: str | None = None
    deposed: str | None = None
    provider: str | None = None
    create_before_destroy: bool | None = False
    skip_destroy: bool | None = False
    # Thousands of instances repeat one list, so each distinct list is decoded once.
    dependencies: Raw = _NOTHING
    depends_on: list[str] | None = None
    attributes: Raw = _NOTHING


class StoredResource(Struct, gc=False):
    """A resource in a state file of version 4, with its instances."""

    type: str
    name: str
    mode: str = "managed"
    module: str | None = None
    provider: str | None = None
    instances: list[InstanceJson] | None = None


class _Located(Struct):
    arn: Any = None
    region: Any = None
    project: Any = None


_names = msgspec.json.Decoder(list[str] | None)
_located = msgspec.json.Decoder(_Located)


def read_state(resources: list[StoredResource], lineage: str | None, serial: int | None) -> State:
    objects: list[Objects] = []
    relative: dict[int, list[str]] = {}
    dependency_lists: dict[bytes, tuple[Resource, ...]] = {}
    modules: dict[str | None, tuple[ModuleInstance, str]] = {}
    providers: dict[str, str] = {}
    places = _Places()

    for resource in resources:
        if resource.module not in modules:
            module = parse_module(resource.module or "")
            modules[resource.module] = (module, module_path(module) + "." if module else "")
        module, prefix = modules[resource.module]
        managed = resource.mode == "managed"
        block = Resource(sys.intern(f"{prefix}{'' if managed else resource.mode + '.'}{resource.type}.{resource.name}"))
        schema_version = (resource.instances and resource.instances[0].schema_version) or 0

        for (listed, spelled, creates_first, is_kept, status, deposed, depends_on), keys in _alike(resource).items():
            if (dependencies := dependency_lists.get(listed)) is None:
                dependencies = dependency_lists[listed] = _read_dependencies(listed)
            if (provider := providers.get(spelled)) is None:
                provider = providers[spelled] = str(parse_provider(spelled))
            if depends_on and not dependencies:
                relative[len(objects)] = depends_on
            tainted = status == "tainted"
            objects.append(
                Objects(
                    block,
                    module,
                    provider,
                    tuple(keys),
                    dependencies,
                    managed,
                    bool(creates_first),
                    tainted,
                    deposed or "",
                    bool(is_kept),
                    schema_version,
                )
            )
        if managed and resource.instances and objects[-1].provider not in places.settled:
            places.sample(objects[-1].provider, resource.instances[-1].attributes)

    return State(resolve_relative(objects, relative), lineage, serial, places=places.found)


def _alike(resource: StoredResource) -> dict[tuple[Any, ...], list[Key]]:
    """The keys of the instances that differ in nothing else."""
    groups: dict[tuple[Any, ...], list[Key]] = {}
    for instance in resource.instances or ():
        traits = (
            bytes(instance.dependencies),
            instance.provider or resource.provider or f"provider.{resource.type.partition('_')[0]}",
            instance.create_before_destroy,
            instance.skip_destroy,
            instance.status,
            instance.deposed,
            instance.depends_on and tuple(instance.depends_on),
        )
        groups.setdefault(traits, []).append(instance.index_key)
    return groups


def _read_dependencies(listed: bytes) -> tuple[Resource, ...]:
    try:
        names = _names.decode(listed) or []
    except msgspec.ValidationError:
        raise InputError("the state is damaged: an instance's dependencies are not a list of addresses") from None
    if b"[" in listed[1:]:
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
        try:
            located = _located.decode(attributes)
        except msgspec.ValidationError:
            located = _Located()
        account, region = account_and_region(located.arn)
        known = self.found.get(provider, (0, 0))
        place = (
            known[0] or self._number(account or located.project),
            known[1] or self._number(region or located.region),
        )
        if any(place):
            self.found[provider] = place
        self._samples[provider] += 1
        if all(place) or self._samples[provider] >= _PLACE_SAMPLES:
            self.settled.add(provider)
