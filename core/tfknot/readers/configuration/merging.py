"""Joins the parsed files of one module, override files last."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tfknot.addrs import join
from tfknot.errors import InputError
from tfknot.hcl.references import keyword
from tfknot.hcl.syntax import Attribute, Body, argument_name

_LABEL_COUNTS = {
    "resource": 2,
    "data": 2,
    "ephemeral": 2,
    "module": 1,
    "provider": 1,
    "variable": 1,
    "output": 1,
    "check": 1,
}
_LABEL = re.compile(r"[\w-]+")


class MergedModule(NamedTuple):
    """The blocks of a module's files, with its override files applied. It holds values, so it is never stored."""

    blocks: dict[str, Body]
    """By the name of their declaration."""
    local_values: dict[str, Attribute]
    others: list[Body]
    """The blocks that give no value, such as `action`, `moved` and `terraform`."""


def merge(files: Iterable[Body], overrides: Iterable[Body]) -> MergedModule:
    blocks: dict[str, Body] = {}
    local_values: dict[str, Attribute] = {}
    others: list[Body] = []
    for is_override, bodies in ((False, files), (True, overrides)):
        for block in (block for body in bodies for block in _top_level(body)):
            if block.type == "locals":
                local_values |= block.attributes
            elif is_override and (action := _same_action(others, block)):
                _override(action, block)
            elif block.type not in _LABEL_COUNTS:
                others.append(block)
            elif (name := declared_name(block)) not in blocks:
                blocks[name] = block
            elif is_override:
                _override(blocks[name], block)
            else:
                first = blocks[name]
                raise InputError(
                    f"{block.file}, line {block.line}: {name} is already declared in {first.file}, line {first.line}"
                )
    return MergedModule(blocks, local_values, others)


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
    alias = keyword(block.get("alias")) if block.type == "provider" else ""
    if len(block.labels) != _LABEL_COUNTS[block.type] or not all(map(_LABEL.fullmatch, (*block.labels, alias or "_"))):
        raise InputError(f"{block.file}, line {block.line}: this {block.type} block is not named correctly")
    return join({"resource": "", "variable": "var"}.get(block.type, block.type), *block.labels, alias)
