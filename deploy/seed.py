"""Fills a new bucket of the Compose stack with the demo's states and plans."""

import sys

import boto3
from botocore.config import Config

from tfknot_service.demo.fleet import timeline


def seed(bucket: str) -> None:
    # The retries wait out a server that is still starting.
    s3 = boto3.client("s3", config=Config(retries={"mode": "standard", "total_max_attempts": 10}))
    if bucket not in [present["Name"] for present in s3.list_buckets()["Buckets"]]:
        s3.create_bucket(Bucket=bucket)
    if s3.list_objects_v2(Bucket=bucket, MaxKeys=1)["KeyCount"]:
        return
    s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    for write in timeline():
        s3.put_object(Bucket=bucket, Key=write.key, Body=write.body)


if __name__ == "__main__":
    seed(sys.argv[1])
