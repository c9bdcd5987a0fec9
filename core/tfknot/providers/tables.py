"""What was measured of each provider. docs/providers.md says how, and how to renew it."""

import functools
import lzma
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

import msgspec

from tfknot.errors import InputError
from tfknot.lang.conversion import type_from_json
from tfknot.lang.types import COLLECTIONS, ObjectType, Type
from tfknot.readers.configuration.versions import version_numbers

Edit: TypeAlias = Literal["change", "decrease", "unknown", "add", "remove"]
"""What can happen to an argument. A number that falls and a flag that goes off are a `decrease`."""

EDITS: tuple[Edit, ...] = get_args(Edit)

BUNDLED = Path(__file__).parent / "measured"

_HEADING = b"tfknot provider table, format 1"
_SOURCE = re.compile(r"(\w[\w.:-]{0,253}/)?\w[\w-]{0,99}/\w[\w-]{0,99}", re.ASCII)


class Field(msgspec.Struct, omit_defaults=True, dict=True):
    """What is known of one attribute, or of one kind of nested block."""

    spelling: Any = "string"
    """Its type as a schema writes it, unless it has fields of its own."""
    nesting: Literal["", "single", "list", "set", "map"] = ""
    fields: "dict[str, Field]" = {}
    block: bool = False
    nested_type: bool = False
    """An attribute whose own attributes can each be optional or computed. It cannot be written as a block."""
    truncated: bool = False
    """A block that lies too deep for the table to list its fields."""
    min_items: int = 0
    max_items: int = 0
    """Of blocks; 0 for no limit."""
    deprecated: bool = False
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
    def holds_sensitive(self) -> bool:
        return self.sensitive or any(field.holds_sensitive for field in self.fields.values())

    @functools.cached_property
    def type(self) -> Type:
        if not self.nesting:
            return type_from_json(self.spelling)
        return self.element if self.nesting == "single" else COLLECTIONS[self.nesting](self.element)

    @functools.cached_property
    def element(self) -> ObjectType:
        return ObjectType({name: field.type for name, field in self.fields.items()})


class Schema(msgspec.Struct, omit_defaults=True, dict=True):
    """What is known of one resource type or data source: its attributes and blocks, and how they are planned."""

    fields: dict[str, Field]
    version: int = 0
    """The `schema_version` with which this release stores objects."""
    deprecated: bool = False
    legacy: bool = False
    """Written with SDKv2, which does not tell null from empty."""
    unsettles: tuple[str, ...] = ()
    """The attributes that turn unknown on any update."""

    @functools.cached_property
    def as_field(self) -> Field:
        """The whole object, as if it were a nested block."""
        return Field(fields=self.fields, deprecated=self.deprecated)


class Table:
    """The schemas of one release of one provider, each decoded when it is first asked for.

    Its file is `SOURCE/VERSION.xz`, with a line for each type: its name, a tab, and its schema as JSON. A data source's
    name starts with `data.` and an ephemeral resource's with `ephemeral.`. The provider's own block is `provider`.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self.version = file.stem
        self.numbers = version_numbers(self.version) or (0,)
        self._decoded: dict[str, Schema] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def get(self, name: str) -> Schema | None:
        if name not in self._decoded and name in self._rows:
            try:
                self._decoded[name] = msgspec.json.decode(self._rows[name], type=Schema)
            except msgspec.DecodeError:
                raise self._unreadable() from None
        return self._decoded.get(name)

    @functools.cached_property
    def _rows(self) -> dict[str, bytes]:
        try:
            heading, *lines = lzma.decompress(self.file.read_bytes()).split(b"\n")
            if heading != _HEADING:
                raise self._unreadable()
            return {name.decode(): row for name, _, row in (line.partition(b"\t") for line in lines)}
        except (OSError, lzma.LZMAError, UnicodeDecodeError):
            raise self._unreadable() from None

    def _unreadable(self) -> InputError:
        return InputError(f"cannot read the provider table {self.file}: delete it, and run `tfknot learn` again")


def packed(schemas: Mapping[str, Schema]) -> bytes:
    """The content of a table's file."""
    rows = (name.encode() + b"\t" + msgspec.json.encode(schemas[name]) for name in sorted(schemas))
    return lzma.compress(b"\n".join((_HEADING, *rows)))


def tables_in(folder: Path, source: str) -> list[Table]:
    """`source` is as `short_source` spells it."""
    # The source comes from a user's files, and must not lead out of the folder.
    files = (folder / source).glob("*.xz") if _SOURCE.fullmatch(source) else ()
    return [_opened(file, file.stat().st_mtime_ns) for file in files if version_numbers(file.stem) and file.is_file()]


@functools.lru_cache(maxsize=64)
def _opened(file: Path, _modified: int) -> Table:
    return Table(file)
