"""Finds the schema of a type, in the table that fits the provider's version."""

from collections.abc import Collection

from tfknot.providers.tables import EDITS, Field, Schema, measured_majors, table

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
# An old state names no namespace, and OpenTofu's registry serves the same providers under its own.
_NAMESPACES = ("hashicorp", "opentofu", "-", "")


class Catalog:
    def __init__(self, source: str, version: str | None) -> None:
        namespace, _, name = source.rpartition("/")
        self.name = name.removesuffix("-beta") if namespace in _NAMESPACES else ""
        measured = measured_majors(self.name)
        major = (version or "").partition(".")[0]
        # The version may be only a lower bound, so later ones stay in the running.
        allowed = [other for other in reversed(measured) if major.isdecimal() and other >= int(major)]
        self._majors = allowed or list(measured)
        self._chosen: dict[str, Schema | None] = {}

    def schema(self, name: str, stored: Collection[str] | None = None) -> Schema | None:
        """The names of a stored object's attributes tell which major version wrote it."""
        if name not in self._chosen:
            self._chosen[name] = _BUILT_IN.get(name) or self._closest(name, stored)
        return self._chosen[name]

    def _closest(self, name: str, stored: Collection[str] | None) -> Schema | None:
        found = {major: schema for major in self._majors if (schema := table(self.name, major).get(name))}
        if not found:
            return None
        if not stored:
            return next(iter(found.values()))
        best = min(found, key=lambda major: len(found[major].fields.keys() ^ set(stored)))
        self._majors.sort(key=lambda major: major != best)
        return found[best]
