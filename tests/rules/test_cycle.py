import pytest

import tfknot
from tests.support.builders import configuration, resource, state
from tests.support.cases import VERDICTS, case, each, findings, without_deposed_key


def assert_is_closed(loop):
    assert [link.target for link in loop] == [link.source for link in (*loop[1:], loop[0])]
    assert all(link.reason and link.origin for link in loop)


def analyze_after(case):
    if case.has("after.tfplan"):
        return tfknot.analyze(case / "after.tfplan")
    return tfknot.analyze(case / "terraform.tfstate", config=case / "after", destroy="-destroy" in case["args"])


def is_current(case):
    return not case["engine"].startswith("terraform 0.")


def edges_of(finding):
    return {(link.source, link.target) for link in finding.loop}


def provisioned(repetition, *references):
    command = " ".join(f"${{{reference}.id}}" for reference in references)
    return f'{repetition}\n provisioner "local-exec" {{ command = "echo {command}" }}'


@each("random")
def test_random_changes_have_the_engines_edges_and_verdict(case):
    report = tfknot.analyze(case / "after.tfplan")
    assert (report.change.destroy_edges, report.change.cycle) == (case["destroy_edges"], VERDICTS[case["outcome"]])
    assert bool(findings(report, "cycle")) == (case["outcome"] != "ok")


@each("random", lambda case: case["outcome"] == "cycle")
def test_a_loop_uses_only_nodes_that_the_engine_printed(case):
    printed = {without_deposed_key(node) for nodes in case["cycles"] for node in nodes}
    for finding in findings(tfknot.analyze(case / "after.tfplan"), "cycle"):
        assert_is_closed(finding.loop)
        assert {without_deposed_key(link.source) for link in finding.loop} <= printed
        assert finding.fixes[0].simulated


@each("cycles", is_current)
def test_known_mechanisms_have_the_recorded_verdict(case):
    report = analyze_after(case)
    assert report.change.cycle == VERDICTS[case["outcome"]]
    assert bool(findings(report, "cycle")) == (case["outcome"] != "ok")
    for finding in findings(report, "cycle"):
        assert_is_closed(finding.loop)
        assert {without_deposed_key(link.source) for link in finding.loop} <= set(
            map(without_deposed_key, case["cycle"])
        )
        assert ("can still fail in apply" in finding.why) == (case["outcome"] == "either")


@each("cycles", lambda case: not is_current(case))
def test_old_engines_are_never_cleared_of_a_cycle_that_they_had(case):
    assert analyze_after(case).change is None or analyze_after(case).change.cycle != "no"


@each("cycles", lambda case: case.has("after.plan.json"))
def test_plan_json_never_contradicts_the_engine(case):
    verdict = tfknot.analyze(case / "after.plan.json").change.cycle
    assert verdict in (("no", "unknown") if case["outcome"] == "ok" else ("yes", "maybe", "unknown"))


@each("cycles", lambda case: case.has("fixed") and case.get("stage") == "validate")
def test_mended_configurations_have_no_cycle(case):
    assert not findings(tfknot.analyze(case / "fixed"), "cycle")


@each("cycles", lambda case: case.has("before.tfplan"))
def test_a_plan_with_no_change_has_no_cycle(case):
    assert not findings(tfknot.analyze(case / "before.tfplan"), "cycle")


@each("cycles", lambda case: case["outcome"] != "ok")
def test_the_log_alone_gives_a_pattern_and_only_edges_that_are_real(case):
    (finding,) = tfknot.explain((case / "after.log").read_bytes()).findings
    assert finding.pattern
    if finding.loop and is_current(case):
        exact = tfknot.explain(
            (case / "after.log").read_bytes(), state=case / "terraform.tfstate", config=case / "after"
        )
        assert edges_of(finding) == edges_of(exact.findings[0])
    assert f"of {len(case['cycle'])} items" in finding.summary


@each("cycles", lambda case: case["outcome"] != "ok" and is_current(case))
@pytest.mark.parametrize("evidence", ["plan", "state"])
def test_the_log_with_evidence_gives_the_exact_loop(case, evidence):
    given = {"state": case / "terraform.tfstate", "config": case / "after"}
    if evidence == "plan" and case.has("after.tfplan"):
        given = {"plan": case / "after.tfplan"}
    log = (case / "after.log").read_text()
    (finding,) = tfknot.explain(log, **given).findings
    assert_is_closed(finding.loop)
    assert {link.source for link in finding.loop} <= set(case["cycle"])
    assert finding.pattern == tfknot.explain(log).findings[0].pattern


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("module-upgrade-sleep-replaced-grant-removed", "does not record that setting"),
        ("module-upgrade-inherited-flag-not-stored", "does not record that setting"),
        ("cbd-added-while-dependency-removed", "does not record that setting"),
        ("reversed-dependency-both-replaced", "the configuration says the opposite"),
        ("leftover-deposed-dependency-replaced", "An apply that did not finish"),
    ],
)
def test_a_cycle_names_the_stale_dependency_behind_it_before_the_merge_and_in_the_plan(name, cause):
    found = case(f"cycles/{name}")
    for report in (tfknot.analyze(found / "terraform.tfstate", config=found / "after"), analyze_after(found)):
        (cycle,) = findings(report, "cycle")
        assert cause in cycle.why
        assert not findings(report, "stale-dependency")


def test_an_apply_that_failed_before_is_the_last_fix():
    found = case("cycles/leftover-deposed-dependency-replaced")
    report = tfknot.analyze(found / "terraform.tfstate", config=found / "after", base=found / "before")
    (cycle,) = findings(report, "cycle")
    assert [fix.kind for fix in cycle.fixes] == ["two-steps", "add-create-before-destroy", "apply-base-first"]
    assert "An apply has failed on null_resource.smoke_test" in cycle.fixes[-1].summary


@pytest.mark.parametrize(
    ("body", "keys"),
    [
        (provisioned("count = 3", "x_y.a[count.index]"), ["[0]", "[1]"]),
        (provisioned("count = 3", "x_y.a[1]", "x_y.a[2]"), ["[1]", "[2]"]),
        (provisioned('for_each = toset(["p", "q"])', "x_y.a[each.key]"), ['["p"]', '["q"]']),
        (provisioned("for_each = { p = 1, q = 2 }", "x_y.a[each.key]"), ['["p"]', '["q"]']),
        ("count = 2\n depends_on = [x_y.a]", ["[0]", "[1]"]),
        (provisioned("count = 3", "x_y.a[0]"), []),
        (provisioned("count = 1", "x_y.a[count.index]"), []),
        (provisioned("count = 3", "self"), []),
    ],
)
def test_instances_that_name_their_own_block_wait_for_each_other(body, keys):
    report = tfknot.analyze(configuration(f'resource "x_y" "a" {{\n{body}\n}}'))
    nodes = [link.source for finding in findings(report, "cycle") for link in finding.loop]
    assert sorted(nodes) == [f"x_y.a{key}" for key in keys]


def test_a_count_cut_to_one_still_waits_for_the_instance_that_it_removes():
    """Terraform 1.5.7 and 1.15.5 and OpenTofu 1.11.5 print `Cycle: x_y.a[1] (orphan), x_y.a[0]`."""
    main = f'resource "x_y" "a" {{\n{provisioned("count = 1", "x_y.a[count.index]")}\n}}'
    assert findings(tfknot.analyze(state(resource("x_y.a", keys=[0, 1])), config=configuration(main)), "cycle")
    assert not findings(tfknot.analyze(state(resource("x_y.a", keys=[0])), config=configuration(main)), "cycle")


@pytest.mark.parametrize(
    ("engine", "marks"),
    [("terraform@1.15.5", ["expand"]), ("opentofu@1.11.5", ["expand, reference", "expand, input"])],
)
def test_a_variable_in_a_loop_is_spelled_as_the_engine_prints_it(engine, marks):
    looped = configuration(
        'module "m" {\n source = "./m"\n given = module.m.id\n}',
        m='variable "given" {}\nresource "x_y" "a" { v = var.given }\noutput "id" { value = x_y.a.id }',
    )
    (finding,) = tfknot.analyze(looped, engine=engine).findings
    nodes = [link.source for link in finding.loop]
    assert [node for node in nodes if ".var." in node] == [f"module.m.var.given ({mark})" for mark in marks]
    assert [link.target for link in finding.loop] == [*nodes[1:], nodes[0]]
    assert tfknot.explain(f"Error: Cycle: {', '.join(nodes)}", config=looped, engine=engine).findings == (finding,)
