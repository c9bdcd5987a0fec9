import pytest

import tfknot
from tests.support.builders import provider, resource, roles_and_associations, state
from tests.support.cases import findings
from tfknot.wording import duration


def slow(stored, **options):
    return findings(tfknot.analyze(stored, **options), "slow-plan")


def test_the_two_blocks_and_the_two_providers_are_blamed():
    (finding,) = slow(roles_and_associations(1000))
    assert finding.severity == "critical"
    assert (
        "null_resource.association (provider null) depends on null_resource.role (provider null.other)"
        in finding.summary
    )
    assert "extrapolated" in finding.summary
    assert [fix.kind for fix in finding.fixes] == ["merge-aliases", "upgrade", "two-steps", "split"]
    assert finding.fixes[0].effect.startswith("2 million checks become 0")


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
    assert "many blocks under provider null.b" in finding.summary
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
