import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfknot
from tfknot.cost.change import ChangeWork, estimate
from tfknot.engine import Engine
from tools.benchmarks.plan_time.measuring import artifact_of, evidence_of, measurements
from tools.lab.shapes import chain, modules

ENGINES = [Engine.parse(text) for text in ("terraform@1.2.9", "terraform@1.10.3", "terraform@1.15.5", "opentofu")]


HELD_OUT = [row for row in measurements() if row["use"] == "held-out" and "replacing:" in row["workspace"]]


@pytest.mark.parametrize("row", HELD_OUT, ids=lambda row: "-".join(row.values()))
def test_a_replacement_that_was_not_fitted_is_estimated_within_a_factor_of_two_and_its_parts_add_up(row):
    for _, artifact in evidence_of(row["workspace"]):
        report = tfknot.analyze(artifact, engine=row["engine"])
        time = report.plan_time
        assert 1 / 2 < time.estimated_seconds / float(row["cpu_seconds"]) < 2
        assert report.change.estimated_seconds + time.unchanged_seconds == pytest.approx(time.estimated_seconds)


def test_a_replacement_has_one_time_as_the_worst_case_and_as_a_what_if():
    state = chain(True, 80, 2).state("1.10.3").encode()
    worst = tfknot.analyze(state).worst_case
    assert tfknot.analyze(state, replace=[worst.replace]).change.estimated_seconds == worst.estimated_seconds


def test_a_replacement_that_is_slow_only_with_the_rest_of_its_plan_is_reported():
    report = tfknot.analyze(chain(False, 6000, 1).state("1.10.3").encode())
    assert max(report.worst_case.estimated_seconds, report.plan_time.estimated_seconds) < 60
    [finding] = report.findings
    assert (finding.rule, "on top of" in finding.summary) == ("slow-plan", True)


@pytest.mark.parametrize(
    ("engine", "width", "depth", "one_provider", "with_alias"),
    [
        ("terraform@1.10.3", 50, 2, 0.9, 3.7),
        ("terraform@1.10.3", 100, 2, 2.5, 42.8),
        ("opentofu@1.11.5", 100, 2, 1.9, 27.8),
        ("terraform@1.15.5", 100, 2, 1.9, 1.9),
        ("terraform@1.15.5", 400, 2, 22.8, 27.5),
        ("terraform@1.15.5", 100, 4, 8.6, 17.6),
    ],
)
def test_the_estimate_fits_runs_that_were_measured_apart(engine, width, depth, one_provider, with_alias):
    for alias, seconds in ((False, one_provider), (True, with_alias)):
        report = tfknot.analyze(artifact_of(f"replacing:chain:{alias:d}x{width}x{depth}"), engine=engine)
        assert 1 / 3 < report.plan_time.estimated_seconds / seconds < 3


def test_a_workspace_that_was_seen_to_hang_takes_over_ten_hours_and_says_that_it_extrapolates():
    worst = tfknot.analyze(modules(True, 1135, 3405).state("1.10.3").encode()).worst_case
    assert worst.estimated_seconds > 10 * 3600
    assert worst.extrapolated


def test_an_engine_older_than_those_measured_is_extrapolated():
    load = chain(True, 50, 2).load()
    assert [estimate(engine, load).extrapolated for engine in ENGINES] == [True, False, False, False]


COUNTS = [name for name in ChangeWork.__struct_fields__ if name not in ("created", "from_state")]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.fixed_dictionaries(dict.fromkeys(COUNTS, st.integers(0, 10**9))), st.sampled_from(ENGINES))
def test_the_estimate_never_falls_when_a_count_rises(counts, engine):
    load = ChangeWork(**counts)
    for name, count in counts.items():
        more = msgspec.structs.replace(load, **{name: 2 * count + 1})
        assert estimate(engine, more).seconds >= estimate(engine, load).seconds
