"""An S3 bucket, or a prefix in one."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from botocore.exceptions import ClientError, NoCredentialsError

from tfknot.errors import InputError
from tfknot_workers.settings import SourceSettings
from tfknot_workers.sources import aws
from tfknot_workers.sources.base import (
    Content,
    DeniedError,
    GoneError,
    Listed,
    OutOfReachError,
    SourceError,
    Version,
    check_size,
    read_if_artifact,
)
from tfknot_workers.sources.keys import keys_for
from tfknot_workers.sources.layout import is_watched


class Bucket:
    def __init__(self, settings: SourceSettings) -> None:
        self._settings = settings
        self._client: Any = None
        self._arn = f"arn:aws:s3:::{settings.bucket}"
        self.keys = keys_for(settings)

    @contextmanager
    def _calling(self, permission: str, resource: str) -> Iterator[Any]:
        with aws.translated(permission, resource):
            self._client = self._client or aws.client(self._settings, "s3")
            try:
                yield self._client
            except (ClientError, NoCredentialsError) as error:
                # Keys in a file do not refresh by themselves: a new client reads the file again.
                if not isinstance(error, ClientError) or aws.error_code(error) in aws.EXPIRED:
                    self._client = None
                raise

    def pages(self) -> Iterator[list[Listed]]:
        prefix = self._settings.prefix
        if prefix and not prefix.endswith(".tfstate"):
            prefix += "/"
        yield from self._list(prefix)
        if prefix and (named := (self._settings.workspace_key_prefix or "").strip("/")):
            yield from self._named_workspaces(f"{named}/", prefix)

    def _named_workspaces(self, named: str, prefix: str) -> Iterator[list[Listed]]:
        """The backend puts `env:/<workspace>/` before the key, which takes these states out of the prefix."""
        if prefix.startswith(named) or named.startswith(prefix):
            return
        answered = False
        try:
            for page in self._list(named):
                answered = True
                yield [item for item in page if item.key[len(named) :].partition("/")[2].startswith(prefix)]
        except DeniedError as error:
            if answered:
                raise
            raise OutOfReachError(str(error), named) from None

    def _list(self, prefix: str) -> Iterator[list[Listed]]:
        with self._calling("s3:ListBucket", self._arn) as s3:
            for page in s3.get_paginator("list_objects_v2").paginate(Bucket=self._settings.bucket, Prefix=prefix):
                yield [_listed(item) for item in page.get("Contents", ()) if is_watched(self._settings, item["Key"])]

    def get(self, key: str, max_size: int, version_id: str | None = None) -> Content:
        with self.download(key, version_id) as answer:
            data = read_if_artifact(answer["Body"].read, answer["ContentLength"], max_size)
        return Content(data, answer["LastModified"].timestamp(), answer.get("VersionId"))

    @contextmanager
    def download(self, key: str, version_id: str | None = None) -> Iterator[dict[str, Any]]:
        version = {"VersionId": version_id} if version_id else {}
        with self._calling("s3:GetObjectVersion" if version else "s3:GetObject", f"{self._arn}/{key}") as s3:
            try:
                answer = s3.get_object(Bucket=self._settings.bucket, Key=key, **version)
            except ClientError as error:
                if aws.error_code(error) in ("NoSuchKey", "NoSuchVersion", "MethodNotAllowed"):
                    raise GoneError from None
                if aws.error_code(error) == "InvalidObjectState":
                    raise InputError("the object is archived (Glacier): restore it first") from None
                raise
            with closing(answer["Body"]):
                yield answer

    def versions(self, key: str) -> Iterator[Version]:
        with self._calling("s3:ListBucketVersions", self._arn) as s3:
            for page in s3.get_paginator("list_object_versions").paginate(Bucket=self._settings.bucket, Prefix=key):
                for item in page.get("Versions", ()):
                    # The key itself sorts first; its lock file, with many more versions, follows.
                    if item["Key"] != key:
                        return
                    yield Version(item["VersionId"], item["LastModified"].timestamp())


def _listed(item: dict[str, Any]) -> Listed:
    modified_at = item["LastModified"].timestamp()
    return Listed(item["Key"], f"{item.get('ETag')}:{modified_at}", item["Size"], modified_at)


def read_url(url: str, max_size: int) -> bytes:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    if not key or not re.fullmatch(r"[\w.-]+", bucket):
        raise InputError(f"{url} names no object: write it like s3://bucket/path/terraform.tfstate")
    try:
        with Bucket(SourceSettings(url=f"s3://{bucket}")).download(key) as answer:
            check_size(answer["ContentLength"], max_size)
            data: bytes = answer["Body"].read()
    except GoneError:
        raise InputError(f"{url} does not exist") from None
    except SourceError as error:
        raise InputError(str(error)) from None
    return data
