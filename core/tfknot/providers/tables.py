"""What was measured of each provider. docs/providers.md says how, and how to renew it."""

import functools
import lzma
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any, Literal, TypeAlias, get_args

import msgspec

from tfknot.lang.conversion import type_from_json
from tfknot.lang.types import ListType, MapType, ObjectType, SetType, Type

Edit: TypeAlias = Literal["change", "decrease", "unknown", "add", "remove"]
"""What can happen to an argument. A number that falls and a flag that goes off are a `decrease`."""

EDITS: tuple[Edit, ...] = get_args(Edit)

_COLLECTIONS: dict[str, type[ListType | SetType | MapType]] = {"list": ListType, "set": SetType, "map": MapType}


class Field(msgspec.Struct, omit_defaults=True, dict=True):
    """An attribute or a kind of nested block."""

    spelling: Any = "string"
    """Its type as a schema writes it, unless it has fields of its own."""
    nesting: Literal["", "single", "list", "set", "map"] = ""
    fields: "dict[str, Field]" = {}
    block: bool = False
    settable: bool = True
    required: bool = False
    computed: bool = False
    write_only: bool = False
    sensitive: bool = False
    default: Any = None
    inherits: str = ""
    """The provider's setting that is its default."""
    derived: bool = False
    """The provider works it out from other arguments while it plans."""
    forces: tuple[Edit, ...] | None = ()
    """The edits that replace the object. None where the provider refused every probe."""
    forcing_steps: tuple[tuple[str, str], ...] = ()
    """The changes from one allowed value to another that replace the object, where others do not."""
    when_absent: Literal["", "kept", "implied", "unclear"] = ""
    """Left out, it keeps its stored value, or counts as an empty block, or other arguments decide whether it counts."""
    equivalence: tuple[str, ...] = ()
    """The differences that the provider overlooks, by their names in `equivalence.py`."""
    unsettles: tuple[str, ...] = ()
    """The attributes that turn unknown when this one is updated."""

    def forces_if_unknown(self) -> bool:
        """Whether the object is replaced if this, or some argument inside it, is not known until apply."""
        return "unknown" in (self.forces or ()) or any(field.forces_if_unknown() for field in self.fields.values())

    @functools.cached_property
    def type(self) -> Type:
        if not self.nesting:
            return type_from_json(self.spelling)
        return self.element if self.nesting == "single" else _COLLECTIONS[self.nesting](self.element)

    @functools.cached_property
    def element(self) -> ObjectType:
        return ObjectType({name: field.type for name, field in self.fields.items()})


class Schema(msgspec.Struct, omit_defaults=True):
    fields: dict[str, Field]
    legacy: bool = False
    """Written with SDKv2, which does not tell null from empty."""
    unsettles: tuple[str, ...] = ()
    """The attributes that turn unknown on any update."""


class Table:
    """A line for each type: its name, with `data.` before a data source's, a tab, and its schema as JSON."""

    def __init__(self, packed: bytes) -> None:
        lines = lzma.decompress(packed).splitlines()
        self.version = lines[0].split()[-1].decode()
        self._rows = {name.decode(): row for name, _, row in (line.partition(b"\t") for line in lines[1:])}
        self._decoded: dict[str, Schema] = {}

    def get(self, name: str) -> Schema | None:
        if name not in self._decoded and name in self._rows:
            self._decoded[name] = msgspec.json.decode(self._rows[name], type=Schema)
        return self._decoded.get(name)


@functools.cache
def measured_majors(provider: str) -> tuple[int, ...]:
    """The major versions of a provider such as `aws` that have a table, newest first."""
    names = (file.name.removesuffix(".xz").rpartition("-") for file in _folder().iterdir())
    return tuple(sorted((int(major) for name, _, major in names if name == provider), reverse=True))


@functools.cache
def table(provider: str, major: int) -> Table:
    return Table(_folder().joinpath(f"{provider}-{major}.xz").read_bytes())


def _folder() -> Traversable:
    return resources.files("tfknot.providers").joinpath("measured")
