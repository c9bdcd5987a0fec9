import shlex

import pytest

import tfknot
from tests.support.builders import configuration, provider, resource, roles_and_associations, state
from tests.support.cases import case, findings
from tests.support.diagnostics import codes
from tfknot.addrs import parse_address
from tfknot.graph.changes.staging import split
from tfknot.graph.changes.whatif import simulate, what_if_of
from tfknot.model import Diagnostic
from tfknot.planning.inputs import open_inputs
from tfknot.planning.scenario import Scenario

FLAGGED = state(resource("x_y.network", flagged=True), resource("x_y.balancer", ["x_y.network"], flagged=True))
IN_MODULES = state(
    *(resource("x_y.a", module=f'module.m["{key}"]') for key in "pq"),
    *(resource("x_y.b", ["module.m.x_y.a"], module=f'module.m["{key}"]', keys=range(3)) for key in "pq"),
    resource("x_y.c", ["module.m.x_y.a"]),
)


def counts(result):
    return result.instances, result.destroy_edges, result.cross_provider_checks


def test_a_replacement_takes_its_dependents_along_and_says_so():
    report = tfknot.analyze(roles_and_associations(10), replace=["null_resource.role"])
    assert counts(report.change) == counts(report.worst_case) == (20, 300, 200)
    assert report.change.assumes == Diagnostic.of("dependents-replaced").message()


def test_a_full_destroy_wires_the_states_edges_and_checks_none():
    assert counts(tfknot.analyze(roles_and_associations(10), destroy=True).change) == (20, 100, 0)


@pytest.mark.parametrize(
    ("asked", "instances"),
    [
        ({"replace": ["module.m.x_y.a"]}, 9),
        ({"replace": ['module.m["p"].x_y.a']}, 5),
        ({"replace": ['module.m["p"].x_y.b[1]']}, 1),
        ({"remove": ['module.m["q"]']}, 5),
        ({"remove": ["module.m"]}, 9),
        ({"update": ["module.m.x_y.a"]}, 2),
    ],
)
def test_a_block_an_instance_or_a_module_can_be_named(asked, instances):
    assert tfknot.analyze(IN_MODULES, **asked).change.instances == instances


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"replace": ["module.m.x_y.aa"]}, "did you mean module.m.x_y.a"),
        ({"replace": ["x_y.a"]}, r"did you mean module.m.x_y.a\?"),
        ({"replace": ['module.m["Q"].X_Y.b[1]']}, r'did you mean module.m\["q"].x_y.b\[1]\?'),
        ({"remove": ["module.M"]}, r"did you mean module.m\?"),
        ({"remove": ["x_y.c[4]"]}, "matches no managed instance"),
        ({"remove": ["not an address"]}, "not valid"),
        ({"remove": ["x_y.c"], "destroy": True}, "cannot be combined"),
        ({"engine": "pulumi@3"}, "not an engine"),
    ],
)
def test_a_what_if_that_makes_no_sense_is_refused(asked, cause):
    with pytest.raises(tfknot.InputError, match=cause):
        tfknot.analyze(IN_MODULES, **asked)


def test_a_state_alone_never_rules_a_cycle_out():
    assert tfknot.analyze(FLAGGED, replace=["x_y.network"]).change.cycle == "unknown"


@pytest.mark.parametrize(("lifecycle", "verdict"), [("", "yes"), ("lifecycle { create_before_destroy = true }", "no")])
def test_removing_a_flagged_block_takes_the_flag_from_its_dependency(lifecycle, verdict):
    main = f"""
        resource "x_y" "network" {{
          {lifecycle}
        }}
        resource "x_y" "balancer" {{
          v = x_y.network.id
          lifecycle {{ create_before_destroy = true }}
        }}
    """
    report = tfknot.analyze(FLAGGED, config=configuration(main), replace=["x_y.network"], remove=["x_y.balancer"])
    assert report.change.cycle == verdict
    assert bool(findings(tfknot.analyze(FLAGGED, config=configuration(main)), "cycle-risk")) == (verdict == "yes")


def test_depends_on_alone_changes_no_dependent():
    main = 'resource "x_y" "a" {}\nresource "x_y" "b" { depends_on = [x_y.a] }\nresource "x_y" "c" { v = x_y.a.id }'
    stored = state(resource("x_y.a"), resource("x_y.b", ["x_y.a"]), resource("x_y.c", ["x_y.a"]))
    assert tfknot.analyze(stored, config=configuration(main), replace=["x_y.a"]).change.instances == 2


def test_a_workspace_without_a_pattern_has_no_finding():
    assert tfknot.analyze(IN_MODULES).findings == ()


def test_a_risk_is_reported_once_for_its_root_cause_whatever_the_counts():
    def risks(size):
        chain = [f"x_y.r{number}" for number in range(size)]
        blocks = (resource(name, chain[:number], keys=range(size), flagged=True) for number, name in enumerate(chain))
        return findings(tfknot.analyze(state(*blocks, resource("x_y.top", chain, flagged=True))), "cycle-risk")

    (small,), (large,) = risks(2), risks(8)
    assert (small.id, small.severity) == (large.id, "info")
    assert [step.action for step in large.scenario] == ["remove", "replace"]
    assert Diagnostic.of("setting-inherited").message() in large.assumes
    assert large.summary.endswith(f"unless {large.scenario[1].address} sets create_before_destroy itself.")


def test_a_search_that_stops_early_says_so():
    pairs = [
        (resource(f"x_y.a{n}", flagged=True), resource(f"x_y.b{n}", [f"x_y.a{n}"], flagged=True)) for n in range(300)
    ]
    report = tfknot.analyze(state(*(item for pair in pairs for item in pair)))
    assert 0 < len(report.findings) < 300
    assert "risk-search-stopped" in codes(report)


def test_a_newer_state_wins_over_a_kept_configuration():
    old = """
        resource "x_y" "a" { v = x_y.b.id }
        resource "x_y" "b" {}
        resource "x_y" "c" {
          v = x_y.d[0].id
          lifecycle { create_before_destroy = true }
        }
        resource "x_y" "d" { count = 1 }
    """
    newer = state(
        resource("x_y.a"), resource("x_y.b", ["x_y.a"]), resource("x_y.c", ["x_y.d"]), resource("x_y.d", keys=[0])
    )
    assert len(findings(tfknot.analyze(newer, config=configuration(old)), "stale-dependency")) == 2
    assert tfknot.analyze(newer, config=configuration(old), config_age_seconds=60).findings == ()


def test_target_commands_are_quoted_for_the_shell():
    module = 'module.m["it\'s $HOME"]'
    stored = state(resource("x_y.a", flagged=True), resource("x_y.b", ["x_y.a"], module=module, flagged=True))
    (finding,) = findings(tfknot.analyze(stored, remove=["module.m"], replace=["x_y.a"]), "cycle")
    assert list(map(shlex.split, finding.fixes[0].commands)) == [
        ["terraform", "apply", f"-target={module}.x_y.b"],
        ["terraform", "apply"],
    ]
    assert [fix.kind for fix in finding.fixes] == ["two-steps", "add-create-before-destroy"]


def test_a_flag_is_not_trusted_to_be_inherited_through_a_removed_block():
    network = "module.m.x_y.network"
    stored = state(
        resource("x_y.network", module="module.m", flagged=True),
        resource("x_y.balancer", [network], flagged=True),
        resource("x_y.record", ["x_y.balancer", network]),
    )
    (finding,) = findings(tfknot.analyze(stored), "cycle-risk")
    (fix,) = (fix for fix in finding.fixes if fix.kind == "add-create-before-destroy")
    assert network in fix.addresses


@pytest.mark.parametrize(("kind", "expected"), [("aws_eks_cluster", 1), ("aws_iam_role", 0)])
def test_a_state_shows_a_provider_on_a_cluster_but_not_on_any_dependency(kind, expected):
    users = [resource(f"{name}_thing.x", [f"{kind}.main"], using=provider(name)) for name in ("kubernetes", "helm")]
    report = tfknot.analyze(state(resource(f"{kind}.main", using=provider("aws")), *users))
    assert len(findings(report, "provider-on-resource")) == expected


def test_plan_json_claims_no_cycle_that_turns_on_a_flag_it_lacks():
    report = tfknot.analyze(case("cycles/cbd-added-while-dependency-removed") / "after.plan.json")
    assert (report.change.cycle, findings(report, "cycle")) == ("unknown", [])
    assert "cycle-unconfirmed" in codes(report)
    assert tfknot.analyze(case("cycles/reversed-dependency-both-replaced") / "after.plan.json").change.cycle == "yes"


NETWORK = 'resource "x_y" "network" {}\n'
BALANCER = 'resource "x_y" "balancer" {\n lifecycle { create_before_destroy = true }\n}\n'
IN_A_WAITING_MODULE = state(
    resource("x_y.network", flagged=True),
    resource("x_y.balancer", ["x_y.network"], module="module.m", flagged=True),
    resource("x_y.other", ["x_y.network"], module="module.m"),
)


@pytest.mark.parametrize("configured", [True, False])
@pytest.mark.parametrize(
    ("removed", "target"), [("module.m.x_y.balancer", "x_y.network"), ("module.m", "module.m.x_y.balancer")]
)
def test_targeting_a_removed_block_pulls_in_what_its_module_still_waits_for(removed, target, configured):
    call = 'module "m" {\n source = "./m"\n depends_on = [x_y.network]\n}'
    config = configuration(NETWORK + call, m=BALANCER + 'resource "x_y" "other" {}') if configured else None
    report = tfknot.analyze(IN_A_WAITING_MODULE, config=config, remove=[removed], replace=["x_y.network"])
    fix = findings(report, "cycle")[0].fixes[0]
    assert fix.addresses == (target,)
    assert ("the cloud may refuse" in fix.summary) == (target == "x_y.network")


def test_a_target_pulls_nothing_in_through_a_block_that_is_removed():
    main = NETWORK + 'resource "x_y" "between" { v = x_y.network.id }\nresource "x_y" "top" { v = x_y.between.id }'
    stored = state(
        resource("x_y.network"),
        resource("x_y.between", ["x_y.network"]),
        resource("x_y.top", ["x_y.between", "x_y.network"]),
    )
    workspace = open_inputs(stored, configuration(main)).evidence().workspace
    changes = simulate(
        workspace, [what_if_of("remove", "x_y.between"), what_if_of("replace", "x_y.network")], "replace"
    )
    first, _ = split(workspace, changes, [parse_address("x_y.top")])
    assert [item.block for item in first.planned] == ["x_y.top"]


@pytest.mark.parametrize(("calls", "expected"), [(2, 2), (30, 1)])
def test_a_module_that_is_called_many_times_is_one_cause(calls, expected):
    modules = [f"module.m{number}" for number in range(calls)]
    main = "\n".join(f'module "m{number}" {{ source = "./m" }}' for number in range(calls))
    body = NETWORK + BALANCER.replace("{\n", "{\n v = x_y.network.id\n", 1)
    networks = (resource("x_y.network", module=module, flagged=True) for module in modules)
    balancers = (resource("x_y.balancer", [f"{name}.x_y.network"], module=name, flagged=True) for name in modules)
    risks = findings(tfknot.analyze(state(*networks, *balancers), config=configuration(main, m=body)), "cycle-risk")
    assert len(risks) == expected
    assert {name for risk in risks for name in risk.addresses} == {
        f"{module}.x_y.{name}" for module in modules for name in ("network", "balancer")
    }


@pytest.mark.parametrize(("engine", "verdict"), [("terraform@1.5.7", "no"), ("terraform@1.6.0", "maybe")])
def test_up_to_1_5_a_path_ends_at_an_unchanged_block(engine, verdict):
    main = """
        resource "null_resource" "cluster" {}
        resource "null_resource" "between" { depends_on = [null_resource.cluster] }
        provider "tls" { proxy = null_resource.between.id }
    """
    stored = state(
        resource("null_resource.cluster"),
        resource("null_resource.between", ["null_resource.cluster"]),
        resource("null_resource.slot", ["null_resource.cluster"]),
        resource("tls_private_key.key", ["null_resource.cluster", "null_resource.slot"], using=provider("tls")),
    )
    report = tfknot.analyze(stored, config=configuration(main), engine=engine, replace=["null_resource.cluster"])
    assert report.change.cycle == verdict
    assert report.to_dict()["change"]["cycle"] == verdict


@pytest.mark.parametrize(
    ("asked", "assumed"),
    [
        ({"replace": ["x_y.a"]}, ["dependents-replaced"]),
        ({"replace": ["x_y.b"]}, []),
        ({"update": ["x_y.b"]}, []),
    ],
)
def test_what_a_what_if_assumes_has_a_code(asked, assumed):
    scenario = Scenario.parse(asked)
    result = open_inputs(state(resource("x_y.a"), resource("x_y.b", ["x_y.a"]))).planner(scenario).plan(scenario)
    assert [item.code for item in result.assumes] == assumed
