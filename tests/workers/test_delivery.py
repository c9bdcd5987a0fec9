import time

import pytest
from sqlalchemy import exc

from tests.workers.samples import KEY, healthy, slow
from tests.workers.stand_ins import Answer
from tfknot_workers import db
from tfknot_workers.alerts.delivery import Courier
from tfknot_workers.alerts.dispatching import dispatch


@pytest.fixture(params=["webhook", "bot"])
def harness(request, watch, slack):
    webhook = {"slack_webhook_url": f"{slack.url}/s3cret"}
    bot = {"slack_bot_token": "xoxb-s3cret", "slack_channel": "#alerts", "slack_api_url": f"{slack.url}/api"}
    harness = watch(**webhook if request.param == "webhook" else bot)
    harness.courier = Courier(harness.database, harness.context.settings.open_receivers(), pace=0)
    harness.is_bot = request.param == "bot"
    harness.run()
    return harness


def beginnings(slack):
    return [text.split(":")[0] for text in slack.texts()]


def test_the_end_is_told_in_the_alerts_thread_where_slack_allows_it(harness, slack):
    harness.write(KEY, slow())
    harness.write(KEY, healthy(2))
    alert, end = slack.messages
    assert "thread_ts" not in alert
    assert (end.get("thread_ts"), end.get("channel")) == ((alert["ts"], "C1") if harness.is_bot else (None, None))


@pytest.mark.parametrize("failure", [Answer(500, b"<html>/s3cret</html>"), Answer(429), None])
def test_messages_outlast_an_outage_and_keep_their_order(harness, slack, failure):
    slack.failures = [failure] * 2
    harness.write(KEY, slow())
    harness.skip_waits()
    harness.write(KEY, healthy(2))
    assert slack.messages == []
    assert "s3cret" not in harness.rows(db.outbox.table)[0].error
    harness.skip_waits()
    harness.run()
    assert beginnings(slack) == ["Warning", "Resolved"]


def test_retry_after_is_obeyed(harness, slack):
    slack.failures = [Answer(429, b"rate_limited", (("Retry-After", 500),))]
    harness.write(KEY, slow())
    assert harness.rows(db.outbox.table)[0].due_at > time.time() + 400


def test_a_refused_message_blocks_no_other_and_is_tried_again_at_the_next_start(harness, slack):
    slack.failures = [slack.api(ok=False, error="not_in_channel") if harness.is_bot else Answer(403, b"invalid_token")]
    harness.write("first", slow())
    harness.write("second", slow())
    assert len(slack.texts("second")) == len(slack.messages) == 1
    harness.courier.resume()
    harness.run()
    assert len(slack.texts("first")) == 1


def test_a_message_that_slack_finds_too_long_arrives_as_its_text_alone(harness, slack):
    slack.longest_message = 500
    harness.write(KEY, slow())
    [message] = slack.messages
    assert "blocks" not in message and KEY in message["text"] and "/workspaces/" in message["text"]


def test_an_end_waits_for_its_refused_alert(harness, slack):
    slack.failures = [slack.api(ok=False, error="not_in_channel") if harness.is_bot else Answer(403, b"invalid_token")]
    harness.write(KEY, slow())
    harness.write(KEY, healthy(2))
    assert slack.messages == []
    harness.skip_waits()
    harness.run()
    assert beginnings(slack) == ["Warning", "Resolved"]


def test_a_database_outage_after_sending_repeats_nothing(harness, slack, monkeypatch):
    harness.put(KEY, slow())
    harness.poll()
    harness.work()
    dispatch(harness.context)

    def unavailable():
        raise exc.OperationalError("", (), OSError("disk full"))

    with monkeypatch.context() as patch:
        patch.setattr(harness.database, "write", unavailable)
        for _ in range(2):
            with pytest.raises(exc.OperationalError):
                harness.courier.deliver()
    harness.run()
    assert beginnings(slack) == ["Warning"]


def test_one_channel_gets_at_most_a_message_a_second(harness, slack):
    harness.courier = Courier(harness.database, harness.context.settings.open_receivers(), pace=1000)
    harness.write("first", slow())
    harness.write("second", slow())
    assert len(slack.messages) == 1


def test_with_no_slack_nothing_piles_up_and_setting_it_up_brings_one_summary(watch):
    harness = watch()
    harness.courier = Courier(harness.database, {})
    harness.write(KEY, slow())
    harness.write("later", slow())
    assert harness.rows(db.outbox.table) == []
    for expected in (["First scan of main: 2 workspaces, 2 findings"], []):
        harness.restart()
        harness.courier.resume()
        harness.run()
        assert [text.split(" (")[0] for text in harness.told()] == expected
