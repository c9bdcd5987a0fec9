import textwrap

import pytest

import tfknot
from tests.support.builders import SECRET
from tests.support.cases import CASES, case
from tests.support.diagnostics import codes, diagnostic
from tfknot.readers.cycle_log import read_cycles


def explained(name):
    report = tfknot.explain((CASES / "logs" / f"{name}.log").read_bytes())
    (finding,) = report.findings
    return report, finding


@pytest.mark.parametrize(
    ("name", "advice", "misleading"),
    [
        ("action-nodes", "after_ event", "create_before_destroy"),
        ("destroy-plan-0-12", "Destroy the provider's objects first", "unchanged"),
        ("instances-without-provisioner", "a resource of its own", "In a provisioner"),
        ("module-close-not-named", "waits for the whole module", "separate resource"),
        ("provider-reads-own-data", "provider alias of its own", "separate resource"),
    ],
)
def test_the_advice_fits_the_log(name, advice, misleading):
    report, finding = explained(name)
    assert advice in finding.fixes[0].summary
    assert misleading not in finding.fixes[0].summary
    assert "log-nodes-skipped" not in codes(report)


@pytest.mark.parametrize(
    ("name", "length"),
    [("action-nodes", 5), ("provider-reads-own-data", 3), ("module-close-not-named", 0), ("destroy-plan-0-12", 0)],
)
def test_a_loop_is_drawn_only_where_there_is_one_order(name, length):
    assert len(explained(name)[1].loop or ()) == length


def test_a_provider_waits_for_the_output_and_not_for_the_read_behind_it():
    following = {link.source: link.target for link in explained("provider-reads-own-data")[1].loop}
    assert following['provider["registry.terraform.io/hashicorp/aws"]'] == "module.labels.output.all (expand)"


def test_the_nodes_after_a_garbled_one_decide_the_cause():
    report, finding = explained("padded-mid-name")
    assert (finding.pattern, bool(finding.loop)) == ("create-before-destroy-mismatch", False)
    assert "gw_zo" not in report.to_json().decode()
    assert diagnostic(report, "log-nodes-skipped").arguments == {"count": "1 item"}


def test_unmarked_resources_may_be_a_destroy_plan():
    assert "only the destroy" in tfknot.explain("Error: Cycle: a_b.c, a_b.d").findings[0].fixes[0].summary
    assert tfknot.explain("Error: Cycle: a_b.c[0], a_b.d[0]").findings[0].pattern == "mutual-dependencies"


LAYOUTS = {
    "one line": lambda nodes: "Error: Cycle: " + ", ".join(nodes),
    "a line for each": lambda nodes: "\n  ".join(["Error: Cycle:", *nodes]),
    **{
        f"wrapped at {width}": lambda nodes, width=width: textwrap.fill(
            "Error: Cycle: " + ", ".join(nodes), width, break_on_hyphens=False, break_long_words=False
        )
        for width in range(40, 90, 7)
    },
}
KNOWN = [
    "aws_vpc.main (destroy)",
    "module.m.action.a_b.notify triggered by module.m.a_b.app (apply - before)",
    "aws_subnet.app (destroy)",
    "aws_vpc.main (expand)",
]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("odd", [f"a_b.c guarded with {SECRET} (policy)", "a_b.c (novel mark)"])
@pytest.mark.parametrize("position", range(4))
def test_a_node_of_an_unknown_kind_is_skipped_and_counted(layout, odd, position):
    (nodes,) = read_cycles(layout([*KNOWN[:position], odd, *KNOWN[position:]]))
    assert (list(map(str, nodes)), nodes.skipped) == (KNOWN, 1)


def test_a_sentence_after_the_list_adds_no_node():
    (nodes,) = read_cycles(f"Error: Cycle: a_b.c, a_b.d exited with {SECRET}, giving up")
    assert (list(map(str, nodes)), nodes.skipped) == (["a_b.c", "a_b.d"], 0)


def test_the_plan_gives_the_loop_through_a_node_that_was_skipped():
    found = case("reported/before-action-reads-replaced-base")
    log = (found / "after.log").read_text().replace("triggered by terraform_data.app (apply", "set off by it (apply")
    report = tfknot.explain(log, plan=found / "after.tfplan")
    assert {link.source for link in report.findings[0].loop} <= set(found["cycle"])
    assert diagnostic(report, "log-nodes-skipped").arguments == {"count": "1 item"}


def test_a_blocks_own_node_counts_as_a_resource_in_a_loop_of_references():
    (finding,) = tfknot.explain("Error: Cycle: aws_a.a (expand), local.x (expand), aws_b.b (expand)\n").findings
    assert "Resources: aws_a.a and aws_b.b. Variables, outputs and other steps between them: local.x." in finding.why
