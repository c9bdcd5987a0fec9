"""The text of a configuration, by the addresses of its graph."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from tfknot.addrs import kind_of, label_of
from tfknot.errors import NotMechanicalError
from tfknot.graph.configuration.builder import ConfigurationGraph
from tfknot.grouping import grouped
from tfknot.hcl.editing import SourceFile, TextEdit
from tfknot.hcl.syntax import Body, Span, spliced
from tfknot.hcl.uses import LISTS_OF_ADDRESSES, Use, found_in
from tfknot.options import Limits
from tfknot.readers.configuration.loader import LoadedConfiguration
from tfknot.readers.configuration.merging import local_block
from tfknot.text import to_utf8


class ConfigurationText:
    """It holds values, and so does every edit that is made from it."""

    def __init__(self, loaded: LoadedConfiguration, graph: ConfigurationGraph, limits: Limits) -> None:
        self.loaded = loaded
        self.graph = graph
        self._limits = limits
        self.file = cache(self._file)

    def block(self, address: str) -> Body:
        """A module's variable is written in its call, and a local value comes as a block with the argument `value`."""
        return self._body(*self.graph.written_in(address))

    def declared(self, address: str) -> Body:
        """As `block`, but a variable's own block."""
        return self._body(self.graph.paths[address], self.graph.declarations[address].name)

    def uses(self, address: str, target: str) -> list[Use]:
        name = self.graph.declarations[target].name
        return [use for use in found_in(self.block(address)).uses if use.target == name]

    def uses_in_module(self, target: str) -> Iterator[Use]:
        path, name = self.graph.paths[target], self.graph.declarations[target].name
        module = self.loaded.modules[path].merged
        for body in (*dict(module.declared()).values(), *module.others):
            yield from (use for use in found_in(body).uses if use.target == name)

    @staticmethod
    def takes_value(use: Use) -> bool:
        return use.argument not in LISTS_OF_ADDRESSES

    def span_of(self, use: Use, tail: str = "") -> Span | None:
        """The target's name and what follows it, if that fits the pattern `tail`."""
        pattern = re.compile(rf"(?:resource\.)?{re.escape(use.target)}{tail}(?![\w-])".encode())
        match = None if use.start is None else pattern.match(self.file(use.file).data, use.start)
        return Span(*match.span()) if match else None

    def respelled(self, use: Use, text: str, attribute: str | None = None) -> TextEdit:
        """Writes the text in place of the target's name, and of the attribute that follows it if one is given."""
        if not (span := self.span_of(use, rf"\.{re.escape(attribute)}" if attribute else "")):
            raise NotMechanicalError
        return self.file(use.file).replace(span, text)

    def add_locals(self, address: str, values: Mapping[str, str]) -> TextEdit:
        """In a block of their own, above this one."""
        block = self.block(address)
        if block.type == "locals":
            raise NotMechanicalError
        lines = "".join(f"  {name} = {value}\n" for name, value in values.items())
        return self.file(block.file).add_before(block, f"locals {{\n{lines}}}")

    def _file(self, name: str) -> SourceFile:
        if name.endswith(".json"):
            raise NotMechanicalError
        return SourceFile(name, to_utf8(self.loaded.files[name]), self._limits)

    def edited(self, edits: Iterable[TextEdit]) -> dict[str, bytes]:
        """The new text of each file that changes. An edit that several calls of a module ask for is made once."""
        by_file = grouped((edit.file, (edit.span, edit.text)) for edit in sorted(set(edits)))
        for found in by_file.values():
            if any(one.end > other.start for (one, _), (other, _) in itertools.pairwise(found)):
                raise NotMechanicalError
        return {name: spliced(self.file(name).data, found) for name, found in by_file.items()}

    def _body(self, path: str, name: str) -> Body:
        module = self.loaded.modules[path].merged
        if kind_of(name) == "local" and (value := module.local_values.get(label_of(name))):
            return local_block(value)
        if name not in module.blocks:
            raise NotMechanicalError
        return module.blocks[name]
