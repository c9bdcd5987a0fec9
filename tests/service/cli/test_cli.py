import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from tests.support.builders import SECRET, resource, roles_and_associations, state
from tests.support.cases import CASES, case
from tfknot.render.markdown import as_inline_markdown
from tfknot_service.cli import app
from tfknot_service.cli.loading import label_of

CYCLE = case("cycles/cbd-dependent-removed-base-replaced")
PROGRAM = (sys.executable, "-c", "from tfknot_service.cli import main; main()")
HOSTILE = '</b><img src=x>`[link](http://x.test) @team "\x1b[31m\n|'


def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), **options)


def test_the_json_report_has_the_documented_fields():
    result = run(
        "analyze", "-", "--format", "json", "--replace", "null_resource.role", input=roles_and_associations(10)
    )
    report = json.loads(result.stdout)
    assert (report["schema_version"], report["engine"], report["evidence"]) == (
        1,
        {"name": "terraform", "version": "1.10.3"},
        ["state"],
    )
    assert report["graph"] == {
        "resources": 2,
        "instances": 20,
        "edges": 100,
        "cross_provider_edges": 100,
        "cross_alias_edges": 100,
    }
    assert (report["worst_case"]["replace"], report["change"]["deferred_reads"]) == ("null_resource.role", [])


def test_a_loops_edges_have_from_to_and_reason():
    (finding,) = json.loads(run("analyze", CYCLE / "after.tfplan", "--format", "json").stdout)["findings"]
    assert {link["from"] for link in finding["loop"]} == set(CYCLE["cycle"])
    assert all(link["to"] and link["reason"] for link in finding["loop"])


@pytest.mark.parametrize(
    ("size", "fail_on", "status"),
    [
        (400, [], 0),
        (150, ["--fail-on", "critical"], 0),
        (150, ["--fail-on", "warning"], 1),
        (400, ["--fail-on", "critical"], 1),
    ],
)
def test_the_exit_status_follows_fail_on(size, fail_on, status):
    result = run("analyze", "-", *fail_on, input=roles_and_associations(size))
    assert (result.exit_code, SECRET in result.output) == (status, False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["analyze", "no-such-file"], "cannot read no-such-file"),
        (["analyze", CASES], "holds no .tf"),
        (["analyze", CYCLE / "after", "--destroy"], "needs a state"),
        (["analyze", CYCLE / "terraform.tfstate", "--config", CYCLE / "terraform.tfstate"], "must be .tf files"),
        (["analyze", CASES / "encrypted" / "plan.tfplan"], "--passphrase-file"),
        (["explain", CYCLE / "case.json"], "holds no"),
        (["explain", CYCLE / "after.tfplan"], "not a log"),
        (["explain", "-", "--plan", "-"], "only one input"),
        (["analyze", CYCLE / "terraform.tfstate", "--config", ""], "name is empty"),
        (["analyze", f"https://user:{SECRET}@localhost/state"], "or start with one of s3://"),
    ],
)
def test_bad_input_exits_with_2_and_its_cause(arguments, cause):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert SECRET not in result.stderr


@pytest.mark.parametrize(("fail_on", "status"), [([], 0), (["--fail-on", "critical"], 1)])
def test_a_reader_that_stops_early_does_not_change_the_exit_status(fail_on, status):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        done = subprocess.run(
            [*PROGRAM, "analyze", CYCLE / "after.tfplan", *fail_on], stdout=closed, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (status, b"")


def test_a_report_that_cannot_be_written_exits_with_2():
    with Path(os.devnull).open("rb") as read_only:
        done = subprocess.run([*PROGRAM, "analyze", CYCLE / "after.tfplan"], stdout=read_only, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr.partition(b"report")[0]) == (2, b"tfknot: cannot write the ")


def test_an_encrypted_plan_opens_with_its_passphrase():
    folder = CASES / "encrypted"
    opened = run("analyze", folder / "plan.tfplan", "--passphrase-file", folder / "passphrase.txt")
    assert (opened.exit_code, opened.stdout) == (0, run("analyze", folder / "decrypted.tfplan").stdout)


def test_a_pasted_log_is_explained():
    result = run("explain", "-", "--plan", CYCLE / "after.tfplan", input=(CYCLE / "after.log").read_bytes())
    assert "null_resource.balancer has create_before_destroy" in result.stdout
    assert "terraform apply -target=null_resource.balancer" in result.stdout


def test_one_ctrl_d_ends_a_log_that_is_pasted_into_a_terminal():
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"Error: Cycle: a_b.c, a_b.d\n\x04")
    done = subprocess.run([*PROGRAM, "explain", "-"], stdin=terminal, capture_output=True, text=True, timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert "a_b.c and a_b.d" in done.stdout
    assert "Ctrl-D" in done.stderr


@pytest.fixture
def hostile():
    blocks = state(resource("x_y.a", flagged=True), resource("x_y.b", ["x_y.a"], keys=[HOSTILE], flagged=True))
    return lambda output: (
        run("analyze", "-", "--remove", "x_y.b", "--replace", "x_y.a", "--format", output, input=blocks).stdout
    )


def test_names_stay_text_in_a_terminal(hostile):
    assert "<img src=x>" in hostile("text")
    assert "\x1b" not in hostile("text")


def test_names_stay_text_in_markdown(hostile):
    html = MarkdownIt().render(hostile("markdown"))
    assert "&lt;img src=x&gt;" in html
    assert not re.search("<img|<a |</b>|@team", re.sub(r"<code.*?</code>", "", html, flags=re.DOTALL))


@pytest.mark.parametrize(("output", "arrow"), [("dot", " -> "), ("mermaid", " -->|")])
def test_a_loop_is_drawn_with_its_labels_quoted(hostile, output, arrow):
    unquoted = re.sub(r'"(?:[^"\\\n]|\\.)*"', "", hostile(output))
    assert unquoted.count(arrow) == 3
    assert "img" not in unquoted


def test_analyze_starts_without_the_services_libraries():
    script = "import sys, tfknot_service.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    slow = {
        "boto3",
        "sqlalchemy",
        "fastapi",
        "pydantic",
        "re2",
        "regex",
        "requests",
        "tfknot.lang",
        "tfknot.hcl.parser",
    }
    assert not slow & set(loaded)


@pytest.mark.parametrize("path", [".terraform/modules/eks/main.tf:7", "../../modules/vpc/main.tf:7"])
def test_a_path_that_starts_with_a_dot_is_one_piece_of_code(path):
    assert as_inline_markdown(f"See ({path}). Then") == f"See (`{path}`). Then"


def test_a_url_is_named_without_its_user_and_query():
    assert label_of("az://me:secret@account/states/a.tfstate?sig=secret") == "az://account/states/a.tfstate"


@pytest.mark.parametrize("command", ["preview", "targets"])
def test_a_local_state_is_predicted_without_the_libraries_for_servers(tmp_path, command):
    (tmp_path / "main.tf").write_text("")
    (tmp_path / "terraform.tfstate").write_text('{"version": 4, "serial": 1, "resources": []}')
    script = "import atexit, sys, tfknot_service.cli as cli; atexit.register(lambda: print(*sys.modules)); cli.main()"
    done = subprocess.run([sys.executable, "-c", script, command, tmp_path], capture_output=True, text=True, check=True)
    # The settings' fields stand for pydantic, which some releases of typer import by themselves.
    assert not {"boto3", "tfknot_connectors.fields", "requests", "rich", "multiprocessing"} & set(done.stdout.split())
