import pytest

from tests.support.fake_provider import SOURCE, calls, install
from tfknot.errors import InputError
from tfknot_connectors.learning.measuring import measure_provider, running


def measured(program, **options):
    with running(program, SOURCE, **options) as plugin:
        return measure_provider(plugin, lambda _: None)


def test_nested_attributes_are_measured(tmp_path):
    schema = measured(install(tmp_path))["acme_thing"]
    disk, rules, users = (schema.fields[name] for name in ("disk", "rules", "users"))
    assert (schema.version, schema.legacy, schema.fields["token"].write_only) == (3, False, True)
    assert [(field.nesting, field.nested_type) for field in (disk, rules, users)] == [
        ("single", True),
        ("list", True),
        ("map", True),
    ]
    assert "change" in disk.fields["kind"].forces
    assert "change" in users.fields["shell"].forces
    assert disk.fields["label"].forces == users.fields["team"].forces == rules.fields["port"].forces == ()
    assert (disk.default, rules.fields["mode"].default) == ({"kind": "ssd", "label": None}, "allow")


def test_a_type_that_crashes_or_hangs_keeps_its_schema_and_stops_no_other(tmp_path):
    schemas = measured(install(tmp_path, ("acme_crashes", "acme_hangs", "acme_thing")), answer_seconds=5)
    for kind in ("acme_crashes", "acme_hangs"):
        assert schemas[kind].fields["title"].forces is None
        assert schemas[kind].fields["note"].when_absent == "unclear"
    assert "change" in schemas["acme_thing"].fields["title"].forces


def test_a_provider_gets_no_settings_and_nothing_of_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "secret")
    monkeypatch.setenv("HOME", str(tmp_path))
    measured(install(tmp_path))
    (start,) = calls(tmp_path)
    environment = start["environment"]
    assert not {"ACME_TOKEN", "PATH"} & environment.keys()
    assert environment["HOME"] == start["folder"] != str(tmp_path)
    assert environment["HTTPS_PROXY"].startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    ("text", "cause"), [("#!/bin/sh\necho '1|4|unix|x|grpc'", "protocol 5 or 6"), ("no program", "cannot be started")]
)
def test_a_program_that_is_no_provider_is_a_clear_error(tmp_path, text, cause):
    program = install(tmp_path)
    program.write_text(text)
    with pytest.raises(InputError, match=cause):
        measured(program)
