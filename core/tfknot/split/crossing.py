"""The outputs that carry values to a later part, and the locals that stand in for them there."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from tfknot.addrs import label_of
from tfknot.grouping import grouped
from tfknot.hcl.uses import Use
from tfknot.split.root import SplitRoot
from tfknot.split.sensitivity import Sensitivity

# issensitive came with Terraform 1.8. Up to 1.6, nonsensitive fails on a value that is not sensitive.
_IS_SENSITIVE = "try(issensitive(jsonencode(value)), can(nonsensitive(jsonencode(value))))"


@dataclass(frozen=True)
class Export:
    """A resource or module call as a later part sees it: the same shape, with only the attributes that are used."""

    unit: str
    name: str
    """Of the output, and of the local that stands in for the unit."""
    repetition: Literal["", "count", "for_each"]
    fields: tuple[str, ...] | None
    may_be_sensitive: bool

    def outputs(self) -> Iterator[str]:
        item = "item" if self.repetition else self.unit
        picked = item if self.fields is None else _object(f"{name} = {item}.{name}" for name in self.fields)
        value = self.unit if self.fields is None else self._each(self.unit, picked)
        if not self.may_be_sensitive:
            yield f'output "{self.name}" {{\n  value = {value}\n}}\n'
            return
        yield f'output "{self.name}" {{\n  value     = {value}\n  sensitive = true\n}}\n'
        names = self._each(self.unit, f"[for name, value in {picked} : name if {_IS_SENSITIVE}]")
        yield (
            "# An output loses its marks in terraform_remote_state. This tells the reader which to put back.\n"
            f'output "{self.name}_sensitive" {{\n  value = {names}\n}}\n'
        )

    def stand_in(self, remote_state: str) -> str:
        output = f"{remote_state}.outputs.{self.name}"
        if not self.may_be_sensitive:
            return output
        item, names = ("item", f"{output}_sensitive[key]") if self.repetition else (output, f"{output}_sensitive")
        # A conditional would mark both of its results.
        choice = f"[value, sensitive(value)][contains({names}, name) ? 1 : 0]"
        return self._each(output, f"{{\n    for name, value in {item} :\n    name => {choice}\n  }}")

    def _each(self, collection: str, value: str) -> str:
        if self.repetition == "count":
            return f"[for key, item in {collection} : {value}]"
        return f"{{ for key, item in {collection} : key => {value} }}" if self.repetition else value


def exports_for(uses: Iterable[Use], root: SplitRoot, sensitivity: Sensitivity) -> dict[str, Export]:
    wanted = grouped((use.target, sensitivity.fields(use)) for use in uses if use.argument != "depends_on")
    taken = {label_of(name) for name in root.named("local", "output")}
    exports = {}
    for unit, choices in sorted(wanted.items()):
        known = sensitivity.attributes_of(unit)
        fields = frozenset[str]().union(*filter(None, choices))
        # An attribute that does not exist, as try() allows, must fail where it did before, and not in the output.
        is_whole = None in choices or bool(known and fields - known)
        is_marked = any(sensitivity.marks(unit, name) for name in (known if is_whole else fields))
        name = unused_name(re.sub(r"\W", "_", unit), taken)
        taken |= {name, f"{name}_sensitive"}
        repetition = root.loaded.configuration.modules[""].declarations[unit].repetition
        picked = None if is_whole else tuple(sorted(fields))
        exports[unit] = Export(unit, name, repetition, picked, is_marked or (is_whole and not known))
    return exports


def unused_name(name: str, taken: set[str]) -> str:
    while name in taken or f"{name}_sensitive" in taken:
        name += "_shared"
    return name


def _object(members: Iterable[str]) -> str:
    # A first key `for` would start a loop.
    return "{ " + ", ".join(re.sub(r"^for =", '"for" =', member) for member in members) + " }"
