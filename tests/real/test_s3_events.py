"""`tfknot serve` hears of an apply from moto's SQS, long before its next poll."""

import json

import boto3
import pytest

from tests.real import emulators
from tests.real.servers import Service, wait_for
from tests.workers.samples import healthy

KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "tester-secret", "AWS_DEFAULT_REGION": "us-east-1"}


@pytest.mark.usefixtures("aws_environment")
def test_an_apply_is_seen_at_once_directly_or_through_eventbridge(tmp_path):
    with emulators.moto(tmp_path) as aws:
        s3, sqs, events = (boto3.Session().client(name, endpoint_url=aws.url) for name in ("s3", "sqs", "events"))
        queue = sqs.create_queue(QueueName="states")["QueueUrl"]
        arn = sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
        events.put_rule(Name="states", EventPattern=json.dumps({"source": ["aws.s3"]}))
        events.put_targets(Rule="states", Targets=[{"Id": "queue", "Arn": arn}])
        notifications = {
            "direct": {"QueueConfigurations": [{"QueueArn": arn, "Events": ["s3:ObjectCreated:*"]}]},
            "bridged": {"EventBridgeConfiguration": {}},
        }
        for bucket, configuration in notifications.items():
            s3.create_bucket(Bucket=bucket)
            s3.put_bucket_notification_configuration(Bucket=bucket, NotificationConfiguration=configuration)
        sources = [{"url": f"s3://{bucket}", "sqs_queue_url": queue} for bucket in notifications]
        variables = {"AWS_ENDPOINT_URL": aws.url, "TFKNOT_SOURCES": json.dumps(sources), "TFKNOT_POLL_INTERVAL": 3600}
        with Service(tmp_path, KEYS | variables | {"TFKNOT_WORKERS": 1}) as service:
            wait_for(lambda: service.metric("tfknot_source_up") == 2)
            for bucket in notifications:
                s3.put_object(Bucket=bucket, Key=f"env:/a b+c/{bucket}.tfstate", Body=healthy(lineage=bucket))
            wait_for(lambda: len(service.items("workspaces")) == 2)
            assert sorted(each["key"] for each in service.items("workspaces")) == [
                "env:/a b+c/bridged.tfstate",
                "env:/a b+c/direct.tfstate",
            ]
            assert service.metric("tfknot_source_polls_total") == 2
