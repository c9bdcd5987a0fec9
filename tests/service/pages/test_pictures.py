from datetime import UTC, datetime, timedelta
from html import unescape
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfknot.report import Pair
from tfknot.report.history import MEASURES, Forecast
from tfknot_service.pages import wording
from tfknot_service.pages.pictures import flows, growth
from tfknot_service.pages.pictures.growth import Chart

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
DAY = timedelta(days=1)


def coordinates(points):
    return [tuple(map(float, point.split(","))) for point in points.split()]


def rising(measure, budget, current, factor):
    curve = tuple((NOW + 5 * n * DAY, current * factor**n) for n in range(13))
    return Forecast(measure=measure, budget=budget, current=current, over=current > budget, curve=curve)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    readings=st.lists(st.tuples(st.floats(-1, 2000), st.floats(0, 1e12)), min_size=1, max_size=20),
    budget=st.floats(0.001, 1e9),
    factor=st.sampled_from([None, 1, 1.1, 30]),
    measure=st.sampled_from(MEASURES),
)
def test_any_history_stays_inside_the_chart(readings, budget, factor, measure):
    history = sorted((NOW - days * DAY, value) for days, value in readings)
    forecast = rising(measure, budget, history[-1][1], factor) if factor else None
    chart = growth.draw(history, forecast, measure, NOW)
    marks = [mark for mark in (chart.latest, chart.budget, *chart.levels, *chart.dates) if mark]
    for x, y in [*coordinates(f"{chart.history} {chart.forecast}"), *((mark.x, mark.y) for mark in marks)]:
        assert Chart.left <= x <= Chart.right
        assert Chart.top <= y <= Chart.bottom
    assert 2 <= len({level.label for level in chart.levels}) == len(chart.levels) <= 8
    assert 1 <= len(chart.dates) <= 10


def test_the_budget_is_marked_where_the_forecast_meets_it():
    curve = ((NOW, 100.0), (NOW + 20 * DAY, 300.0))
    forecast = Forecast(measure="edges", budget=200, current=100, over=False, passes_at=NOW + 10 * DAY, curve=curve)
    chart = growth.draw([(NOW - 20 * DAY, 50), (NOW, 100)], forecast, "edges", NOW)
    (x0, y0), (x1, y1) = coordinates(chart.forecast)
    assert (chart.crossing.x, chart.crossing.y) == pytest.approx(((x0 + x1) / 2, (y0 + y1) / 2), abs=0.1)
    assert (chart.crossing.label, chart.budget.label) == ("11 Mar", "200")


def test_a_distant_budget_does_not_flatten_the_line():
    chart = growth.draw([(NOW, 100)], Forecast(measure="edges", budget=1e6, current=100, over=False), "edges", NOW)
    assert (chart.budget, chart.latest.y) == (None, Chart.top)


def test_a_long_history_is_drawn_with_no_more_steps_than_pixels():
    history = [(NOW - timedelta(minutes=n), 50_000 - n) for n in reversed(range(50_000))]
    assert len(coordinates(growth.draw(history, None, "edges", NOW).history)) <= 2 * Chart.width


def test_a_sparkline_starts_at_zero_so_a_small_change_looks_small():
    assert growth.sparkline([99, 100], 104, 104) == "2,3 102,2"
    assert growth.sparkline([0], 104, 104) == "2,102 102,102"


def test_only_the_heaviest_pairs_are_drawn_and_their_bands_do_not_overlap():
    pairs = [
        Pair(dependent=f"a.b{n % 2}", dependency="module.x." * 30 + f"c.d{n}", edges=10**6 // 9**n) for n in range(7)
    ]
    flow = flows.draw(pairs)
    assert [band.pair for band in flow.bands] == pairs[:6]
    for upper, lower in pairwise(sorted(flow.bands, key=lambda band: band.start)):
        assert upper.start + upper.thickness / 2 < lower.start - lower.thickness / 2
    assert flow.right - flow.left >= 200
    assert flow.dependencies[0].label.endswith("c.d0")


@pytest.mark.parametrize(
    ("value", "measure", "text"),
    [
        (0, "edges", "0"),
        (12_345, "edges", "12.3k"),
        (999_999, "edges", "1M"),
        (7_729_350, "edges", "7.73M"),
        (0.01, "worst_case_seconds", "< 0.1 s"),
        (600, "worst_case_seconds", "10 min"),
        (37_000, "worst_case_seconds", "10 h"),
        (None, "worst_case_seconds", ""),
    ],
)
def test_amounts_are_rounded_as_a_person_would(value, measure, text):
    assert wording.amount(value, measure) == text


@pytest.mark.parametrize(("days", "text"), [(0, "just now"), (-0.25, "6 hours ago"), (45, "in 45 days")])
def test_times_are_told_from_now(days, text):
    assert wording.when(NOW + days * DAY, NOW).striptags() == text


def test_addresses_in_a_sentence_are_set_as_code_and_stay_text():
    sentence = 'Replace module.a["<b>"].aws_iam_role.x, e.g. in main.tf. <i>'
    marked = str(wording.prose(sentence)).replace("<wbr>", "")
    assert marked == "Replace <code>module.a[&#34;&lt;b&gt;&#34;].aws_iam_role.x</code>, e.g. in main.tf. &lt;i&gt;"
    assert unescape(marked.replace("<code>", "").replace("</code>", "")) == sentence


@pytest.mark.parametrize("text", ["See main.tf:3.", "See envs/prod/main.tf:3."])
def test_a_file_gets_its_root_module_s_folder_once(text):
    assert wording.from_repository_top(text, "envs/prod") == "See envs/prod/main.tf:3."
