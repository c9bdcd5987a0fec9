"""What is commonly true of arguments that no table covers. Whatever rests on this is marked as in doubt."""

import re

from tfknot.lang.values import Blocks, Value, is_known
from tfknot.providers.tables import Field

_FORCING = re.compile(
    r"name|name_prefix|bucket|bucket_prefix|identifier|family|ami|image|user_data(_base64)?|role|user|group|member|scope"
    r"|region|location|zone|project|parent|network|subnetwork|namespace|principal|domain|path|triggers(_replace)?|keepers"
    r"|(\w+_)?(availability_zones?|cidr_blocks?|identifier)|\w+_(id|name|arn)"
)
_UPDATED_IN_PLACE = re.compile(r"(display|friendly)_name|(\w+_)?role_arn")
_FILLED_IN = re.compile(
    r"(\w+_)?(id|arn|urn|uid|uuid|etag|sha\d*|hash|fingerprint|ref|slug|url|uri|link|endpoint|status|state|at|on|time)"
)

GUESSED_ATTRIBUTE = Field("dynamic", forces=None, equivalence=("unclear", "order"))
GUESSED_BLOCK = Field(nesting="set", block=True, forces=None)


def sounds_forcing(argument: str) -> bool:
    return bool(_FORCING.fullmatch(argument)) and not _UPDATED_IN_PLACE.fullmatch(argument)


def may_have_been_set(attribute: str, stored: Value) -> bool:
    """Whether a stored attribute that the configuration lacks could be an argument that the change removes."""
    return bool(stored) and is_known(stored) and not _FILLED_IN.fullmatch(attribute)


def guessed_field(*values: Value) -> Field:
    return GUESSED_BLOCK if any(isinstance(value, Blocks) for value in values) else GUESSED_ATTRIBUTE
