"""The catalogue of codes, and what earlier releases wrote in its place."""

import ast
import pickle
import re
from pathlib import Path

import msgspec
import pytest
from typer.testing import CliRunner

import tfknot
from tests.support.diagnostics import codes
from tfknot.messages import MESSAGES
from tfknot_connectors.preview.sending import with_gaps
from tfknot_service.cli import app
from tfknot_workers.errors import in_field

ROOT = Path(__file__).parents[1]
ENGINE = tfknot.Engine("terraform", "1.10.3")
STATE = b'{"version": 4, "terraform_version": "1.10.3", "serial": 1, "lineage": "a", "resources": []}'
LOG = b"Error: Cycle: a_b.c, a_b.d\n"


def test_each_code_is_in_the_catalogue_and_is_given_the_arguments_of_its_sentence():
    files = (file for package in ("core", "connectors", "workers") for file in (ROOT / package).rglob("*.py"))
    texts = (text for file in files if re.search(r"(Diagnostic|Error)\.of\(", text := file.read_text()))
    calls = [
        node
        for text in texts
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Call)
        and re.fullmatch(r"(Diagnostic|\w+Error)\.of", ast.unparse(node.func))
        and isinstance(node.args[0], ast.Constant)
    ]
    assert calls
    for call in calls:
        entry = MESSAGES[call.args[0].value]
        needed = set(re.findall(r"\{(\w+)\}", entry.text + entry.terminal + entry.page))
        given = {*(keyword.arg for keyword in call.keywords), *("address", "place")[: len(call.args) - 1]}
        assert needed <= given | {"engine", "command", "hint"}, ast.unparse(call)


def test_only_the_terminal_is_told_of_options_and_commands():
    assert [code for code, entry in MESSAGES.items() if re.search(r"--\w|`tfknot", entry.text + entry.page)] == []


def test_a_sentence_names_the_engine_that_is_modelled():
    refusal = tfknot.Diagnostic.of("prevent-destroy", "a_b.c")
    assert "Terraform" in refusal.message(ENGINE) and "OpenTofu" in refusal.message(tfknot.Engine("opentofu"))


def reopened(struct, edit):
    document = msgspec.json.decode(msgspec.json.encode(struct))
    edit(document)
    return msgspec.json.decode(msgspec.json.encode(document), type=type(struct))


def gap(kind, hides_change=True):
    return {"kind": kind, "name": "x", "message": "Said {so}.", "hides_change": hides_change}


@pytest.mark.parametrize(
    ("fields", "fails", "misses_change"),
    [
        ({"protected": ["a_b.c"]}, True, True),
        ({"gaps": [gap("rejected")]}, True, True),
        ({"gaps": [gap("variable")]}, False, True),
        ({"gaps": [gap("function", hides_change=False)]}, False, False),
        ({"notes": ["Noted."]}, False, False),
    ],
)
def test_a_prediction_of_an_earlier_release_gives_the_same_verdict(fields, fails, misses_change):
    artifact = tfknot.predict(STATE, b'resource "terraform_data" "a" {}', engine=ENGINE)
    report = tfknot.analyze(reopened(artifact, lambda document: document["plan"].update(prediction=fields)))
    assert (report.fails("critical"), report.misses_change) == (fails, misses_change)
    assert report.to_dict()["notes"] == fields.get("notes", [])
    assert "protected" in fields or report.to_dict()["gaps"] == fields.get("gaps", [])


def test_a_sent_prediction_keeps_its_gaps_for_a_service_that_reads_no_diagnostics():
    def forget(document):
        del document["plan"]["prediction"]["diagnostics"], document["configuration"]["modules"][""]["diagnostics"]

    artifact = tfknot.predict(STATE, b'novelty "a" {}\nresource "terraform_data" "a" { input = novel(1) }')
    report, sent = tfknot.analyze(artifact), with_gaps(artifact)
    assert codes(report, "incomplete") == ["unknown-block", "unknown-function"]
    assert tfknot.analyze(reopened(sent, forget)).gaps == tfknot.analyze(sent).gaps == report.gaps


def test_a_report_of_an_earlier_release_keeps_its_gaps_when_a_note_is_added():
    def as_stored(document):
        del document["diagnostics"]
        document.update(gaps=[gap("target")], notes=["Noted."])

    stored = reopened(tfknot.analyze(STATE), as_stored)
    report = stored.with_diagnostics([*stored.diagnostics, tfknot.Diagnostic.of("keys-hidden")])
    assert (report.gaps, report.notes[0], report.fails("critical")) == (stored.gaps, "Noted.", True)
    assert codes(report) == ["uncoded", "uncoded", "keys-hidden"]


@pytest.mark.parametrize(("kind", "fails"), [("rejected", True), ("incomplete", False)])
def test_a_code_of_a_later_release_is_named_and_still_stops_a_check(kind, fails):
    report = tfknot.analyze(STATE).with_diagnostics([tfknot.Diagnostic("novelty", kind, hides_change=True)])
    assert report.fails("critical") == fails and any(report.blockers("critical"))
    assert "novelty" in report.gaps[0].message


@pytest.mark.parametrize(
    ("code", "call"),
    [
        ("input-is-log", lambda: tfknot.read(LOG)),
        ("input-is-not-log", lambda: tfknot.explain(STATE)),
        ("unknown-json", lambda: tfknot.read(b'{"resource": {"a_b": {"c": {}}}}')),
        ("what-if-needs-state", lambda: tfknot.analyze(b'resource "a_b" "c" {}', destroy=True)),
        ("target-needs-prediction", lambda: tfknot.analyze(STATE, target=["a_b.c"])),
        ("base-needs-configuration", lambda: tfknot.analyze(STATE, base=b'resource "a_b" "c" {}')),
    ],
)
def test_an_error_keeps_its_code_on_the_way_from_an_isolated_process(code, call):
    with pytest.raises(tfknot.InputError) as refusal, in_field("plan"):
        call()
    assert pickle.loads(pickle.dumps(refusal.value)).code == code


def test_the_command_line_adds_its_own_advice(tmp_path):
    (tmp_path / "log").write_bytes(LOG)
    done = CliRunner().invoke(app, ["analyze", str(tmp_path / "log")])
    assert MESSAGES["input-is-log"].terminal in " ".join(done.stderr.split())
