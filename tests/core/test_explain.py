import json
import textwrap

import pytest

import tfknot
from tests.core.builders import SECRET
from tests.core.cases import case
from tfknot.formats.cycle_log import read_cycles

NODES = [
    'module.app["a, b"].aws_lb.this (destroy deposed 0a1b2c3d)',
    'provider["registry.terraform.io/hashicorp/aws"].west',
    "module.network (close)",
    "aws_subnet.app[0] (destroy)",
    "(execute checks)",
    "local.name (expand)",
    "aws_vpc.main",
]
LINE = f"Error: Cycle: {', '.join(NODES)}"
WRAPPED = textwrap.wrap(LINE, 60, break_on_hyphens=False)
BOXED = ["╷", *(f"│ {line}" for line in WRAPPED), "│ ", "╵"]
LOGS = {
    "plain": [LINE],
    "boxed": BOXED,
    "coloured": [
        "\x1b[31m╷\x1b[0m",
        f"\x1b[31m│\x1b[0m \x1b[1m\x1b[31mError: \x1b[0m\x1b[0m\x1b[1m{LINE[7:]}\x1b[0m",
        "\x1b[31m╵\x1b[0m",
    ],
    "cut at a column": [LINE[start : start + 50] for start in range(0, len(LINE), 50)],
    "a line for each node": ["│ Error: Cycle:", *(f"│   {node}" for node in NODES), "╵"],
    "GitHub": [f"2026-01-02T03:04:{second:02}.1234567Z {line}" for second, line in enumerate(BOXED)],
    "gh run view": [f"plan\tRun terraform\t2026-01-02T03:04:05.1234567Z {line}" for line in BOXED],
    "Jenkins": [f"[2026-01-02T03:04:05.123Z] {line}" for line in WRAPPED],
    "Terragrunt": [f"12:00:0{second}.000 STDERR [vpc] terraform: {line}" for second, line in enumerate(BOXED)],
    "events": [json.dumps({"@level": "error", "@message": LINE})],
    "0.11": ["1 error occurred:", f"\t* {LINE[7:]}"],
}


@pytest.mark.parametrize("lines", LOGS.values(), ids=LOGS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_nodes_are_found_however_the_log_was_captured(lines, encoding):
    log = "\r\n".join([f"password = {SECRET}", *lines, f"Error: Process {SECRET} exited", *lines]).encode(encoding)
    (nodes,) = read_cycles(log)
    assert list(map(str, nodes)) == NODES
    assert SECRET.encode() not in tfknot.explain(log).to_json()


def test_each_cycle_of_a_log_is_explained():
    report = tfknot.explain("Error: Cycle: a_b.c, a_b.d\n\nError: Cycle: a_b.e (destroy), a_b.f (destroy)\n")
    assert [finding.pattern for finding in report.findings] == ["configuration", "mutual-dependencies"]


def test_a_log_without_a_cycle_is_refused():
    with pytest.raises(tfknot.InputError, match="holds no `Error: Cycle:`"):
        tfknot.explain("Error: Invalid count argument")


def test_files_from_another_run_give_no_loop():
    log = (case("cycles/reversed-dependency-both-replaced") / "after.log").read_text()
    report = tfknot.explain(log, plan=case("cycles/cbd-dependent-removed-base-replaced") / "after.tfplan")
    assert not report.findings[0].loop
    assert any("from the run that failed" in note for note in report.notes)
