import pytest

import tfknot
from tests.support.builders import provider, resource, roles_and_associations, state
from tests.support.cases import findings
from tests.support.predicting import block, data, files
from tfknot.wording import duration


def slow(stored, **options):
    return findings(tfknot.analyze(stored, **options), "slow-plan")


def analysed(stored, main, evidence):
    config = files(main) if evidence == "values" else tfknot.read(files(main))
    return tfknot.analyze(state(*stored), config=config, config_age_seconds=60 if evidence == "kept" else None)


def test_the_two_blocks_and_the_two_providers_are_blamed():
    (finding,) = slow(roles_and_associations(1000))
    assert finding.severity == "critical"
    assert (
        "null_resource.association (provider null) depends on null_resource.role (provider null.other)"
        in finding.summary
    )
    assert "extrapolated" in finding.summary
    assert [fix.kind for fix in finding.fixes] == ["merge-aliases", "upgrade", "two-steps", "split"]
    assert finding.fixes[0].effect.startswith("The time to plan it falls from days to ")


def test_severity_rises_with_size_and_the_id_stays():
    (warning,), (critical,) = slow(roles_and_associations(150)), slow(roles_and_associations(400))
    assert (warning.severity, critical.severity, warning.id) == ("warning", "critical", critical.id)
    assert not slow(roles_and_associations(20))
    assert slow(roles_and_associations(20), thresholds=tfknot.Thresholds(warning_seconds=0.01))


def test_a_newer_engine_or_one_provider_is_spared():
    assert not slow(roles_and_associations(200), engine="terraform@1.15.5")
    assert not slow(roles_and_associations(200, alias=""))
    assert slow(roles_and_associations(200), engine="opentofu@1.11.5")


@pytest.mark.parametrize(
    ("other", "offered"),
    [("arn:aws:iam::111:role/x", True), ("arn:aws:iam::222:role/x", False), ("arn:aws:eks:us-east-1:111:x", False)],
)
def test_aliases_are_merged_only_where_account_and_region_may_be_the_same(other, offered):
    (finding,) = slow(
        roles_and_associations(400, role={"arn": other}, association={"arn": "arn:aws:eks:eu-west-1:111:x"})
    )
    assert ("merge-aliases" in [fix.kind for fix in finding.fixes]) == offered


def test_a_what_if_of_the_worst_case_is_reported_once():
    (finding,) = slow(roles_and_associations(400), replace=["null_resource.role"])
    assert finding.summary.startswith("This change")


def test_a_cost_that_is_spread_out_blames_no_pair():
    bases = [f"module.base{number}.x_y.a" for number in range(20)]
    blocks = [resource("x_y.a", ["x_y.root"], module=f"module.base{number}", keys=range(20)) for number in range(20)]
    blocks += [
        resource("x_y.a", [*bases, "x_y.root"], module=f"module.app{n}", keys=range(20), using=provider(alias="b"))
        for n in range(20)
    ]
    (finding,) = slow(state(resource("x_y.root"), *blocks, version="1.10.3"))
    assert "many resources of provider null.b" in finding.summary
    assert finding.fixes[-1].kind == "split"


@pytest.mark.parametrize(
    ("seconds", "words"),
    [
        (0.2, "under a second"),
        (43, "about 45 seconds"),
        (600, "about 10 minutes"),
        (36_000, "about 10 hours"),
        (2e6, "weeks"),
    ],
)
def test_durations_are_rounded_as_a_person_would(seconds, words):
    assert duration(seconds) == words


@pytest.mark.parametrize("evidence", ["values", "references", "kept"])
def test_the_worst_case_follows_values_and_not_depends_on(evidence):
    on_base = ["terraform_data.base"]
    stored = [
        data("base"),
        data("waiting", depends=on_base, keys=range(40)),
        data("updated", given="id-base", depends=on_base, keys=range(3)),
        data("beyond", trigger="id-updated", depends=[*on_base, "terraform_data.updated"], keys=range(2)),
        data("replaced", trigger="id-base", depends=on_base, keys=range(5)),
    ]
    main = (
        block("base")
        + block("waiting", "count = 40", "depends_on = [terraform_data.base]")
        + block("updated", "count = 3", "input = terraform_data.base.id")
        + block("beyond", "count = 2", "triggers_replace = terraform_data.updated[0].id")
        + block("replaced", "count = 5", "triggers_replace = terraform_data.base.id")
    )
    assert tfknot.analyze(state(*stored)).worst_case.instances == 51
    assert analysed(stored, main, evidence).worst_case.replace == "terraform_data.waiting"
    fewer = main.replace("count = 40", "count = 1")
    worst = analysed([stored[0], data("waiting", depends=on_base, keys=[0]), *stored[2:]], fewer, evidence).worst_case
    assert (worst.replace, worst.instances) == ("terraform_data.base", 9)


@pytest.mark.parametrize(("evidence", "instances"), [("values", 2), ("kept", 6)])
def test_a_prediction_sees_that_only_some_instances_take_the_value(evidence, instances):
    users = data("user", depends=["terraform_data.base"], keys=range(5))
    users["instances"][0]["attributes"] = data("user", trigger="id-base")["instances"][0]["attributes"]
    main = block("base") + block(
        "user", "count = 5", "triggers_replace = count.index == 0 ? terraform_data.base.id : null"
    )
    report = analysed([data("base"), users], main, evidence)
    assert report.worst_case.instances == instances
