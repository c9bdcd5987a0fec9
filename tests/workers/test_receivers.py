import base64
import email
import email.policy
import hmac
import json
import socket
import threading
import time
from types import SimpleNamespace

import pytest
import requests
from aiosmtpd.controller import Controller
from apprise.plugins import pagerduty
from pydantic import ValidationError

from tests.workers.samples import KEY, healthy, slow
from tests.workers.stand_ins import TEAMS, Answer, Endpoint
from tfknot_service.checks import run_checks
from tfknot_workers import db
from tfknot_workers.alerts import silences
from tfknot_workers.alerts.delivery import Courier
from tfknot_workers.alerts.receivers import base
from tfknot_workers.db.outbox import Posted
from tfknot_workers.settings import Settings

SECRET = "0123456789abcdef-s3cret"
PAGERDUTY = {"type": "apprise", "url": "pagerduty://routing-s3cret@api-s3cret"}
ODD_KEY = "a\x1b[31m\u202e <at>all</at> [b](c)"


@pytest.fixture
def endpoint(monkeypatch):
    with Endpoint() as stand_in:
        monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, "us", stand_in.url)
        yield stand_in


@pytest.fixture
def sending(watch):
    """Makes a harness that sends to real receivers. A lone one is the default."""

    def make(receiver=None, **settings):
        harness = watch(**{"receivers": [{"name": "default", **receiver}]} if receiver else {}, **settings)
        harness.courier = Courier(harness.database, harness.context.settings.open_receivers(), pace=0)
        harness.run()
        return harness

    return make


def checked(harness):
    return [(result.status, result.text) for result in run_checks(harness.context.settings) if "(" in result.subject]


@pytest.mark.parametrize("secret", [SECRET, "whsec_" + base64.b64encode(SECRET.encode()).decode()])
def test_a_webhook_gets_signed_typed_events_and_a_retry_keeps_its_id(sending, endpoint, secret):
    harness = sending({"type": "webhook", "url": f"{endpoint.url}/s3cret", "secret": secret})
    endpoint.failures = [Answer(503)]
    for body in (slow(), slow("critical", 2), healthy(3)):
        harness.skip_waits()
        harness.write(ODD_KEY, body)
    assert checked(harness) == [("ok", "it accepted a signed test event")]
    failed, opened, rose, resolved, test = endpoint.documents
    assert failed == opened and [each["type"] for each in (opened, rose, resolved, test)] == [
        "opened",
        "rose",
        "resolved",
        "test",
    ]
    [finding], [ended] = opened["findings"]["items"], resolved["resolved"]["items"]
    assert (finding["id"], finding["workspace"][:15]) == (ended["id"], r"a\x1b[31m\u202e")
    assert resolved["thread"] == rose["thread"] and "serial 3" in ended["ending"]
    for _, headers, body in endpoint.requests:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert (
            headers["webhook-signature"]
            == "v1," + base64.b64encode(hmac.digest(SECRET.encode(), signed, "sha256")).decode()
        )


def test_a_webhook_that_redirects_has_refused(sending, endpoint):
    harness = sending({"type": "webhook", "url": f"{endpoint.url}/s3cret", "secret": SECRET})
    endpoint.failures = [Answer(302, b"", (("Location", f"{endpoint.url}/sign-in"),))]
    harness.write(KEY, slow())
    [entry] = harness.rows(db.outbox.table)
    assert (entry.refused, entry.error, len(endpoint.requests)) == (True, "the webhook answered 302", 1)


def incidents(endpoint):
    still_open = {}
    for document in endpoint.documents:
        if document["event_action"] == "trigger":
            still_open[document["dedup_key"]] = document["payload"]["severity"]
        else:
            del still_open[document["dedup_key"]]
    return list(still_open.values())


def test_routes_open_an_incident_for_what_is_critical_and_resolve_it(sending, endpoint, slack):
    routes = [{"min_severity": "critical", "receiver": "pager", "continue": True}]
    harness = sending(receivers=[{"name": "pager", **PAGERDUTY}], routes=routes, slack_webhook_url=slack.url)
    for body, expected in ((slow(), []), (slow("critical", 2), ["critical"]), (healthy(3), [])):
        harness.write(KEY, body)
        assert incidents(endpoint) == expected
    opened, _ = endpoint.documents
    assert opened["payload"]["summary"].startswith("Now critical: Slow plan") and "images" not in opened
    assert "What to do" in opened["payload"]["custom_details"]["details"] and len(slack.messages) == 3


def test_an_incident_for_many_is_resolved_with_the_last_of_them_also_under_a_silence(sending, endpoint):
    harness = sending(PAGERDUTY)
    for key in "abc":
        harness.put(key, slow())
    harness.run()
    silences.create(harness.context, silences.NewSilence(reason="known", workspace="c", duration_seconds=3600))
    for key, expected in (("a", ["warning"]), ("b", ["warning"]), ("c", [])):
        harness.write(key, healthy(2))
        harness.wait(3600)
        assert incidents(endpoint) == expected


@pytest.mark.parametrize("log_level", ["INFO", "ERROR"])
def test_check_pages_nobody_and_names_no_secret(sending, endpoint, caplog, log_level):
    caplog.set_level(log_level)
    harness = sending(PAGERDUTY)
    endpoint.failures = [Answer(400)]
    assert [checked(harness), checked(harness)[0][0]] == [[("FAIL", "Pager Duty answered 400")], "ok"]
    assert {document["event_action"] for document in endpoint.documents} == {"resolve"}


def test_email_goes_through_a_real_smtp_server(sending):
    mails = []

    async def take(_server, _session, envelope):
        mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    harness = sending({"type": "apprise", "url": f"mailto://127.0.0.1:{port}?from=knot@ops.test&to=team@ops.test"})
    assert checked(harness)[0][0] == "FAIL"
    server = Controller(SimpleNamespace(handle_DATA=take), "127.0.0.1", port, server_hostname="localhost")
    server.start()
    try:
        harness.write(KEY, slow())
        harness.write(KEY, healthy(2))
        assert checked(harness)[0][0] == "ok"
    finally:
        server.stop()
    subjects = [f"Warning: Slow plan in {KEY}", f"Resolved: slow-plan in {KEY}", "A test by tfknot check"]
    assert [mail["Subject"] for mail in mails] == subjects
    assert mails[0].get_content_type() == "text/plain" and "What to do: " in mails[0].get_content()


def test_teams_gets_a_card_in_which_a_key_is_neither_a_link_nor_a_mention(sending, monkeypatch):
    cards = []

    def post(url, data, params, **_):
        assert (url, params["sig"]) == (TEAMS.partition("?")[0], "s3cret")
        cards.append(json.loads(data)["attachments"][0]["content"])
        return SimpleNamespace(status_code=202)

    # Apprise takes only Microsoft's hosts for this form of URL, so nothing may be sent.
    monkeypatch.setattr(requests, "post", post)
    harness = sending({"type": "apprise", "url": TEAMS})
    for number in range(3):
        harness.put(f"{ODD_KEY}{number}".replace("/", "_", number), slow())
    harness.run()
    harness.wait(3600)
    harness.write(ODD_KEY, slow())
    assert len(cards) == 2
    for card in cards:
        text = "\n".join(block["text"] for block in card["body"])
        assert "Warning" in text and "/workspaces/" in text and "entities" not in card["msteams"]
        assert not any(raw in text for raw in ("[b](c)", "<at>all</at>", "\x1b", "\u202e"))
    assert "What to do" in text and len(text) > 1000


def test_a_slack_that_answers_too_late_gets_no_copy_while_it_stays_slow(sending, slack, monkeypatch):
    assert base.TIMEOUT_SECONDS >= 60
    monkeypatch.setattr(base, "TIMEOUT_SECONDS", 0.1)
    harness = sending(slack_webhook_url=slack.url)
    slack.delay = 1
    for _ in range(4):
        harness.write(KEY, slow())
        harness.skip_waits()
    while len(slack.attempts) < 4:
        time.sleep(0.01)
    assert len(slack.messages) == 1


def test_a_slow_or_faulty_receiver_holds_up_no_other(watch):
    routes = [{"channel": "#stuck", "continue": True}, {"channel": "#faulty", "continue": True}]
    harness, release, taken = watch(routes=routes), threading.Event(), []
    harness.run()

    def stuck(event, _parent):
        taken.append(event)
        release.wait(60)
        return Posted()

    receivers = {"channel:#stuck": SimpleNamespace(send=stuck), "channel:#faulty": SimpleNamespace()}
    harness.courier = Courier(harness.database, harness.inboxes | receivers, pace=0, in_background=True)
    harness.write(KEY, slow())
    while not harness.inboxes["default"]:
        harness.run()
    release.set()
    harness.courier.finish(60)
    harness.run()
    entries = {entry.receiver: entry for entry in harness.rows(db.outbox.table)}
    assert len(taken) == 1 and entries["channel:#stuck"].sent_at
    assert entries["channel:#faulty"].error.startswith("tfknot itself failed")


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"receivers": [{"name": "a", "type": "pigeon"}]}, "one of slack, webhook, apprise"),
        ({"receivers": [{"name": "a", **PAGERDUTY}]}, "no route leads to the receiver 'a'"),
        ({"routes": [{"receiver": "b"}]}, "'b', which is not in receivers"),
        (
            {"receivers": [{"name": "default", "type": "apprise", "url": "nothing://s3cret"}]},
            "a URL that Apprise knows",
        ),
        (
            {"receivers": [{"name": "default", "type": "webhook", "url": "https://a.test", "secret": "s3cret"}]},
            "16 bytes",
        ),
        ({"receivers": [{"name": "default", **PAGERDUTY}], "slack_webhook_url": "https://a.test"}, "two receivers"),
    ],
)
def test_a_mistake_in_the_settings_is_named_without_a_secret(settings, advice):
    with pytest.raises(ValidationError, match=advice) as raised:
        Settings(**settings)
    assert "s3cret" not in str(raised.value)
