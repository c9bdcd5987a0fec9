"""Finds the schema of a type, in the table that fits the provider's version."""

import re
from collections.abc import Collection
from functools import cache, lru_cache
from pathlib import Path

from tfknot.addrs import BUILT_IN_SOURCES, join, name_in_module, words_of
from tfknot.providers.tables import BUNDLED, EDITS, Field, Schema, Table, tables_in
from tfknot.readers.configuration.versions import version_numbers
from tfknot.readers.lock_file import short_source

_BUILT_IN = {
    "terraform_data": Schema(
        {
            "id": Field(settable=False, computed=True),
            "input": Field("dynamic", equivalence=("exact",), unsettles=("output",)),
            "output": Field("dynamic", settable=False, computed=True),
            "triggers_replace": Field("dynamic", equivalence=("exact",), forces=EDITS),
        }
    ),
    "data.terraform_remote_state": Schema(
        {
            "backend": Field(required=True),
            "config": Field("dynamic"),
            "defaults": Field("dynamic"),
            "outputs": Field("dynamic", settable=False, computed=True),
            "workspace": Field(),
        }
    ),
}
# Providers that plan as another one does, which serves where they have no table of their own.
_STAND_INS = {"hashicorp/google-beta": "hashicorp/google"}
# Their types mostly outlast a major version. Others, such as helm 3 and cloudflare 5, were written anew for one.
_STEADY = re.compile(r"hashicorp/(aws|google|azurerm|kubernetes|null|random|time|tls|local|cloudinit|archive|external)")


class BuiltInTable(Table):
    """The engine's own types, which need no file."""

    def __init__(self) -> None:
        self.version, self.numbers = "1.0.0", (1, 0, 0)
        # `data_store.py` plans that block.
        stored = _BUILT_IN["terraform_data"].fields | {"store": Field(block=True, truncated=True)}
        self._decoded = _BUILT_IN | {"terraform_data": Schema(stored)}
        self._rows = dict.fromkeys(_BUILT_IN, b"")


class Catalog:
    """The schemas of one provider, from the bundled and learnt tables that best fit its version.

    `version` is the very release where `locked` is set, and otherwise the lowest that is allowed. `learnt` is a folder
    that `tfknot learn` wrote to.
    """

    def __init__(
        self, source: str, version: str | None = None, *, locked: bool = False, learnt: Path | None = None
    ) -> None:
        self.source = short_source(source)
        self.version = version
        self.is_built_in = self.source in BUILT_IN_SOURCES
        self._learnt = learnt
        stand_in = _STAND_INS.get(self.source, self.source)
        self.releases = self._tables_of(self.source)
        """All of the provider's own tables, the oldest first."""
        self.name = stand_in.rpartition("/")[2]
        self.exact = next((table for table in self.releases if locked and table.version == version), None)
        """The table of the very release that is locked. Only this proves that a type or an argument does not exist."""
        tables = self.releases or self._tables_of(stand_in)
        if (wanted := version_numbers(version or "")) and not _STEADY.fullmatch(stand_in):
            tables = [table for table in tables if table.numbers[0] == wanted[0]]
        self.tables = [self.exact] if self.exact else _fitting(tables, wanted, locked)
        """Those that may apply, the likeliest first."""
        self._chosen: dict[str, Schema | None] = {}

    def at(self, version: str) -> "Catalog":
        """The same provider, locked to another release."""
        return Catalog(self.source, version, locked=True, learnt=self._learnt)

    def schema(self, name: str, stored: Collection[str] | None = None) -> Schema | None:
        """`name` is as a `Table` has it. The attribute names of a stored object tell which major version wrote it."""
        if name not in self._chosen:
            self._chosen[name] = _BUILT_IN.get(name) or self._closest(name, stored)
        return self._chosen[name]

    def _closest(self, name: str, stored: Collection[str] | None) -> Schema | None:
        found = ((table, schema) for table in self.tables if (schema := table.get(name)))
        if not stored:
            return next((schema for _, schema in found), None)
        best, schema = min(found, key=lambda pair: len(pair[1].fields.keys() ^ set(stored)), default=(None, None))
        self.tables.sort(key=lambda table: table is not best)
        return schema

    def _tables_of(self, source: str) -> list[Table]:
        tables = (table for folder in (BUNDLED, self._learnt) if folder for table in tables_in(folder, source))
        return sorted(tables, key=lambda table: table.numbers)


def schema_name(block: str) -> str:
    """The name under which a table has the type of a resource, a data source or an ephemeral resource."""
    return join(*words_of(name_in_module(block))[:-1])


@lru_cache(maxsize=4096)
def schema_of(resource_type: str) -> Schema | None:
    """For a type whose provider is not at hand: the newest bundled table of the provider that its name starts with."""
    return Catalog(_bundled_sources().get(resource_type.partition("_")[0], "")).schema(resource_type)


@cache
def _bundled_sources() -> dict[str, str]:
    return {folder.name: f"{folder.parent.name}/{folder.name}" for folder in BUNDLED.glob("*/*")}


def _fitting(tables: list[Table], wanted: tuple[int, ...] | None, locked: bool) -> list[Table]:
    """One table for each major version, from that of `wanted` upwards. Where there is none, the newest comes first."""
    by_major: dict[int, Table] = {}
    for table in tables:
        # The first release that is not older than the locked one has all of its arguments, and the fewest others.
        chosen = by_major.get(table.numbers[0])
        if not (chosen and locked and wanted and chosen.numbers >= wanted):
            by_major[table.numbers[0]] = table
    allowed = [table for major, table in by_major.items() if wanted and major >= wanted[0]]
    return allowed or list(reversed(by_major.values()))
