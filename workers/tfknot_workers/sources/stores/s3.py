"""An S3 bucket, or a prefix in one."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from botocore.exceptions import ClientError, NoCredentialsError

from tfknot.errors import InputError
from tfknot.formats.locator import nested_block
from tfknot_workers.settings.sources import S3LayoutSettings
from tfknot_workers.sources import aws
from tfknot_workers.sources.base import (
    DeniedError,
    Download,
    GoneError,
    Listed,
    OutOfReachError,
    Source,
    Version,
)


class S3Settings(S3LayoutSettings):
    url_advice = "must name a bucket, as in s3://bucket/prefix"

    def open(self) -> Source:
        return Bucket(self)

    @classmethod
    def from_backend(cls, backend: Mapping[str, Any]) -> dict[str, Any]:
        role = nested_block(backend, "assume_role") or backend
        return {
            "region": backend.get("region"),
            "profile": backend.get("profile"),
            "endpoint_url": nested_block(backend, "endpoints").get("s3") or backend.get("endpoint"),
            "role_arn": role.get("role_arn"),
            "external_id": role.get("external_id"),
        }


class Bucket(Source):
    settings: S3Settings

    def __init__(self, settings: S3Settings) -> None:
        super().__init__(settings)
        self._client: Any = None
        self._arn = f"arn:aws:s3:::{settings.bucket}"

    @contextmanager
    def _calling(self, permission: str, resource: str) -> Iterator[Any]:
        with aws.translated(permission, resource):
            self._client = self._client or aws.client(self.settings, "s3")
            try:
                yield self._client
            except (ClientError, NoCredentialsError) as error:
                # Keys in a file do not refresh by themselves: a new client reads the file again.
                if not isinstance(error, ClientError) or aws.error_code(error) in aws.EXPIRED:
                    self._client = None
                raise

    def listing(self) -> Iterator[list[Listed]]:
        prefix = self.settings.listing_prefix
        yield from self._list(prefix)
        if prefix and (named := (self.settings.workspace_key_prefix or "").strip("/")):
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
            for page in s3.get_paginator("list_objects_v2").paginate(Bucket=self.settings.bucket, Prefix=prefix):
                yield [_listed(item) for item in page.get("Contents", ())]

    @contextmanager
    def download(self, key: str, version_id: str | None = None) -> Iterator[Download]:
        version = {"VersionId": version_id} if version_id else {}
        with self._calling("s3:GetObjectVersion" if version else "s3:GetObject", f"{self._arn}/{key}") as s3:
            try:
                answer = s3.get_object(Bucket=self.settings.bucket, Key=key, **version)
            except ClientError as error:
                if aws.error_code(error) in ("NoSuchKey", "NoSuchVersion", "MethodNotAllowed"):
                    raise GoneError from None
                if aws.error_code(error) == "InvalidObjectState":
                    raise InputError("the object is archived (Glacier): restore it first") from None
                raise
            with closing(answer["Body"]):
                modified_at = answer["LastModified"].timestamp()
                yield Download(answer["Body"].read, answer["ContentLength"], modified_at, answer.get("VersionId"))

    def versions(self, key: str) -> Iterator[Version]:
        with self._calling("s3:ListBucketVersions", self._arn) as s3:
            for page in s3.get_paginator("list_object_versions").paginate(Bucket=self.settings.bucket, Prefix=key):
                for item in page.get("Versions", ()):
                    # The key itself sorts first; its lock file, with many more versions, follows.
                    if item["Key"] != key:
                        return
                    yield Version(item["VersionId"], item["LastModified"].timestamp())


def _listed(item: dict[str, Any]) -> Listed:
    modified_at = item["LastModified"].timestamp()
    return Listed(item["Key"], f"{item.get('ETag')}:{modified_at}", item["Size"], modified_at)
