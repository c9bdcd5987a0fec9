"""One event in a fleet gives at most five messages, and a lone finding does not wait behind them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.workers.samples import KEY, healthy, identity, looping_plan, network, state
from tfknot_service.demo.files import DemoResource
from tfknot_workers.alerts import grouping
from tfknot_workers.db.notices import Notice
from tfknot_workers.polling import sources as polling

POLL = 60


def risky(serial):
    group = DemoResource("aws_security_group.edge", ["aws_vpc.main"], create_before_destroy=True)
    return state([DemoResource("aws_vpc.main"), group], serial)


def clear(serial):
    return state([DemoResource("aws_vpc.main")], serial)


@pytest.fixture
def fleet(watch):
    harness = watch()
    for number in range(30):
        harness.put(f"app-{number}", clear(1))
    harness.write(KEY, network(lineage="own"))
    harness.told()
    return harness


def test_states_that_are_new_or_restored_share_a_message(watch):
    harness = watch(slow_plan_warning_seconds=1e-9)
    harness.run()
    for expected in ("Warning: 90 new findings in 90", "Resolved: 90 findings in 90", "Warning: 90 new findings in 90"):
        for number in range(90):
            path = harness.folder / f"app-{number}"
            path.unlink() if path.exists() else harness.put(path.name, identity(2))
        harness.wait(3600)
        [message] = harness.told()
        assert message.startswith(expected)


def test_a_rollout_over_many_polls_gives_at_most_five_messages_that_leave_nothing_out(fleet):
    for number in range(30):
        fleet.put(f"app-{number}", risky(2))
        fleet.wait(2 * POLL)
    fleet.wait(5 * POLL)
    events = fleet.inboxes["default"]
    assert len(events) <= 5 and sum(event.findings.workspaces for event in events) == 30
    assert {item.workspace for event in events for item in event.findings.items} == set(fleet.keys()) - {KEY}


@pytest.mark.parametrize("same_poll", [True, False])
def test_a_lone_critical_finding_gets_its_own_message_during_a_flood(fleet, same_poll):
    for number in range(20):
        fleet.put(f"app-{number}", risky(2))
    if not same_poll:
        fleet.run()
        fleet.told()
        fleet.put("app-20", risky(2))
    fleet.write("pr-1.tfplan", looping_plan(lineage="own"))
    first, *rest = fleet.told()
    assert first.startswith("Critical: Dependency cycle") and len(rest) == 1


def test_a_shared_message_says_that_its_findings_are_only_proposed(fleet):
    for number in range(3):
        fleet.put(f"pr-{number}.tfplan", looping_plan(lineage="own"))
    fleet.run()
    assert fleet.told()[0].startswith("Critical: 3 new findings in proposed plans for 1 workspace")


def test_a_single_apply_is_read_before_a_rollout_that_came_earlier(fleet, monkeypatch):
    monkeypatch.setattr(polling, "_BULK", 20)
    for number in range(1, 30):
        fleet.put(f"app-{number}", risky(2))
    fleet.poll()
    fleet.put("app-0", risky(2))
    fleet.poll()
    fleet.runner.run_batch()
    assert [fleet.workspace(key).serial for key in ("app-0", "app-1")] == [2, 1]


def test_a_finding_that_is_back_before_its_end_was_sent_never_went_away(fleet):
    fleet.write("app-0", risky(2))
    for body in (clear(3), risky(4)):
        fleet.put("app-0", body)
        fleet.poll()
        fleet.work()
    fleet.run()
    fleet.write("app-0", clear(5))
    assert [text.split(":")[0] for text in fleet.told()] == ["Warning", "Resolved"]


def test_sources_that_are_scanned_together_share_one_summary(watch, tmp_path):
    for number in range(7):
        (tmp_path / f"s{number}").mkdir()
        (tmp_path / f"s{number}" / "app").write_bytes(healthy())
    harness = watch(sources=[{"name": f"s{number}", "url": str(tmp_path / f"s{number}")} for number in range(7)])
    harness.run()
    [summary] = harness.told()
    assert summary.startswith("First scan of s0, s1, s2 and 4 more: 7 workspaces")


def notice(workspace, at, rule="cycle-risk", severity="warning", kind="alert"):
    fields = {"notice": "alert", "ended_at": at, "told": severity} if kind == "end" else {"notice": kind}
    return Notice(
        workspace_id=workspace, scope="", finding_id=rule, rule=rule, severity=severity, noticed_at=at, **fields
    )


def simulate(arrivals, busy_until):
    """Each message's time and notices, with the default settings and a look every ten seconds."""
    arrivals, waiting, groups, sent, now = sorted(arrivals, key=lambda each: each.noticed_at), [], {}, [], 0
    while arrivals or waiting:
        while arrivals and arrivals[0].noticed_at <= now:
            waiting.append(arrivals.pop(0))
        messages, groups = grouping.plan(waiting, groups, grouping.Moment(now, now < busy_until, POLL / 2, 5 * POLL))
        for message in messages:
            sent.append((now, message))
            waiting = [each for each in waiting if each not in message]
        now += 10
    return sent


@settings(max_examples=25, deadline=None)
@given(
    gaps=st.lists(st.sampled_from([0, 0, 0, 10, 60, 280]), min_size=1, max_size=50),
    effects=st.lists(
        st.tuples(st.sampled_from(["warning", "critical"]), st.sampled_from(["alert", "end"])), min_size=1, max_size=3
    ),
    arrives=st.booleans(),
    busy_until=st.sampled_from([0, 100, 1000]),
    lone_at=st.integers(0, 2000),
)
def test_the_bar_holds_however_an_event_is_spread_over_time(gaps, effects, arrives, busy_until, lone_at):
    event = [
        notice(f"w{number}", sum(gaps[:number]), f"rule-{n}", severity, "arrival" if arrives else kind)
        for number in range(len(gaps))
        for n, (severity, kind) in enumerate(effects)
    ]
    lone = notice("lone", lone_at, "cycle", "critical")
    sent = simulate([*event, lone], busy_until)
    assert sorted(each.key for _, message in sent for each in message) == sorted(each.key for each in [*event, lone])
    assert len([message for _, message in sent if message != [lone]]) <= 5
    assert [at - lone_at < 15 for at, message in sent if lone in message] == [True]


def spread(gaps, effects):
    """One workspace after each gap, with its own rule, severity and kind of notice."""
    return [notice(f"w{n}", sum(gaps[:n]), *effects[n % len(effects)]) for n in range(len(gaps))]


RULES = st.sampled_from(["a", "b", "c", "d", "e", "f", "g"])
GAPS = st.lists(st.sampled_from([0, 10, 60, 280]), min_size=1, max_size=40)


@settings(max_examples=40, deadline=None)
@given(GAPS, st.lists(st.tuples(RULES, st.just("warning"), st.sampled_from(["alert", "end", "arrival"])), min_size=1))
def test_the_bar_holds_where_each_workspace_gets_another_rule(gaps, effects):
    event = spread(gaps, effects)
    sent = simulate(event, 0)
    assert len(sent) <= 5 and sum(len(message) for _, message in sent) == len(event)


def test_the_bar_holds_for_a_rollout_of_warnings_ends_and_critical_findings():
    effects = [("a", "warning"), ("b", "critical"), ("c", "warning", "end"), ("d", "critical")]
    assert len(simulate(spread([POLL] * 100, effects), 0)) == 5
    assert len(simulate(spread([0] * 300, effects), 0)) == 1


@pytest.mark.parametrize("busy_until", [0, 1000])
def test_four_workspaces_in_a_row_hear_of_the_same_critical_rule_within_a_poll(busy_until):
    sent = simulate(spread([POLL] * 4, [("cycle", "critical")]), busy_until)
    waits = [at - only.noticed_at for at, [only] in sent]
    assert len(waits) == 4 and waits[0] == 0 and max(waits) < POLL


def test_a_critical_finding_waits_for_no_flood_of_its_own_rule_that_was_sent():
    late = notice("late", 2 * POLL, "cycle", "critical")
    assert simulate([*spread([0] * 300, [("cycle", "critical")]), late], 0)[1:] == [(2 * POLL, [late])]
