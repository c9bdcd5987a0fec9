"""S3's events, from an SQS queue. An event is only a hint to look at a key: the listing says what is there."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote_plus, urlsplit

from tfknot.model import StateLocator
from tfknot_connectors.backends import aws
from tfknot_connectors.backends.source import SourceSettings

_WAIT_SECONDS = 20
_BATCH = 10
"""The most that SQS gives, or deletes, in one request."""
_MOST_MESSAGES = 200


class EventQueue:
    """An SQS queue through which S3 tells of changed objects."""

    def __init__(self, source: SourceSettings, url: str) -> None:
        self._url = url
        address = urlsplit(url)
        in_aws = re.search(r"(?:^|\.)sqs(?:-fips)?\.([\w-]+)\.(?:vpce\.)?amazonaws\.com(?:\.cn)?$", address.netloc)
        if in_aws:
            source = source.model_copy(update={"region": in_aws[1]})
        endpoint = None if in_aws else f"{address.scheme}://{address.netloc}"
        self._client = aws.AwsClient(source.aws_access(sqs=endpoint), "sqs")

    @contextmanager
    def next_events(self) -> Iterator[list[StateLocator]]:
        """Waits for some. They leave the queue only if the block ends well, and no other message ever does."""
        batches = [self._receive(WaitTimeSeconds=_WAIT_SECONDS)]
        while len(batches[-1]) == _BATCH and len(batches) * _BATCH < _MOST_MESSAGES:
            batches.append(self._receive(WaitTimeSeconds=0))
        yield [place for batch in batches for message in batch for place in objects_in(message["Body"])]
        own = ([message for message in batch if _is_from_s3(message["Body"])] for batch in batches)
        for batch in filter(None, own):
            entries = [{"Id": str(n), "ReceiptHandle": message["ReceiptHandle"]} for n, message in enumerate(batch)]
            with self._client.calling("sqs:DeleteMessage", self._url) as sqs:
                sqs.delete_message_batch(QueueUrl=self._url, Entries=entries)

    def check(self) -> None:
        """Leaves every message for the service."""
        self._receive(WaitTimeSeconds=0, VisibilityTimeout=0)

    def _receive(self, **options: int) -> list[Any]:
        with self._client.calling("sqs:ReceiveMessage", self._url) as sqs:
            answer = sqs.receive_message(QueueUrl=self._url, MaxNumberOfMessages=_BATCH, **options)
        return list(answer.get("Messages", ()))


def objects_in(body: str) -> list[StateLocator]:
    """Empty for anything but an object's event, such as the test message that S3 sends first."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        event = json.loads(body)
        if event.get("Type") == "Notification":
            event = json.loads(event["Message"])  # Passed on by SNS.
        if "detail" in event:
            return [_place(event["detail"], event["detail"]["object"]["key"])]
        # S3 itself, unlike EventBridge, URL-encodes the key.
        return [_place(record["s3"], unquote_plus(record["s3"]["object"]["key"])) for record in event["Records"]]
    return []


def _is_from_s3(body: str) -> bool:
    return bool(objects_in(body)) or "s3:TestEvent" in body


def _place(event: Any, key: object) -> StateLocator:
    return StateLocator(f"s3://{event['bucket']['name']}", str(key))
