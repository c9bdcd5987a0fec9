"""A state's outputs, for the Terragrunt units that depend on it. They stay inside the prediction that asks."""

import msgspec

from tfknot.errors import InputError
from tfknot.lang.conversion import from_json
from tfknot.lang.values import UnseenCause, Value, unseen
from tfknot.options import Keys
from tfknot.planning.prediction.outputs import read_outputs as read_stored_outputs
from tfknot.readers.reader import open_input


def read_outputs(state: bytes, keys: Keys) -> dict[str, Value] | None:
    try:
        outputs = read_stored_outputs(open_input(state, keys=keys).state_text or b"")
    except (InputError, msgspec.DecodeError):
        return None
    # As an input, a sensitive output would lose its mark, and could become a key of an address.
    return {
        name: unseen(UnseenCause("terragrunt", f"the sensitive output {name}"))
        if output.sensitive
        else from_json(output.value)
        for name, output in outputs.items()
    }
