"""Whatever a user's files hold, every message fits Slack's limits and stays text."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.workers.stand_ins import slack_objections
from tfknot.report import SEVERITIES, Fix, Link
from tfknot.rules.registry import RULES_BY_ID
from tfknot_workers.alerts import events, wording
from tfknot_workers.alerts.receivers import slack_blocks
from tfknot_workers.alerts.receivers.base import DeliveryError
from tfknot_workers.alerts.receivers.slack import Webhook
from tfknot_workers.db.views import moment

PIECES = ["a", " ", "&", "`", "*", "\n", "<!channel>", "<http://evil.test|click>", "\x1b[31m", "\x9b", "\u202e", "😀"]
texts = st.builds(
    lambda pieces, times: "".join(pieces) * times,
    st.lists(st.sampled_from(PIECES), max_size=3),
    st.sampled_from([1, 700]),
)
ENVELOPE = {"id": "1", "thread": "1", "base_url": "https://ops.test"}


def finding(number, **fields):
    usual = {"rule": "cycle", "severity": "critical", "source": "prod", "origin": "", "url": "https://ops.test/f"}
    still_open = {"plan_id": None, "opened_at": moment(0), "ended_at": None, "silenced": False}
    return events.EventFinding(**{"id": f"f{number}", "workspace_id": f"w{number}"} | usual | still_open | fields)


@st.composite
def finding_lists(draw, in_one_workspace):
    text, other, spread = draw(texts), draw(texts), not in_one_workspace
    rules, severities = (
        draw(st.permutations(list(RULES_BY_ID))),
        draw(st.lists(st.sampled_from(SEVERITIES), min_size=1, max_size=3)),
    )
    return events.Findings.of(
        finding(
            n,
            rule=rules[n % len(rules)],
            severity=severities[n % len(severities)],
            summary=text,
            why=other,
            loop=(Link(source=text, target=other, reason=""),) * 9,
            fixes=(Fix(kind="k", summary=text, commands=(other,)),),
            workspace_id=f"w{n * spread}",
            source=other,
            workspace=text,
            origin=other,
            ending=text,
        )
        for n in range(draw(st.sampled_from([1, 3, 4, 19, 40])))
    )


def of(kind, **fields):
    return st.builds(kind, **{name: st.just(value) for name, value in ENVELOPE.items()}, **fields)


scans = st.builds(
    events.Scan, sources=st.tuples(texts), first=st.booleans(), workspaces=st.just(9), unreadable_objects=st.just(1)
)
one, many, none = finding_lists(True), finding_lists(False), st.just(events.Findings())


@settings(max_examples=40, deadline=None)
@given(
    of(events.Opened, findings=one)
    | of(events.Rose, findings=one)
    | of(events.Resolved, resolved=one | many)
    | of(events.Summary, findings=many, resolved=none | many)
    | of(events.Summary, findings=none | many, resolved=none | many, scan=scans)
    | of(events.Digest, findings=many)
)
def test_every_message_fits_and_users_text_stays_text(written):
    event = events.decode(events.encode(written))
    message = slack_blocks.render(event)
    assert list(slack_objections(message)) == []
    shown = json.dumps(message, ensure_ascii=False)
    assert len(shown) < 9000
    assert "<!" not in shown and "<http://evil" not in shown and shown.isprintable()
    assert not re.search(r"(?<!\\)\\u001b", shown)
    assert "<https://ops.test/" in json.dumps(message["blocks"][-1])
    words = wording.describe(event)
    assert words.title.isprintable() and words.body.replace("\n", "").isprintable()


def test_the_stand_in_refuses_what_slack_would(slack):
    blocks = [{"type": "section", "text": {"type": "plain_text", "text": f"Block {n}"}} for n in range(51)]
    with pytest.raises(DeliveryError, match="invalid_blocks"):
        Webhook(slack.url)._post({"text": "Old", "blocks": blocks}, None)


def test_a_long_list_loses_its_small_print_before_any_finding():
    findings = events.Findings.of(
        finding(n, workspace=f"teams/platform/production/service-{n}.tfstate", summary="words " * 90) for n in range(15)
    )
    shown = json.dumps(slack_blocks.render(events.Digest(**ENVELOPE, findings=findings)), ensure_ascii=False)
    assert len(shown) < 9000 and all(f"service-{n}.tfstate" in shown for n in range(15))
