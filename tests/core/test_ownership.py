"""Whose code a block is, and what follows for findings and fixes."""

import json

import pytest
from msgspec.structs import replace

import tfknot
from tests.core.builders import zipped
from tfknot.graph.configuration.ownership import Ownership, own_first
from tfknot.render import as_markdown, as_text
from tfknot.report import Finding, Fix


def call(name, source, *lines):
    return f'module "{name}" {{\n source = "{source}"\n' + "\n".join(lines) + "\n}\n"


def manifest(**folders):
    return {
        ".terraform/modules/modules.json": json.dumps({"Modules": [{"Key": k, "Dir": v} for k, v in folders.items()]})
    }


def ownership(source):
    files = {
        "main.tf": call("ours", "./ours"),
        "ours/main.tf": call("theirs", source),
        ".terraform/modules/theirs/main.tf": call("below", "./below"),
        ".terraform/modules/theirs/below/main.tf": 'resource "x_y" "a" {}',
    }
    return Ownership(
        tfknot.read(zipped(files | manifest(**{"ours.theirs": ".terraform/modules/theirs"}))).configuration
    )


@pytest.mark.parametrize(
    "source", ["acme/vpc/aws", "git::https://example.com/m.git?ref=v1", "https://u:p?w@example.com"]
)
@pytest.mark.parametrize(
    ("address", "remote_call"),
    [
        ("x_y.a", ""),
        ("module.ours.x_y.a", ""),
        ("module.ours.module.theirs", ""),
        ("module.gone.x_y.a", ""),
        ('module.ours["a.b"].module.theirs.data.x_y.a[0]', "module.ours.module.theirs"),
        ("module.ours.module.theirs.module.below", "module.ours.module.theirs"),
        ("module.ours.module.theirs.module.below.x_y.a", "module.ours.module.theirs"),
    ],
)
def test_code_is_the_teams_down_to_the_first_remote_call(source, address, remote_call):
    assert ownership(source).remote_call(address) == remote_call


@pytest.mark.parametrize("render", [as_text, as_markdown])
def test_a_fix_for_a_modules_authors_says_so_and_comes_last(render):
    theirs = ownership("acme/vpc/aws").marked(
        Fix(kind="advice", summary="Inside."), ["module.ours.module.theirs.x_y.a"]
    )
    fixes = own_first([theirs, Fix(kind="advice", summary="Outside.")])
    finding = Finding(id="a", rule="cycle", severity="critical", summary="Fails.", fixes=fixes)
    shown = render(replace(tfknot.analyze(zipped({"main.tf": "locals {}"})), findings=(finding,))).replace("`", "")
    assert shown.index("1. Outside.") < shown.index("2. For the authors of module.ours.module.theirs: Inside.")
