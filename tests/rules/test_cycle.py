import pytest

import tfknot
from tests.support.cases import VERDICTS, block_of, case, each, findings, without_deposed_key


def analyze_after(case):
    if case.has("after.tfplan"):
        return tfknot.analyze(case / "after.tfplan")
    return tfknot.analyze(case / "terraform.tfstate", config=case / "after", destroy="-destroy" in case["args"])


def is_current(case):
    return not case["engine"].startswith("terraform 0.")


def edges_of(finding):
    return {(link.source, link.target) for link in finding.loop}


def assert_is_closed(loop):
    assert [link.target for link in loop] == [link.source for link in (*loop[1:], loop[0])]
    assert all(link.reason and link.origin for link in loop)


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


@each("random", lambda case: case["outcome"] == "cycle" and case["routine"])
def test_routine_cycles_are_foreseen(case):
    risks = findings(tfknot.analyze(case / "before.tfplan"), "cycle-risk")
    for nodes in case["cycles"]:
        blocks = set(map(block_of, nodes))
        assert any({block_of(link.source) for link in risk.loop} & blocks for risk in risks)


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


@each("cycles", lambda case: "destroy-provisioner" in case.folder.name)
def test_destroy_provisioners_may_only_refer_to_themselves(case):
    raised = findings(analyze_after(case), "destroy-provisioner-reference")
    assert bool(raised) == (case["outcome"] == "cycle")


@each("cycles", lambda case: case["outcome"] != "ok")
def test_the_log_alone_gives_a_pattern_and_only_edges_that_are_real(case):
    (finding,) = tfknot.explain((case / "after.log").read_bytes()).findings
    assert finding.pattern
    if finding.loop and is_current(case):
        exact = tfknot.explain(
            (case / "after.log").read_bytes(), state=case / "terraform.tfstate", config=case / "after"
        )
        assert edges_of(finding) == edges_of(exact.findings[0])
    assert f"among {len(case['cycle'])} nodes" in finding.summary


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
        ("module-upgrade-sleep-replaced-grant-removed", "the flag in the state"),
        ("module-upgrade-inherited-flag-not-stored", "the flag in the state"),
        ("cbd-added-while-dependency-removed", "the flag in the state"),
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


@pytest.mark.parametrize("name", ["mutual-stored-dependencies-both-removed", "leftover-deposed-dependency-replaced"])
def test_a_state_alone_shows_its_own_contradiction_in_one_warning(name):
    report = tfknot.analyze(case(f"cycles/{name}") / "terraform.tfstate")
    (finding,) = (finding for finding in report.findings if finding.reaches("warning"))
    assert (finding.rule, finding.fixes[0].kind) == ("stale-dependency", "apply-first")


def test_an_apply_that_failed_before_is_the_last_fix():
    found = case("cycles/leftover-deposed-dependency-replaced")
    report = tfknot.analyze(found / "terraform.tfstate", config=found / "after", base=found / "before")
    (cycle,) = findings(report, "cycle")
    assert [fix.kind for fix in cycle.fixes] == ["two-steps", "add-create-before-destroy", "apply-base-first"]
    assert "An apply has failed on null_resource.smoke_test" in cycle.fixes[-1].summary


def test_a_stale_dependency_shows_the_change_that_it_would_fail():
    (finding,) = tfknot.analyze(case("cycles/mutual-stored-dependencies-both-removed") / "terraform.tfstate").findings
    assert finding.scenario == (tfknot.Step("replace", "null_resource.consumer"),)
    assert_is_closed(finding.loop)


@each("cycles", lambda case: "provider-from" in case.folder.name or "provider-via" in case.folder.name)
def test_providers_on_resources_are_traced_to_their_source(case):
    (finding,) = findings(tfknot.analyze(case / "before.tfplan"), "provider-on-resource")
    assert "tls.inner" in finding.summary
    assert "fail with a cycle" in finding.why
    assert finding.chain[0].source.endswith(("cluster", "control_plane"))


def test_emptying_a_module_while_its_providers_source_changes_is_foreseen():
    report = tfknot.analyze(case("cycles/provider-from-resource-module-emptied") / "before.tfplan")
    (risk,) = findings(report, "cycle-risk")
    assert risk.pattern == "provider-waits-on-change"
    assert "module.cluster.time_sleep.control_plane" in [step.address for step in risk.scenario]


def test_a_state_with_a_configuration_treats_missing_blocks_as_removals():
    found = case("cycles/cbd-dependent-removed-base-replaced")
    # What `read` returns holds no value, so nothing can be predicted from it.
    report = tfknot.analyze(found / "terraform.tfstate", config=tfknot.read(found / "after"))
    (risk,) = findings(report, "cycle-risk")
    assert (report.change.instances, report.change.cycle, risk.severity) == (1, "unknown", "warning")

    kept = tfknot.analyze(found / "terraform.tfstate", config=found / "after", config_age_seconds=3600)
    assert (kept.change, kept.configuration_age_seconds) == (None, 3600)
