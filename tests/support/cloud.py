"""Workspaces of cloud resources, whose state is written down from the arguments that they were applied with."""

import json

import tfknot
from tests.support.builders import provider, resource, state
from tests.support.predicting import files


class Code(str):
    """An expression, as opposed to a string."""


def declared(address, *lines, **arguments):
    kind, name = address.split(".")
    given = [f"{key} = {value if isinstance(value, Code) else json.dumps(value)}" for key, value in arguments.items()]
    return f'resource "{kind}" "{name}" {{\n' + "".join(f"  {line}\n" for line in (*given, *lines)) + "}\n"


def stored(address, *, depends=(), keys=(None,), alias="", **attributes):
    using = provider(address.partition("_")[0], alias)
    found = resource(address, depends, keys=keys, using=using, attributes={"id": f"id-{address}"} | attributes)
    for instance in found["instances"]:
        del instance["attributes"]["password"]
    return found


def preview(objects, new, base=None, **options):
    return tfknot.analyze(state(*objects), config=files(new), base=base and files(base), **options)


def recorded(case):
    """The report on a recorded case from each kind of input that it has."""
    yield tfknot.analyze(case / "terraform.tfstate", config=case / "after", base=case / "before")
    yield from (tfknot.analyze(case / name) for name in ("after.tfplan", "after.plan.json") if case.has(name))


def verdicts(report, rule):
    return [(item.pattern, item.severity, *item.addresses) for item in report.findings if item.rule == rule]
