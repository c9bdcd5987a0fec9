import tfknot
from tests.support.cases import block_of, case, each, findings


@each("random", lambda case: case["outcome"] == "cycle" and case["routine"])
def test_routine_cycles_are_foreseen(case):
    risks = findings(tfknot.analyze(case / "before.tfplan"), "cycle-risk")
    for nodes in case["cycles"]:
        blocks = set(map(block_of, nodes))
        assert any({block_of(link.source) for link in risk.loop} & blocks for risk in risks)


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
