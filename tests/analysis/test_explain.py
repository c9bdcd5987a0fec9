import gzip
import html
import json
import textwrap

import pytest

import tfknot
from tests.support.builders import SECRET, configuration, resource, state, zipped
from tests.support.cases import case
from tests.support.diagnostics import codes
from tfknot.addrs import LoggedNode
from tfknot.readers.cycle_log import read_cycles

NODES = [
    'module.app["a, b"].aws_lb.this (destroy deposed 0a1b2c3d)',
    'provider["registry.terraform.io/hashicorp/aws"].west',
    "module.network (close)",
    "aws_subnet.app[0] (destroy)",
    "(execute checks)",
    "local.name (expand)",
    "module.app.var.name (expand, input)",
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
    "validate -json": json.dumps({"diagnostics": [{"summary": LINE[7:], "detail": SECRET}]}, indent=2).splitlines(),
    "a JSON log": [json.dumps({"level": "error", "msg": "\n".join(["exit status 1", *BOXED, SECRET])})],
    "a GitHub annotation": ["::error::" + "%0A".join(BOXED)],
    "GitLab": [f"2026-01-02T03:04:05.123456Z 01E {LINE[:100]}", f"2026-01-02T03:04:05.123456Z 01E+{LINE[100:]}"],
    "numbered": [f"{number:6}\t{line}" for number, line in enumerate(BOXED, 8)],
    "a web page": [html.escape(line) for line in BOXED],
    "colours without their escape": [f"[31m│[0m [1m{line}[0m" for line in WRAPPED],
    "line ends converted twice": [f"{line}\r" for line in BOXED],
    "a box on one line": [" ".join(BOXED)],
    "a blank line before the nodes": ["Error: Cycle:", "", *(f"  - {node}" for node in NODES)],
    "the first node beside the error": [f"Error: Cycle: {NODES[0]}", *(f" {node}" for node in NODES[1:])],
    "0.12": [f"Error: error building apply graph: {LINE[7:]}"],
    "0.11": ["1 error occurred:", f"\t* {LINE[7:]}"],
}


@pytest.mark.parametrize("lines", LOGS.values(), ids=LOGS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_nodes_are_found_however_the_log_was_captured(lines, encoding):
    log = "\r\n".join([f"password = {SECRET}", *lines, f"Error: Process {SECRET} exited", *lines]).encode(encoding)
    (nodes,) = read_cycles(log)
    assert list(map(str, nodes)) == NODES
    assert SECRET.encode() not in tfknot.explain(log).to_json()


@pytest.mark.parametrize("after", [SECRET, f"TOKEN={SECRET}", f"{SECRET}.internal", "user@host:~$", "[Pipeline] }"])
@pytest.mark.parametrize("form", ["plain", "a blank line before the nodes"])
def test_the_line_after_the_list_is_no_part_of_it(form, after):
    (nodes,) = read_cycles("\n".join([*LOGS[form], after, after]))
    assert list(map(str, nodes)) == NODES


def test_a_key_that_never_ends_is_dropped():
    assert read_cycles('Error: Cycle: a_b.c, a_b.d["' + '\\"' * 200_000 + f"\n{SECRET}") == [
        [LoggedNode("a_b.c", ""), LoggedNode("a_b.d", "")]
    ]


def test_a_compressed_log_is_read_within_the_limit():
    packed = gzip.compress((LINE + "\n" * 5_000).encode())
    assert tfknot.explain(packed) == tfknot.explain(LINE)
    with pytest.raises(tfknot.LimitError):
        tfknot.explain(packed, limits=tfknot.Limits(log_size=1_000))


def test_a_cycle_repeated_in_each_module_instance_is_one_finding():
    log = "\n\n".join(f"Error: Cycle: module.m[{key}].a_b.c (destroy), module.m[{key}].a_b.d (destroy)" for key in "01")
    assert len(tfknot.explain(log).findings) == 1


def test_names_such_as_provider_or_output_do_not_change_what_a_node_is():
    (finding,) = tfknot.explain("Error: Cycle: data.a_b.provider, data.a_b.output, a_b.c (destroy)").findings
    assert "read: data.a_b.provider and data.a_b.output." in finding.why


def test_the_log_supplies_the_instances_that_the_configuration_does_not_spell_out():
    main = 'variable "v" {}\nresource "a_b" "c" {\n for_each = var.v\n connection { host = a_b.c[each.key].ip }\n}'
    (finding,) = tfknot.explain('Error: Cycle: a_b.c["x"], a_b.c["y"]', config=configuration(main)).findings
    assert [(link.source, link.origin) for link in finding.loop] == [
        ('a_b.c["x"]', "main.tf:4"),
        ('a_b.c["y"]', "main.tf:4"),
    ]


def test_of_several_loops_the_one_with_the_logged_nodes_is_chosen():
    found = case("cycles/destroy-provider-from-module-output")
    report = tfknot.explain(
        (found / "after.log").read_text(), state=found / "terraform.tfstate", config=found / "after.tfplan"
    )
    assert {link.source for link in report.findings[0].loop} == set(found["cycle"])


def test_a_state_alone_gives_no_loop_through_nodes_that_were_not_logged():
    found = case("random/5-1")
    (nodes,) = found["cycles"]
    report = tfknot.explain(f"Error: Cycle: {', '.join(nodes)}", state=found / "terraform.tfstate")
    assert {link.source for link in report.findings[0].loop or ()} <= set(nodes)


def test_too_little_evidence_is_not_blamed_on_the_wrong_files():
    found = case("cycles/mutual-group-references")
    report = tfknot.explain((found / "after.log").read_text(), state=found / "terraform.tfstate")
    assert codes(report)[-1] in ("log-only", "log-needs-more-files")


def test_each_cycle_of_a_log_is_explained():
    report = tfknot.explain("Error: Cycle: a_b.c, a_b.d\n\nError: Cycle: a_b.e (destroy), a_b.f (destroy)\n")
    assert [finding.pattern for finding in report.findings] == ["configuration", "mutual-dependencies"]


def test_a_log_without_a_cycle_is_refused():
    with pytest.raises(tfknot.InputError, match="holds no `Error: Cycle:`"):
        tfknot.explain("Error: Invalid count argument")


def test_files_from_another_run_give_no_loop_of_their_own():
    log = (case("cycles/reversed-dependency-both-replaced") / "after.log").read_text()
    report = tfknot.explain(log, plan=case("cycles/cbd-dependent-removed-base-replaced") / "after.tfplan")
    assert {link.origin for link in report.findings[0].loop} == {"inferred from the log"}
    assert "log-not-matched" in codes(report)


def test_a_state_and_its_configuration_explain_a_log_with_nothing_left_unseen():
    found = case("cycles/cbd-dependent-removed-base-replaced")
    report = tfknot.explain(
        (found / "after.log").read_bytes(), state=found / "terraform.tfstate", config=found / "after"
    )
    assert (report.gaps, report.change.cycle) == ((), "yes")
    assert report.findings[0].fixes[0].simulated and report.findings[0].locations


@pytest.mark.parametrize("modules", [['module.m["a"]'], ['module.m["a"]', 'module.m["b"]']])
def test_with_a_state_alone_the_first_step_takes_the_dependents_of_every_logged_cycle(modules):
    stored = [resource("x_y.vpc", module=module, flagged=True) for module in modules]
    stored += [resource("x_y.group", ["module.m.x_y.vpc"], module=module, flagged=True) for module in modules]
    log = "".join(f"Error: Cycle: {m}.x_y.group (destroy), {m}.x_y.vpc (destroy), {m}.x_y.vpc\n\n" for m in modules)
    (finding,) = tfknot.explain(log, state=state(*stored)).findings
    assert finding.fixes[0].addresses == tuple(f"{module}.x_y.group" for module in modules)


def test_a_configuration_that_does_not_parse_is_bad_input():
    with pytest.raises(tfknot.InputError, match=r"main\.tf:1"):
        tfknot.explain(LINE, state=state(resource("x_y.a")), config=zipped({"main.tf": 'resource "a" {{'}))
