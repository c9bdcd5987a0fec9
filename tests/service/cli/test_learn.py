"""`tfknot learn`, and what predictions make of its tables."""

import json

import pytest
from typer.testing import CliRunner

import tfknot
from tests.support.builders import resource, state
from tests.support.fake_provider import SOURCE, calls, install
from tests.support.predicting import files
from tfknot_connectors.learning.installed import package_hash
from tfknot_service.cli import app

STORED = {
    "id": "1",
    "title": "a",
    "note": None,
    "token": None,
    "disk": {"kind": "ssd", "label": None},
    "rules": [{"port": "80", "mode": "allow"}],
    "users": {"ann": {"shell": "sh", "password": None, "team": None}},
}
WRITTEN = {"title": '"a"', "rules": "[{ port = 80 }]", "users": '{ ann = { shell = "sh" } }'}


def run(cache, *arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), env={"TFKNOT_CACHE_DIR": str(cache)})


def lock(root, *hashes, source=SOURCE, version="1.2.0"):
    with (root / ".terraform.lock.hcl").open("a") as file:
        file.write(f'provider "{source}" {{\n  version = "{version}"\n  hashes = {json.dumps(hashes)}\n}}\n')


def main(**edits):
    lines = "".join(f"{name} = {value}\n" for name, value in (WRITTEN | edits).items())
    required = f'terraform {{\nrequired_providers {{\nacme = {{ source = "{SOURCE}" }}\n}}\n}}\n'
    return f'{required}resource "acme_thing" "a" {{\n{lines}}}\n'


def stored(**edits):
    thing = resource("acme_thing.a", using=f'provider["{SOURCE}"]')
    thing["instances"][0]["attributes"] = STORED | edits
    return state(thing)


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    lock(root, package_hash(install(root).parent))
    done = run(root / "cache", "learn", root)
    assert (done.exit_code, done.stderr) == (0, "")
    assert done.stdout.startswith(f"{SOURCE} 1.2.0: 1 resource type, 12 of 12 arguments measured")
    return root


def test_a_report_names_the_command_until_it_has_been_run(learnt, tmp_path):
    (learnt / "main.tf").write_text(main(title='"b"'))
    (tmp_path / "state").write_bytes(stored())
    arguments = ("analyze", tmp_path / "state", "--config", learnt, "--format=json")
    before, after = (json.loads(run(cache, *arguments).stdout) for cache in (tmp_path, learnt / "cache"))
    assert before["change"]["doubts"]
    assert f"tfknot learn --provider {SOURCE}" in str(before["notes"])
    assert not after["change"]["doubts"]
    assert "tfknot learn" not in str(after)


def test_a_missing_table_is_not_mentioned_where_nothing_is_in_doubt():
    report = tfknot.analyze(stored(), config=files(main()), base=files(main()))
    assert b"tfknot learn" not in report.to_json()


@pytest.mark.parametrize("has_base", [True, False])
@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({}, []),
        ({"disk": '{ kind = "ssd" }', "rules": '[{ port = "80", mode = "allow" }]'}, []),
        ({"disk": '{ kind = "hdd" }'}, ["delete-create"]),
        ({"disk": '{ kind = "ssd", label = "x" }'}, ["update"]),
        ({"rules": "[{ port = 80 }, { port = 443 }]"}, ["update"]),
        ({"users": '{ ann = { shell = "zsh" } }'}, ["delete-create"]),
        ({"users": '{ ann = { shell = "sh", team = "x" } }'}, ["update"]),
    ],
)
def test_nested_attributes_are_predicted_for_certain(learnt, edits, expected, has_base):
    base, tables = files(main()) if has_base else None, learnt / "cache/providers"
    change = tfknot.analyze(stored(), config=files(main(**edits)), base=base, provider_tables=tables).change
    assert ([item.action for item in change.actions], list(change.doubts)) == (expected, [])


@pytest.mark.parametrize(
    ("name", "value", "old", "new"),
    [("rules", None, "null", "[]"), ("disk", {"kind": "ssd", "label": "x"}, '{ kind = "ssd", label = "x" }', "null")],
)
def test_null_is_neither_empty_nor_the_stored_value(learnt, name, value, old, new):
    config, base, tables = files(main(**{name: new})), files(main(**{name: old})), learnt / "cache/providers"
    report = tfknot.analyze(stored(**{name: value}), config=config, base=base, provider_tables=tables)
    assert [item.action for item in report.change.actions] == ["update"]


def test_a_covered_provider_is_not_started(learnt):
    starts = len(calls(learnt))
    assert run(learnt / "cache", "learn", learnt).stdout == f"{SOURCE} 1.2.0: covered by the table for 1.2.0\n"
    assert len(calls(learnt)) == starts


@pytest.mark.parametrize("hashes", [["h1:another"], ["zh:00"]])
def test_a_package_that_is_not_the_locked_one_is_never_started(tmp_path, hashes):
    install(tmp_path)
    lock(tmp_path, *hashes)
    lock(tmp_path, source="registry.terraform.io/hashicorp/aws", version="6.1.0")
    done = run(tmp_path, "learn", tmp_path)
    assert (done.exit_code, calls(tmp_path)) == (2, [])
    assert "matches none of the hashes" in done.stderr
    assert done.stdout == "hashicorp/aws 6.1.0: covered by the table for 6.46.0\n"


def test_a_damaged_lock_file_starts_nothing(tmp_path):
    install(tmp_path)
    (tmp_path / ".terraform.lock.hcl").write_text("<<<<<<< HEAD\n")
    done = run(tmp_path, "learn", tmp_path)
    assert (done.exit_code, calls(tmp_path)) == (2, [])
    assert ".terraform.lock.hcl, line 1" in done.stderr


def test_what_is_missing_is_named(tmp_path):
    assert "run `terraform init`" in run(tmp_path, "learn", tmp_path).stderr
    lock(tmp_path)
    assert "it is not installed" in run(tmp_path, "learn", tmp_path).stderr
    assert f"does not use acme/other, but {SOURCE}" in run(tmp_path, "learn", tmp_path, "--provider=acme/other").stderr
