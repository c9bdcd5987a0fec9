import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

import tfknot
from tests.support.builders import configuration, provider, resource, state
from tests.support.cases import findings
from tfknot.cost.ancestry import Ancestry
from tfknot.cost.plan_time import PlanCost
from tfknot.planning.inputs import open_inputs
from tfknot.render import as_markdown, as_text
from tfknot.report.history import TREND_ID, Budgets, Point
from tools.benchmarks.growth_backtest import assess
from tools.benchmarks.plan_time.measuring import artifact_of

SLOW = Path(__file__).parents[1] / "cases/slow"
EAGER = tfknot.Thresholds(warning_seconds=1)


def timed(spelling, engine="terraform@1.5.7"):
    return tfknot.analyze(artifact_of(spelling), engine=engine, thresholds=EAGER).plan_time


def fix_of(time, kind):
    return next(fix for cause in time.causes for fix in cause.fixes if fix.kind == kind)


@pytest.mark.parametrize(
    ("name", "kind", "address", "line", "fix"),
    [
        ("each-instance-reads-big-block", "block-read", "terraform_data.seat", 7, "each-value"),
        ("many-calls-many-variables", "module-calls", "module.t0", 1, "merge-calls"),
        ("module-depends-on-chain", "module-depends-on", "module.l11", 57, "narrow-depends-on"),
        ("distinct-over-objects", "distinct", "local.hosts", 3, "avoid-distinct"),
        ("many-module-outputs", "module-calls", "module.label", 5, "local-map"),
    ],
)
def test_a_recorded_slow_plan_is_estimated_within_a_factor_of_two(name, kind, address, line, fix):
    measured = json.loads((SLOW / name / "case.json").read_text())["plan_cpu_seconds"]
    report = tfknot.analyze(SLOW / name / "after.tfplan", thresholds=tfknot.Thresholds(warning_seconds=10))
    time = report.plan_time
    assert 0.5 < time.estimated_seconds / measured < 2
    assert not time.partial
    assert [cause.seconds for cause in time.causes] == sorted((cause.seconds for cause in time.causes), reverse=True)
    assert (kind, address, "main.tf", line) in [(c.kind, c.address, c.file, c.line) for c in time.causes[:2]]
    (finding,) = (item for item in findings(report, "slow-plan") if item.summary.startswith("Every plan"))
    assert fix in [item.kind for item in finding.fixes if item.simulated]


@pytest.mark.parametrize("name", ["distinct-over-objects", "many-module-outputs"])
def test_what_only_values_show_is_seen_in_a_prediction_and_in_a_kept_configuration(name):
    folder = SLOW / name
    saved = tfknot.analyze(folder / "after.tfplan")
    for config in (folder / "after", tfknot.Artifact.from_bytes(tfknot.read(folder / "after").to_bytes())):
        time = tfknot.analyze(folder / "terraform.tfstate", config=config, engine=saved.engine).plan_time
        assert time.estimated_seconds == pytest.approx(saved.plan_time.estimated_seconds, rel=0.05)


def test_distinct_costs_by_the_items_that_it_keeps_and_by_how_often_it_runs():
    def seconds(item, use):
        text = f"locals {{\nall = [for n in range(1000) : {item}]\n}}\n{use}"
        causes = tfknot.analyze(text.encode()).plan_time.causes
        return sum(cause.seconds for cause in causes if cause.kind == "distinct")

    once = 'output "a" { value = distinct(local.all) }'
    each = 'resource "terraform_data" "a" {\ncount = 10\ninput = distinct(local.all)\n}'
    assert seconds('"v${n}"', each) == pytest.approx(10 * seconds('"v${n}"', once), rel=0.01)
    assert seconds("{ a = n, b = n }", once) > seconds('"v${n}"', once) > 0.5 > 10 * seconds("n % 3", once)


def test_each_fix_of_a_read_saves_what_the_fixed_configuration_does():
    indexed, by_value, by_local = (timed(f"{shape}:400") for shape in ("by_key", "by_value", "by_local"))
    assert indexed.estimated_seconds > 1.5 * by_value.estimated_seconds > 3 * by_local.estimated_seconds
    assert f"takes about {by_value.estimated_seconds:.0f} seconds" in fix_of(indexed, "each-value").effect
    assert f"takes about {by_local.estimated_seconds:.0f} seconds" in fix_of(indexed, "read-once").effect
    assert "each-value" not in [fix.kind for cause in by_value.causes for fix in cause.fixes]


@pytest.mark.parametrize(
    ("spelling", "kind"),
    [
        ("splat:500x500", "block-read"),
        ("literal:300x500", "block-read"),
        ("feeds_call:150x300x4", "block-read"),
        ("reads_call:400x200x8", "module-read"),
        ("from_local_set:400", "for-each"),
        ("counted:3000", "instances"),
        ("line:2x60x1:replace", "change"),
    ],
)
def test_the_heaviest_cause_is_named(spelling, kind):
    assert timed(spelling).causes[0].kind == kind


def test_a_set_costs_more_than_a_map_and_a_map_is_offered():
    from_set = timed("from_local_set:400")
    assert from_set.estimated_seconds > 3 * timed("from_map:400").estimated_seconds
    assert fix_of(from_set, "for-each-map").addresses == ("terraform_data.p0_b",)


def test_an_upgrade_is_offered_only_where_the_newer_engine_is_faster():
    assert "1.15.5" in fix_of(timed("index:500x500"), "upgrade").summary
    with pytest.raises(StopIteration):
        fix_of(timed("index:500x500", "terraform@1.15.5"), "upgrade")


def test_calls_that_wait_for_each_other_are_not_merged():
    assert fix_of(timed("calls:40x100x1x1"), "merge-calls")
    with pytest.raises(StopIteration):
        fix_of(timed("pipeline:40x50x1"), "merge-calls")


def test_created_instances_count():
    time = timed("index:400x400:create")
    assert time.causes[0].kind in ("block-read", "change")
    assert time.estimated_seconds > time.unchanged_seconds > 2


def test_a_state_alone_gives_what_it_shows_and_says_so():
    whole = artifact_of("layers:5x30")
    report = tfknot.analyze(tfknot.Artifact("state", whole.engine, whole.state))
    assert report.plan_time.partial
    assert report.plan_time.estimated_seconds == pytest.approx(timed("layers:5x30").estimated_seconds, rel=0.25)
    assert "From the state alone" in " ".join(as_text(report).split())
    assert "Replacing it adds" in as_markdown(report, verbose=True)


def test_a_configuration_alone_uses_literal_counts_and_names_the_others():
    text = 'variable "n" {}\nresource "terraform_data" "a" { count = %s }\n'
    text += 'resource "terraform_data" "b" {\ncount = 900\ninput = terraform_data.a[count.index].id\n}'
    literal, unknown = (tfknot.analyze(configuration(text % count)).plan_time for count in ("900", "var.n"))
    assert (literal.partial, unknown.partial) == (False, True)
    assert literal.estimated_seconds > 5 * unknown.estimated_seconds
    assert "terraform_data.a" in unknown.notes[0]


def test_a_part_pays_nothing_for_what_it_reads_from_the_other():
    workspace = open_inputs(artifact_of("index:400x400 layers:4x10"), None).evidence().workspace
    readers = PlanCost(workspace, part=["terraform_data.p0_reader"]).report()
    assert readers.estimated_seconds == pytest.approx(timed("counted:400").estimated_seconds, rel=0.2)
    everything = ["terraform_data.p0_reader", "terraform_data.p0_big0", *(f"module.p1_m{n}" for n in range(4))]
    assert PlanCost(workspace, part=everything).report() == PlanCost(workspace).report()


def test_each_configuration_of_the_aws_provider_adds_to_the_start():
    def seconds(*aliases):
        blocks = (resource(f"aws_vpc.v{alias}", using=provider("aws", alias)) for alias in aliases)
        report = tfknot.analyze(state(*blocks), thresholds=EAGER)
        assert not report.findings
        return report.plan_time.estimated_seconds

    assert 3 < seconds("") < seconds("", "west") - 1


def test_a_sample_of_a_large_graph_counts_what_lies_below_each_node():
    edges = {node: [node - 1, node // 2] if node else [] for node in range(5000)}
    ancestry = Ancestry(edges, {node: len(targets) for node, targets in edges.items()}, edges)
    assert ancestry.blocks_below(3000) == pytest.approx(3000, rel=0.01)
    assert ancestry.edges_below(edges) == pytest.approx(5000 * 5000, rel=0.01)


def history(seconds, evidence=lambda _: "configuration"):
    start = datetime(2025, 1, 1, tzinfo=UTC)
    return [
        Point(at=start + timedelta(days=n), serial=n, instances=9, plan_seconds=value, evidence=evidence(n))
        for n, value in enumerate(seconds)
    ]


def test_growth_forecasts_the_time_of_every_plan_and_names_its_cause():
    points = history([(5 + n / 4) ** 2 for n in range(30)])
    (finding,) = assess(points, Budgets(), now=points[-1].at, plan_time=timed("by_key:400")).findings
    assert "the plan time" in finding.summary and "2025-02-19" in finding.summary
    assert finding.fixes[0].kind == "each-value"


def test_the_arrival_of_a_configuration_or_of_the_first_estimate_is_no_jump():
    for points, jumps in (
        (history([5, 5, 200]), 1),
        (history([5, 5, 200], lambda n: "state" if n < 2 else "configuration"), 0),
        (history([None, None, 200]), 0),
    ):
        assert len(assess(points, now=points[-1].at).findings) == jumps


def replacement_history(*readings):
    start = datetime(2025, 1, 1, tzinfo=UTC)
    return [
        Point(at=start + timedelta(days=n), serial=n, instances=9, worst_case_seconds=seconds, evidence=evidence)
        for n, (seconds, evidence) in enumerate(readings)
    ]


@pytest.mark.parametrize(
    ("readings", "jumps"),
    [
        ([(12, "configuration"), (1000, "configuration")], 1),
        ([(12, "configuration"), (1000, "state")], 0),
        ([(12, "configuration"), (1000, "partial-configuration")], 0),
        # The configuration shows that the jump was only assumed.
        ([(12, "state"), (1000, "state"), (12, "configuration")], 0),
    ],
)
def test_a_change_of_evidence_is_no_jump_of_the_costliest_replacement(readings, jumps):
    points = replacement_history(*readings)
    growth = assess(points, now=points[-1].at)
    assert ["a later edit of the configuration" in finding.summary for finding in growth.findings] == [True] * jumps
    assert [each.current for each in growth.forecasts if each.measure == "worst_case_seconds"] == [readings[-1][0]]


def test_a_new_cost_model_is_no_jump_and_does_not_end_a_trend():
    def refitted(seconds, factor):
        *old, last = history(seconds)
        return [*old, replace(last, plan_seconds=factor * last.plan_seconds, cost_model=1)]

    steady = refitted([50] * 10, 4)
    assert not assess(steady, now=steady[-1].at).findings
    for factor in (0.9, 2.1):
        rising = refitted([(5 + n / 4) ** 2 for n in range(28)], factor)
        assert [finding.id for finding in assess(rising, now=rising[-1].at).findings] == [TREND_ID]
