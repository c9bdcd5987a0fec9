import pytest

import tfknot
from tests.support.builders import resource, state
from tests.support.cases import case, findings
from tests.support.predicting import block, data, files


def assert_is_closed(loop):
    assert [link.target for link in loop] == [link.source for link in (*loop[1:], loop[0])]
    assert all(link.reason and link.origin for link in loop)


def analysed(stored, main, evidence):
    config = files(main) if evidence == "values" else tfknot.read(files(main))
    return tfknot.analyze(state(*stored), config=config, config_age_seconds=60 if evidence == "kept" else None)


@pytest.mark.parametrize("name", ["mutual-stored-dependencies-both-removed", "leftover-deposed-dependency-replaced"])
def test_a_state_alone_shows_its_own_contradiction_in_one_warning(name):
    report = tfknot.analyze(case(f"cycles/{name}") / "terraform.tfstate")
    (finding,) = (finding for finding in report.findings if finding.reaches("warning"))
    assert (finding.rule, finding.fixes[0].kind) == ("stale-dependency", "apply-first")


def test_a_stale_dependency_shows_the_change_that_it_would_fail():
    (finding,) = tfknot.analyze(case("cycles/mutual-stored-dependencies-both-removed") / "terraform.tfstate").findings
    assert finding.scenario == (tfknot.Step("replace", "null_resource.consumer"),)
    assert_is_closed(finding.loop)


def test_a_reversal_across_providers_is_not_said_to_fail():
    report = tfknot.analyze(case("cycles/ok-reversed-dependency-across-providers") / "after.tfplan")
    (finding,) = findings(report, "stale-dependency")
    assert "left to chance" in finding.why


def test_a_flag_on_only_some_instances_asks_for_one_more_apply():
    partly = resource("x_y.a", keys=[0, 1])
    partly["instances"][0]["create_before_destroy"] = True
    (finding,) = findings(tfknot.analyze(state(partly, resource("x_y.b", ["x_y.a"], flagged=True))), "stale-dependency")
    assert "for some instances of its" in finding.summary
    assert "the configuration once more" in finding.fixes[0].summary


@pytest.mark.parametrize("evidence", ["values", "references"])
@pytest.mark.parametrize(("argument", "changes"), [("triggers_replace", 1), ("input", 2)])
def test_a_risk_takes_no_replacement_for_granted_that_the_provider_rules_out(evidence, argument, changes):
    given = {"trigger" if argument == "triggers_replace" else "given": "id-base"}
    stored = [data("base", keys=[0]), data("user", depends=["terraform_data.base"], flagged=True, **given)]
    main = block("base", "count = 1") + block(
        "user", f"{argument} = one(terraform_data.base[*].id)", "lifecycle { create_before_destroy = true }"
    )
    (finding,) = findings(analysed(stored, main, evidence), "stale-dependency")
    assert len(finding.scenario) == changes
