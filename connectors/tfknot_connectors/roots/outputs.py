"""A state's outputs, for the Terragrunt units that depend on it. They stay inside the prediction that asks."""

from typing import Any

import msgspec
from msgspec import Struct

from tfknot.errors import InputError
from tfknot.lang.conversion import from_json
from tfknot.lang.values import UnseenCause, Value, unseen
from tfknot.options import Keys
from tfknot.readers.reader import open_input


class _Output(Struct):
    value: Any = None
    sensitive: bool = False


class _State(Struct):
    outputs: dict[str, _Output] = {}


def read_outputs(state: bytes, keys: Keys) -> dict[str, Value] | None:
    try:
        outputs = msgspec.json.decode(open_input(state, keys=keys).state_text or b"", type=_State).outputs
    except (InputError, msgspec.DecodeError):
        return None
    # As an input, a sensitive output would lose its mark, and could become a key of an address.
    return {
        name: unseen(UnseenCause("terragrunt", f"the sensitive output {name}"))
        if output.sensitive
        else from_json(output.value)
        for name, output in outputs.items()
    }
