"""Writes values as HCL, for the files that tfknot makes in Terragrunt's place."""

import json

from tfknot.lang.conversion import to_json
from tfknot.lang.values import UNSEEN_VALUE, Value, fingerprint, is_known


def as_hcl(value: Value) -> str:
    """An unseen part becomes a call whose result is unseen too, and is the same whenever the part is."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_hcl(name)} = {as_hcl(item)}" for name, item in value.items()) + "}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(as_hcl, value))}]"
    if not is_known(value):
        return f'{UNSEEN_VALUE}("{fingerprint(value).hex()}")'
    return json.dumps(to_json(value), ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")


def as_arguments(values: dict[str, Value]) -> str:
    return "".join(f"{name} = {as_hcl(value)}\n" for name, value in values.items())
