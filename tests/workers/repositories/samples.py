"""A workspace whose change cycles, as the engine recorded it, and a few harmless ones."""

import json

from tests.support.cases import CASES

_CASE = CASES / "cycles/cbd-dependent-removed-base-replaced"
STATE = (_CASE / "terraform.tfstate").read_bytes()
APPLIED = (_CASE / "before/main.tf").read_text()
CYCLING = (_CASE / "after/main.tf").read_text()
REAL_PLAN = (_CASE / "after.tfplan").read_bytes()
HARMLESS = APPLIED + '\nresource "terraform_data" "extra" {}\n'


def backend(kind, **arguments):
    lines = "".join(f"    {name} = {json.dumps(value)}\n" for name, value in arguments.items())
    return f'terraform {{\n  backend "{kind}" {{\n{lines}  }}\n}}\n'


def state(trigger="1", lineage="sample", serial=1, outputs=None, module=None):
    """Holds `terraform_data.a`, as `TRIGGERED` or `FROM_VARIABLE` would make it."""
    attributes = {"id": "a", "input": None, "output": None, "triggers_replace": {"value": trigger, "type": "string"}}
    resource = {
        **({"module": module} if module else {}),
        "mode": "managed",
        "type": "terraform_data",
        "name": "a",
        "provider": 'provider["terraform.io/builtin/terraform"]',
        "instances": [{"schema_version": 0, "attributes": attributes}],
    }
    typed = {name: {"value": value, "type": "string"} for name, value in (outputs or {}).items()}
    header = {"version": 4, "terraform_version": "1.10.3", "serial": serial, "lineage": lineage}
    return json.dumps(header | {"outputs": typed, "resources": [resource]}).encode()


TRIGGERED = 'resource "terraform_data" "a" {\n  triggers_replace = "%s"\n}\n'
FROM_VARIABLE = 'variable "trigger" {\n  default = "unset"\n}\n' + TRIGGERED % "${var.trigger}"
