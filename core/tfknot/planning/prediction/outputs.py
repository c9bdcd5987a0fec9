"""Predicts which outputs of the root module change."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from tfknot.addrs import join
from tfknot.errors import InputError
from tfknot.lang.conversion import from_json, type_from_json
from tfknot.lang.values import holds_unknown, holds_unseen, identical
from tfknot.model import OutputAction
from tfknot.planning.prediction.walk import Walk


class StoredOutput(Struct):
    """An output as a state file has it."""

    value: Any = None
    type: Any = "dynamic"
    sensitive: Any = False


class _Document(Struct):
    outputs: dict[str, StoredOutput] | None = None


def read_outputs(state_text: bytes) -> dict[str, StoredOutput]:
    try:
        return msgspec.json.decode(state_text, type=_Document).outputs or {}
    except msgspec.ValidationError:
        raise InputError("the state is damaged: its outputs are not objects with a value and a type") from None


def output_changes(walk: Walk, base: Walk | None, stored: Mapping[str, StoredOutput]) -> Iterator[OutputAction]:
    scenario, blocks = walk.context.scenario, walk.loaded.modules[""].merged.blocks
    for name in () if scenario.targets else stored:
        if scenario.destroy or join("output", name) not in blocks:
            yield OutputAction(name=name, action="delete")
    for name, value in () if scenario.destroy else walk.outputs.items():
        is_sensitive = bool(blocks[join("output", name)].flag("sensitive"))
        old = stored.get(name)
        is_unknown, is_unseen = holds_unknown(value), holds_unseen(value)
        is_as_applied = base is not None and name in base.outputs and identical(value, base.outputs[name])
        if old is None:
            if value is not None and not (is_unseen and is_as_applied):
                yield OutputAction(name=name, action="create")
        elif is_unknown or is_sensitive != bool(old.sensitive):
            yield OutputAction(name=name, action="update")
        elif is_unseen:
            if not is_as_applied:
                yield OutputAction(name=name, action="update", certain=False)
        elif not identical(value, from_json(old.value, type_from_json(old.type))):
            yield OutputAction(name=name, action="update")
