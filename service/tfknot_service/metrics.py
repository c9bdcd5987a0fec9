"""Prometheus metrics, read from the database at each scrape. docs/metrics.md lists them."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import accumulate
from typing import NamedTuple, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from tfknot.planning.scoring import Agreement
from tfknot.report import OUTCOMES, SEVERITIES
from tfknot.report.history import MEASURES
from tfknot.report.links import LinkStatus
from tfknot.rules.registry import RULES_BY_ID
from tfknot_service.safe_text import without_steering
from tfknot_workers import db, health
from tfknot_workers.context import Context
from tfknot_workers.db import repository_views, tallies
from tfknot_workers.db.database import UNAVAILABLE
from tfknot_workers.db.probing import DatabaseHealth
from tfknot_workers.db.workspaces import Gauges
from tfknot_workers.settings import Settings

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_VERSION = version("tfknot")
_LATEST_UPGRADES, _UPGRADE_SECONDS = 20, 7 * 86400
_WELL = DatabaseHealth()
_COLUMN_GAUGES = {
    "instances": ("instances", "Current instances of managed resources."),
    "edges": ("edges", "Dependencies: pairs of instances in which one depends on the other."),
    "cross_provider_edges": (
        "cross_provider_edges",
        "Dependencies between instances of different provider configurations.",
    ),
    "cross_alias_edges": ("cross_alias_edges", "Dependencies between instances of two aliases of one provider."),
    "worst_case_seconds": ("worst_case_seconds", "Estimated CPU time to plan the slowest replacement of one resource."),
    "plan_seconds": ("plan_seconds", "Estimated CPU time of a whole plan with no change."),
    "refreshed_objects": ("refreshed_objects", "Resource instances and data sources that a whole plan refreshes."),
    "refresh_seconds": ("refresh_seconds", "Estimated wall time for which a whole plan waits for the cloud."),
    "last_change_timestamp_seconds": ("changed_at", "When the latest readable state was written."),
}
_BUDGET_GAUGES = {
    "edges": "edges_budget",
    "cross_alias_edges": "cross_alias_edges_budget",
    "worst_case_seconds": "worst_case_budget_seconds",
    "plan_seconds": "plan_budget_seconds",
}


class _Families(Collector):
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


class _WorkspaceGauge(NamedTuple):
    name: str
    text: str
    samples: Sequence[tuple[tuple[str, ...], float | None]]
    """The labels' values and a number, or None where there is no series."""
    extra_labels: tuple[str, ...] = ()


_last_rendered: dict[str, tuple[_WorkspaceGauge, bytes]] = {}


def render(context: Context, database: DatabaseHealth = _WELL) -> bytes:
    workspaces: list[_WorkspaceGauge] = []
    families: list[Metric] = []
    try:
        if database.readable:
            with context.database.read() as connection:
                workspaces = list(_workspaces(connection, context.settings))
                families = [
                    *_sources(context, connection, database),
                    *_repositories(context),
                    *_score(connection),
                    _upgrades(connection, context.now()),
                    *_jobs(connection),
                    *_alerts(connection),
                ]
    except UNAVAILABLE:
        workspaces, families = [], []
    families += [
        _gauge(
            "database_up", "Whether the database answers and takes writes.", bool(families) and not database.problem
        ),
        _labelled("build_info", "The running version.", "version", {_VERSION: 1}),
    ]
    return generate_latest(_Families(families)) + b"".join(map(_rendered, workspaces))


def _rendered(gauge: _WorkspaceGauge) -> bytes:
    """A large fleet's series are slow to render, and most gauges are the same as at the last scrape."""
    last = _last_rendered.get(gauge.name)
    if last and last[0] == gauge:
        return last[1]
    label_names = ["source", "workspace", *gauge.extra_labels]
    family = GaugeMetricFamily(f"tfknot_workspace_{gauge.name}", gauge.text, labels=label_names)
    for labels, number in gauge.samples:
        if number is not None:
            family.add_metric([without_steering(label) for label in labels], number)
    text = generate_latest(_Families([family]))
    _last_rendered[gauge.name] = gauge, text
    return text


def _workspaces(connection: db.Connection, settings: Settings) -> Iterator[_WorkspaceGauge]:
    rows = db.workspaces.gauges(connection, [source.name for source in settings.sources])
    for name, (column, text) in _COLUMN_GAUGES.items():
        yield _WorkspaceGauge(name, text, [((row.source, row.key), getattr(row, column)) for row in rows])
    unreadable = [((row.source, row.key), 1) for row in rows if row.error]
    yield _WorkspaceGauge("unreadable", "1 while the state cannot be read.", unreadable)
    yield from _budgets(settings, rows)
    yield from _findings(connection, rows)
    producers, consumers = db.links.count_neighbours(connection)
    for name, text, counts in (
        ("producers", "Watched workspaces that it reads.", producers),
        ("consumers", "Workspaces that read it.", consumers),
    ):
        yield _WorkspaceGauge(name, text, [((row.source, row.key), counts[row.id]) for row in rows if row.id in counts])


def _budgets(settings: Settings, rows: Sequence[Gauges]) -> Iterator[_WorkspaceGauge]:
    passes = [((row.source, row.key, each), getattr(row, f"{each}_pass_at")) for each in MEASURES for row in rows]
    yield _WorkspaceGauge(
        "budget_forecast_timestamp_seconds", "When the present growth passes a budget.", passes, ("measure",)
    )
    readable = [(row.source, row.key) for row in rows if row.instances is not None]
    budgets = {place: settings.policy(*place).budgets if settings.overrides else settings.budgets for place in readable}
    for measure, name in _BUDGET_GAUGES.items():
        limits = [(place, getattr(budget, measure)) for place, budget in budgets.items()]
        yield _WorkspaceGauge(name, f"The limit for tfknot_workspace_{measure}.", limits)


def _findings(connection: db.Connection, rows: Sequence[Gauges]) -> Iterator[_WorkspaceGauge]:
    own, proposed = _finding_counts(connection)
    series = [((row.source, row.key, severity), row, severity) for severity in SEVERITIES for row in rows]
    counts = [(labels, own.get((row.id, level), None if row.instances is None else 0)) for labels, row, level in series]
    yield _WorkspaceGauge("findings", "Open findings that are not silenced.", counts, ("severity",))
    counts = [(labels, proposed.get((row.id, level))) for labels, row, level in series]
    yield _WorkspaceGauge(
        "plan_findings", "Open, unsilenced findings of its plans that are not applied yet.", counts, ("severity",)
    )


def _finding_counts(connection: db.Connection) -> tuple[Counter[tuple[str, str]], Counter[tuple[str, str]]]:
    own, proposed = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for each in db.findings.counts(connection):
        (proposed if each.scope else own)[each.workspace_id, each.severity] += each.count
    return own, proposed


def _sources(context: Context, connection: db.Connection, database: DatabaseHealth) -> Iterator[Metric]:
    names = [source.name for source in context.settings.sources]
    sources, totals = health.sources(context), tallies.read(connection)
    gauges: dict[tuple[str, str], list[float]] = {
        ("up", "Whether the source was listed in full lately, and can be read."): [
            source.status == "ok" and not database.problem for source in sources
        ],
        ("last_success_timestamp_seconds", "When the source was last listed in full."): [
            source.succeeded_at.timestamp() if source.succeeded_at else 0 for source in sources
        ],
        ("poll_duration_seconds", "How long the last listing took."): [source.poll_seconds or 0 for source in sources],
        ("workspaces", "Workspaces, readable or not."): [source.workspaces for source in sources],
        ("unreadable_objects", "States and plans that cannot be read."): [
            source.unreadable_objects for source in sources
        ],
    }
    for (name, text), values in gauges.items():
        yield _labelled(f"source_{name}", text, "source", dict(zip(names, values, strict=True)))
    for tally, text in (
        ("polls", "Times that the source was listed."),
        ("poll_errors", "Listings that failed or were partial."),
    ):
        counts = {name: totals.get((tally, name), 0) for name in names}
        yield _labelled(f"source_{tally}", text, "source", counts, CounterMetricFamily)
    yield _gauge("poll_interval_seconds", "The time between two listings of a source.", context.settings.poll_interval)
    by_status = {str(status): count for status, count in db.plans.count_by_status(connection).items()}
    yield _labelled("plans", "Plans by status.", "status", by_status)
    by_outcome = {str(outcome): count for outcome, count in db.plans.count_proposed_by_outcome(connection).items()}
    yield _labelled(
        "proposed_plans", "Plans that have not been applied yet, by what they would do.", "outcome", by_outcome
    )
    by_rule = dict.fromkeys(RULES_BY_ID, 0) | db.findings.count_by_rule(connection)
    yield _labelled("open_findings", "Open findings that are not silenced, by rule.", "rule", by_rule)
    links = dict.fromkeys(get_args(LinkStatus), 0) | db.links.count_by_status(connection)
    yield _labelled("links", "Places where one workspace reads another's outputs, by status.", "status", links)


def _repositories(context: Context) -> Iterator[Metric]:
    statuses = repository_views.statuses(context.database, [each.name for each in context.settings.repositories])
    up = {each.name: float(bool(each.commit and not each.error)) for each in statuses}
    yield _labelled("repository_up", "Whether the repository could be read last time.", "repository", up)
    assigned = {each.name: float(each.workspaces) for each in statuses}
    yield _labelled("repository_workspaces", "Workspaces that get their configuration from it.", "repository", assigned)


def _score(connection: db.Connection) -> Iterator[Metric]:
    totals = tallies.read(connection)
    for name, text in (
        ("scored_plans", "Predictions that were compared with their real plan."),
        ("scored_actions", "Resource actions that were compared with a real plan."),
    ):
        counts = {agreement: totals.get((name, agreement), 0) for agreement in get_args(Agreement)}
        yield _labelled(name, text, "agreement", counts, CounterMetricFamily)
    misses = CounterMetricFamily(
        "tfknot_prediction_misses", "Predicted actions that differed from the real plan.", labels=["agreement", "type"]
    )
    for (name, resource_type), count in sorted(totals.items()):
        if name.startswith("misses_"):
            misses.add_metric([name.removeprefix("misses_"), without_steering(resource_type)], count)
    yield misses


def _upgrades(connection: db.Connection, now: float) -> Metric:
    text = "Workspaces by what an upgrade would do to them, for the last week's upgrades."
    family = GaugeMetricFamily("tfknot_upgrade_workspaces", text, labels=["upgrade", "trigger", "outcome"])
    recent = [
        row for row in db.upgrades.latest(connection, _LATEST_UPGRADES) if row.created_at > now - _UPGRADE_SECONDS
    ]
    counts = db.upgrades.count_outcomes(connection, [row.id for row in recent])
    # Of an upgrade that was tried twice, the later run counts.
    runs = {(f"{row.source} {row.target}", "release" if row.is_release else "request"): row for row in reversed(recent)}
    for (upgrade, trigger), row in runs.items():
        for outcome in OUTCOMES:
            family.add_metric([without_steering(upgrade), trigger, outcome], counts[row.id][outcome])
    return family


def _jobs(connection: db.Connection) -> Iterator[Metric]:
    now, totals = time.time(), tallies.read(connection)
    pending, set_aside, oldest = db.jobs.backlog(connection)
    yield _gauge("jobs_owed", "Jobs that wait or run.", pending)
    yield _gauge("jobs_set_aside", "Jobs that kept crashing or running out of time or memory.", set_aside)
    yield _gauge("jobs_oldest_due_timestamp_seconds", "Since when the oldest job has waited.", min(oldest or now, now))
    outcomes = {outcome: totals.get(("jobs", outcome), 0) for outcome in ("done", "retried", "crashed")}
    yield _labelled("jobs", "Finished attempts at a job.", "outcome", outcomes, CounterMetricFamily)
    counts = accumulate(totals.get(("job_seconds", str(bound)), 0) for bound in tallies.DURATION_BUCKETS)
    bounds = map(floatToGoString, tallies.DURATION_BUCKETS)
    yield HistogramMetricFamily(
        "tfknot_job_duration_seconds",
        "Time taken by attempts at a job that did not crash.",
        buckets=list(zip(bounds, counts, strict=True)),
        sum_value=totals.get(("job_seconds", "sum"), 0),
    )


def _alerts(connection: db.Connection) -> Iterator[Metric]:
    totals = tallies.read(connection)
    waiting, oldest = db.outbox.backlog(connection)
    ungrouped = {(each.workspace_id, each.scope) for each in db.notices.alerts(connection, time.time())}
    yield _gauge("alerts_undelivered", "Alerts that have not been sent yet.", waiting + len(ungrouped))
    yield _gauge(
        "alerts_oldest_undelivered_timestamp_seconds", "When the oldest unsent alert was made.", oldest or time.time()
    )
    yield CounterMetricFamily(
        "tfknot_alerts_delivered", "Alerts that a receiver accepted.", totals.get(("alerts", "delivered"), 0)
    )
    yield CounterMetricFamily(
        "tfknot_alerts_delivery_errors", "Failed attempts to send an alert.", totals.get(("alerts", "errors"), 0)
    )


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"tfknot_{name}", text, value)


def _labelled(
    name: str,
    text: str,
    label: str,
    values: Mapping[str, float],
    kind: type[GaugeMetricFamily | CounterMetricFamily] = GaugeMetricFamily,
) -> Metric:
    family = kind(f"tfknot_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([without_steering(key)], value)
    return family
