"""Workspaces of built-in resources, whose states can be written down without an engine."""

import tfknot
from tests.support.builders import resource, state, zipped

BUILT_IN = 'provider["terraform.io/builtin/terraform"]'


def _typed(value):
    return None if value is None else {"value": value, "type": "string"}


def data(name, *, given=None, trigger=None, depends=(), **options):
    """A stored terraform_data."""
    attributes = {"id": f"id-{name}", "input": _typed(given), "output": _typed(given)}
    attributes["triggers_replace"] = _typed(trigger)
    stored = resource(f"terraform_data.{name}", depends, using=BUILT_IN, attributes=attributes, **options)
    for instance in stored["instances"]:
        del instance["attributes"]["password"]
    return stored


def block(name, *lines):
    return f'resource "terraform_data" "{name}" {{\n' + "\n".join(lines) + "\n}\n"


def files(main):
    return zipped(main if isinstance(main, dict) else {"main.tf": main})


def predicted(stored, main, base=None, **options):
    return tfknot.analyze(state(*stored), config=files(main), base=base and files(base), **options)


def actions(report):
    return {item.address.replace("terraform_data.", ""): item.action for item in report.change.actions}


CHAIN = block("a", "triggers_replace = var.release") + block("b", "triggers_replace = terraform_data.a.id")
CHAIN_STATE = [data("a", trigger="1"), data("b", trigger="id-a", depends=["terraform_data.a"])]
REPLACED = {"a": "delete-create", "b": "delete-create"}
