from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfknot.report import BlockSize, Contributors, Pair
from tfknot.report.history import TREND_ID, Budgets, Growth, Point
from tools.benchmarks.growth_backtest import assess, backtest, ever_warned, warned_in_time

START = datetime(2025, 1, 1, tzinfo=UTC)
BUDGETS = Budgets(edges=1_000_000, cross_alias_edges=None, worst_case_seconds=None)


def day(number):
    return START + timedelta(days=number)


def daily(edges):
    return [Point(at=day(n), serial=n + 1, instances=100 + n, edges=value) for n, value in enumerate(edges)]


def squares(days):
    """Meets the budget on day 90."""
    return [(100 + 10 * n) ** 2 for n in range(days + 1)]


def judge(edges, *, days_later=0, **options):
    return assess(daily(edges), BUDGETS, now=day(len(edges) - 1 + days_later), **options)


def ids(growth):
    return [finding.id for finding in growth.findings]


def test_the_forecast_follows_the_square_where_a_line_would_be_late():
    growth = judge(squares(40))
    assert abs(growth.forecasts[0].passes_at - day(90)) < timedelta(hours=1)
    assert growth.forecasts[0].curve[0] == (day(40), pytest.approx(500**2))
    assert "passes its budget of 1,000,000 around 2025-0" in growth.findings[0].summary
    assert "in 50 days" in growth.findings[0].summary


def test_edges_that_grow_in_a_line_are_forecast_as_a_line():
    growth = judge([10_000 * n for n in range(1, 31)])
    assert abs(growth.forecasts[0].passes_at - day(99)) < timedelta(hours=1)


def test_time_is_forecast_as_the_fourth_power():
    history = [Point(at=day(n), instances=n, worst_case_seconds=600 * ((10 + n) / 100) ** 4) for n in range(41)]
    forecast = assess(history, now=day(40)).forecasts[2]
    assert forecast.current < 40
    assert abs(forecast.passes_at - day(90)) < timedelta(hours=1)


def test_a_distant_date_is_forecast_without_a_finding():
    growth = judge(squares(20))
    assert growth.forecasts[0].passes_at
    assert not growth.findings


def test_one_stray_snapshot_hardly_moves_the_date():
    edges = squares(40)
    edges[25] = 900_000
    assert abs(judge(edges).forecasts[0].passes_at - day(90)) < timedelta(days=2)


def test_one_step_is_no_trend():
    assert not any(judge([600_000] * 30 + [900_000] * after).findings for after in range(1, 60))


def test_a_workspace_that_was_always_over_its_budget_is_not_growing():
    growth = judge([2_000_000] * 30)
    assert growth.forecasts[0].over
    assert not growth.findings


def test_a_finding_takes_less_to_keep_than_to_raise():
    assert ids(judge(squares(25))) == []
    assert ids(judge(squares(25), open_ids={TREND_ID})) == [TREND_ID]


def test_a_finding_stays_once_the_budget_is_passed():
    growth = judge(squares(95), days_later=300, open_ids={TREND_ID})
    assert "has grown past its budget" in growth.findings[0].summary
    assert growth.forecasts[0].passes_at == day(91)


def test_a_finding_ends_when_growth_stops_or_is_repaired():
    assert ids(judge(squares(50), days_later=7, open_ids={TREND_ID})) == [TREND_ID]
    assert ids(judge(squares(50), days_later=70, open_ids={TREND_ID})) == []
    assert ids(judge([*squares(50), 1000], open_ids={TREND_ID})) == []


def test_a_trend_names_the_blocks_and_providers_to_blame():
    counts = {"edges": 9, "cross_provider_edges": 9, "cross_alias_edges": 9}
    contributors = Contributors(
        blocks=(Pair(dependent="a.link", dependency="a.role", **counts),),
        providers=(Pair(dependent="aws", dependency="aws.tokyo", **counts),),
    )
    (finding,) = judge(squares(40), contributors=contributors).findings
    assert finding.addresses == ("a.role", "a.link")
    assert "from provider aws to provider aws.tokyo" in finding.why


def test_a_jump_names_its_serial_and_its_blocks():
    def sizes(point):
        roles = 400 if point.serial > 3 else 10
        return {"a.role": BlockSize(roles, 0, 0), "a.link": BlockSize(500, 500 * roles, 0), "a.b": BlockSize(5, 5, 0)}

    (finding,) = judge([5000] * 3 + [200_000] * 2, sizes=sizes).findings
    assert "(state serial 4) took the number of dependencies from 5,000 to 200,000" in finding.summary
    assert finding.addresses == ("a.link", "a.role")


def test_a_jump_stands_for_a_week_under_one_id():
    edges = [5000, 200_000]
    assert ids(judge(edges)) == ids(judge([*edges, 210_000], days_later=5)) != []
    assert ids(judge(edges, days_later=8)) == []


@pytest.mark.parametrize("edges", [[10, 5000], [5000, 200_000, 6000], [200_000, 5000, 200_000]])
def test_a_small_undone_or_rebuilding_rise_is_no_jump(edges):
    assert not judge(edges).findings


def test_the_first_apply_is_no_jump():
    assert not assess([Point(at=day(0)), Point(at=day(1), instances=900, edges=500_000)], now=day(1)).findings


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 400), st.integers(0, 10**12)), max_size=12), st.booleans(), st.booleans())
def test_any_history_gives_a_result_that_can_be_stored(samples, rising, standing):
    if rising:
        samples = list(zip(*map(sorted, zip(*samples, strict=True)), strict=True))
    history = [Point(at=day(at), instances=1, edges=size, worst_case_seconds=size / 7) for at, size in samples]
    growth = assess(history, now=day(200), open_ids={TREND_ID} if standing else ())
    assert msgspec.json.decode(msgspec.json.encode(growth), type=Growth) == growth


def test_backtest_warns_steady_growers_two_weeks_ahead():
    outcomes = backtest("steady", 30, seed=7)
    assert warned_in_time(outcomes) >= 0.9
    assert not any(outcome.flapped for outcome in outcomes)


def test_backtest_leaves_flat_and_shrinking_workspaces_alone():
    assert ever_warned(backtest("flat", 100, seed=7)) <= 0.02
    assert ever_warned(backtest("shrinking", 20, seed=7)) == 0


def test_a_workspace_that_was_over_when_first_seen_is_not_said_to_have_passed_its_budget():
    history = squares(95)
    assert [judge(part).forecasts[0].was_always_over for part in (history, history[-2:])] == [False, True]
