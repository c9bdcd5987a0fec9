"""Joins the parsed files of one module, override files last."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfknot.addrs import join
from tfknot.errors import InvalidSyntaxError
from tfknot.hcl.references import keyword
from tfknot.hcl.syntax import Attribute, Body, argument_name
from tfknot.model import Diagnostic

_LABEL_COUNTS = {
    **dict.fromkeys(("resource", "data", "ephemeral"), 2),
    **dict.fromkeys(("module", "provider", "variable", "output", "check"), 1),
}
_LABEL = re.compile(r"[\w-]+")


class MergedModule(NamedTuple):
    """The blocks of a module's files, with its override files applied. It holds values, so it is never stored."""

    blocks: dict[str, Body]
    """By the name of their declaration."""
    local_values: dict[str, Attribute]
    others: list[Body]
    """The blocks that give no value, such as `action`, `moved` and `terraform`."""
    refusals: tuple[Diagnostic, ...] = ()
    """What is declared twice, and what overrides nothing."""
    old_syntax: tuple[Diagnostic, ...] = ()
    """What only engines up to 0.11 took."""

    def of_type(self, *types: str) -> list[Body]:
        """Of the `others`."""
        return [block for block in self.others if block.type in types]

    def required_providers(self) -> dict[str, Attribute]:
        """By local name. Override files come last, so their entries win."""
        blocks = (inner for block in self.others for inner in block.children("required_providers"))
        return {name: entry for block in blocks for name, entry in block.attributes.items()}

    def declared(self) -> Iterator[tuple[str, Body]]:
        """The blocks and the local values, by the name of their declaration."""
        yield from self.blocks.items()
        yield from ((f"local.{name}", local_block(value)) for name, value in self.local_values.items())


def local_block(value: Attribute) -> Body:
    """A local value as a block of its own, whose one argument is `value`."""
    return Body("locals", (), value.file, value.line, {"value": value}, span=value.span)


def is_override(file: str) -> bool:
    stem = posixpath.basename(file).removesuffix(".json").rpartition(".")[0]
    return stem == "override" or stem.endswith("_override")


def merge(files: Sequence[Body]) -> MergedModule:
    blocks: dict[str, Body] = {}
    local_values: dict[str, Attribute] = {}
    others: list[Body] = []
    refusals: list[Diagnostic] = []
    for file in sorted(files, key=lambda file: is_override(file.file)):
        overrides = is_override(file.file)
        for block in _top_level(file):
            if block.type == "locals":
                for name, value in block.attributes.items():
                    refusals += _clash(f"local.{name}", value, local_values.get(name), overrides)
                local_values |= block.attributes
            elif overrides and (action := _same_action(others, block)):
                _override(action, block)
            elif block.type not in _LABEL_COUNTS:
                others.append(block)
            else:
                name = declared_name(block)
                # A provider's default configuration is there even with no block.
                if not overrides or block.type != "provider" or "alias" in block.attributes:
                    refusals += _clash(name, block, blocks.get(name), overrides)
                if blocks.setdefault(name, block) is not block and overrides:
                    _override(blocks[name], block)
    old = (Diagnostic.of("old-syntax", "", (file.file, line)) for file in files for line in file.old_syntax[:1])
    twice = (Diagnostic.of("argument-repeated", "", (file.file, line)) for file in files for line in file.repeats)
    return MergedModule(blocks, local_values, others, tuple(refusals), (*old, *twice))


def _clash(name: str, item: Body | Attribute, first: Body | Attribute | None, overrides: bool) -> Iterator[Diagnostic]:
    at = (item.file, item.line)
    if overrides and first is None:
        yield Diagnostic.of("nothing-to-override", "", at, name=name)
    elif first and not overrides:
        yield Diagnostic.of("duplicate-declaration", "", at, name=name, hint=f"{first.file}:{first.line}")


def _top_level(file: Body) -> list[Body]:
    """The JSON syntax does not mark blocks, so there one of an unknown type arrives as an argument."""
    return [*file.blocks, *(Body(name, (), item.file, item.line) for name, item in file.attributes.items())]


def _same_action(others: list[Body], block: Body) -> Body | None:
    return next((item for item in others if item.type == block.type == "action" and item.labels == block.labels), None)


def _override(base: Body, override: Body) -> None:
    """Arguments replace their namesakes and nested blocks all of their type; `lifecycle` is merged."""
    base.attributes |= override.attributes
    incoming = override.blocks
    for lifecycle in base.children("lifecycle"):
        for block in override.children("lifecycle"):
            _override(lifecycle, block)
        incoming = [block for block in incoming if block.type != "lifecycle"]
    replaced = set(map(argument_name, incoming))
    base.blocks = [block for block in base.blocks if argument_name(block) not in replaced] + incoming


def declared_name(block: Body) -> str:
    """Empty for a block that nothing can refer to, such as `moved` or `terraform`."""
    if block.type not in _LABEL_COUNTS:
        return ".".join(("action", *block.labels)) if block.type == "action" else ""
    alias = keyword(block.get("alias")) if block.type == "provider" else ""
    if len(block.labels) != _LABEL_COUNTS[block.type] or not all(map(_LABEL.fullmatch, (*block.labels, alias or "_"))):
        raise InvalidSyntaxError(
            block.file, block.line, f"this {block.type} block has a missing, extra or invalid label"
        )
    return join({"resource": "", "variable": "var"}.get(block.type, block.type), *block.labels, alias)
