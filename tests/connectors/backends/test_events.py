"""S3's events. tests/real/test_s3_events.py has moto send them."""

import json
from urllib.parse import quote_plus

import pytest

from tests.connectors.backends.stand_ins import as_json
from tests.workers import samples
from tests.workers.samples import KEY, healthy
from tests.workers.stand_ins import DENIED, _StandIn
from tfknot_connectors.backends import SourceError
from tfknot_workers.polling.sources import listeners


class Queue(_StandIn):
    def __init__(self):
        self.messages = {}

    def send(self, *events):
        for event in events:
            self.messages[str(len(self.messages))] = event if isinstance(event, str) else json.dumps(event)
        self.visible = list(self.messages)

    def answer(self, _path, _query, _headers, body):
        request = json.loads(body)
        if "Entries" in request:
            for entry in request["Entries"]:
                del self.messages[entry["ReceiptHandle"]]
            return as_json({})
        taken, self.visible = self.visible[:10], self.visible[10:]
        return as_json({"Messages": [{"ReceiptHandle": handle, "Body": self.messages[handle]} for handle in taken]})


def direct(key, bucket="states"):
    return {"Records": [{"s3": {"bucket": {"name": bucket}, "object": {"key": quote_plus(key, "/")}}}]}


def by_eventbridge(key):
    return {"source": "aws.s3", "detail": {"bucket": {"name": "states"}, "object": {"key": key}}}


def by_sns(key):
    return {"Type": "Notification", "Message": json.dumps(direct(key))}


@pytest.fixture
def queue(s3):
    with Queue() as queue:
        yield queue


@pytest.fixture
def watching(watch, queue, s3):
    def start(*urls):
        harness = watch(sources=[{"url": url, "sqs_queue_url": f"{queue.url}/1/events"} for url in urls])
        harness.run()
        [listener] = listeners(harness.context, harness.pollers)
        s3.requests.clear()
        return harness, listener

    return start


@pytest.mark.parametrize("event", [direct, by_eventbridge, by_sns])
def test_an_event_is_enough_and_the_next_poll_repeats_nothing(watching, queue, s3, event):
    harness, listener = watching("s3://states")
    s3.put(key := "env:/a b+c%20/é.tfstate", samples.slow())
    queue.send("not JSON", {"Event": "s3:TestEvent"}, [], direct(key, "another"), event(key), event(key))
    listener.listen()
    harness.work()
    assert (
        harness.keys(),
        harness.rules(),
    ) == ([key], ["slow-plan"])
    assert list(queue.messages.values()) == ["not JSON", "[]"]
    assert [request.key for request in s3.seen("list")] == [key]
    harness.run()
    assert (len(s3.seen("get")), len(harness.told())) == (1, 1)


def test_sources_can_share_a_queue(watching, queue, s3):
    harness, listener = watching("s3://states/a", "s3://states/b")
    keys = ["a/x.tfstate", "a/x.tfstate.backup", "b/x.tfstate", "c/x.tfstate", "env:/dev/b/x.tfstate"]
    for key in keys:
        s3.put(key, healthy(lineage=key))
    queue.send(*map(direct, keys))
    listener.listen()
    harness.work()
    assert harness.keys() == ["a/x.tfstate", "b/x.tfstate", "env:/dev/b/x.tfstate"]


def test_many_events_cost_one_listing(watching, queue, s3):
    harness, listener = watching("s3://states")
    keys = [f"{number}.tfstate" for number in range(25)]
    for key in keys:
        s3.put(key, healthy(lineage=key))
    queue.send(*map(direct, keys))
    listener.listen()
    harness.work()
    assert (len(harness.keys()), len(s3.seen("list")), queue.messages) == (25, 1, {})


def test_an_event_stays_in_the_queue_while_the_bucket_fails(watching, queue, s3):
    _, listener = watching("s3://states")
    s3.interfere = lambda *_: DENIED
    queue.send(direct(KEY))
    with pytest.raises(SourceError, match="s3:ListBucket"):
        listener.listen()
    assert len(queue.messages) == 1
