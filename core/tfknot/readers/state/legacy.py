"""State files of versions 1 to 3, written up to Terraform 0.11."""

import re

from msgspec import Struct

from tfknot.addrs import Resource, join, parse_module, parse_provider
from tfknot.errors import InputError
from tfknot.model import Objects, State
from tfknot.readers.state.legacy_dependencies import resolve_relative

_RESOURCE_KEY = re.compile(r"((data\.)?([^.\s]+)\.[^.\s]+)(?:\.([0-9]{1,18}))?")


class _Object(Struct):
    tainted: bool | None = False


class _Resource(Struct):
    depends_on: list[str] | None = None
    primary: _Object | None = None
    deposed: list[_Object | None] | None = None
    tainted: list[_Object | None] | None = None
    provider: str | None = None


class LegacyModule(Struct):
    """A module in a state file of version 3 or older."""

    path: list[str] | None = None
    resources: dict[str, _Resource] | None = None


def read_legacy_state(modules: list[LegacyModule], lineage: str | None, serial: int | None) -> State:
    objects: list[Objects] = []
    relative: dict[int, list[str]] = {}
    for module in modules:
        path = parse_module(join(*(f"module.{name}" for name in (module.path or [])[1:])))
        for name, resource in (module.resources or {}).items():
            match = _RESOURCE_KEY.fullmatch(name)
            if not match:
                raise InputError("the state is damaged: a resource's key is not of the form type.name or type.name.0")
            provider = _provider(resource.provider or match[3].partition("_")[0])
            keys = (int(match[4]) if match[4] else None,)
            for deposed, tainted in _objects_of(resource):
                if resource.depends_on:
                    relative[len(objects)] = resource.depends_on
                block = Resource(join(path, match[1]))
                objects.append(
                    Objects(block, path, provider, keys, managed=not match[2], tainted=tainted, deposed=deposed)
                )
    return State(resolve_relative(objects, relative), lineage, serial)


def _objects_of(resource: _Resource) -> list[tuple[str, bool]]:
    """The deposed key and the tainted flag of each object. These versions give deposed objects no key."""
    found = [(f"{number:08x}", False) for number in range(1, len(resource.deposed or ()) + 1)]
    if resource.primary:
        return [("", bool(resource.primary.tainted)), *found]
    return [("", True), *found] if resource.tainted else found


def _provider(spelled: str) -> str:
    return str(parse_provider(spelled if "provider." in spelled or "provider[" in spelled else f"provider.{spelled}"))
