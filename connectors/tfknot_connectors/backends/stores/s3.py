"""An S3 bucket, or a prefix in one."""

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from typing import Annotated, Any

from botocore.exceptions import ClientError
from pydantic import BeforeValidator, SecretStr

from tfknot.errors import EncryptedError, InputError
from tfknot.model import StateLocator
from tfknot_connectors.backends import aws
from tfknot_connectors.backends.backend_settings import BackendSettings
from tfknot_connectors.backends.base import (
    LOCK_ENDING,
    DeniedError,
    Download,
    GoneError,
    Listed,
    ObjectVersion,
    OutOfReachError,
)
from tfknot_connectors.backends.s3_backend import access_of
from tfknot_connectors.backends.source import S3LayoutSettings, StateSource
from tfknot_connectors.backends.sqs import EventQueue
from tfknot_connectors.fields import EncryptionKey, WebUrl, key_bytes, one_or_many, secret_or_variable

_SSE_VARIABLE = "AWS_SSE_CUSTOMER_KEY"


class S3Settings(S3LayoutSettings):
    """The settings of a source in S3, or on a server with the same API."""

    url_advice = "must name a bucket, as in s3://bucket/prefix"

    sse_customer_key: Annotated[tuple[EncryptionKey, ...], BeforeValidator(one_or_many)] = ()
    sqs_queue_url: WebUrl | None = None
    access_key: SecretStr | None = None
    secret_key: SecretStr | None = None
    token: SecretStr | None = None

    def aws_access(self, **endpoints: str | None) -> aws.AwsAccess:
        keys = secret_or_variable(self.access_key), secret_or_variable(self.secret_key), secret_or_variable(self.token)
        return replace(super().aws_access(**endpoints), keys=keys)

    @property
    def bucket(self) -> str:
        return self.root.removeprefix("s3://")

    @property
    def event_queue(self) -> str | None:
        return self.sqs_queue_url

    def open(self) -> StateSource:
        return Bucket(self, self.aws_access(s3=self.endpoint_url))

    def open_as(self, backend: BackendSettings) -> StateSource:
        return Bucket(self, access_of(backend))

    @classmethod
    def from_backend(cls, root: str, backend: BackendSettings) -> dict[str, Any]:
        return {"sse_customer_key": backend.text("sse_customer_key")}


class Bucket(StateSource):
    """Reads the objects of one S3 bucket."""

    settings: S3Settings
    downloads_in_threads = True

    def __init__(self, settings: S3Settings, access: aws.AwsAccess) -> None:
        super().__init__(settings)
        self._client = aws.AwsClient(access, "s3")
        self._queue = EventQueue(settings, settings.sqs_queue_url) if settings.sqs_queue_url else None
        self._arn = f"arn:aws:s3:::{settings.bucket}"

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

    def _list(self, prefix: str) -> Generator[list[Listed], None, None]:
        with self._client.calling("s3:ListBucket", self._arn) as s3:
            for page in s3.get_paginator("list_objects_v2").paginate(Bucket=self.settings.bucket, Prefix=prefix):
                yield [_listed(item) for item in page.get("Contents", ())]

    @contextmanager
    def download(self, key: str, version_id: str | None = None) -> Iterator[Download]:
        version = {"VersionId": version_id} if version_id else {}
        with self._client.calling("s3:GetObjectVersion" if version else "s3:GetObject", f"{self._arn}/{key}") as s3:
            try:
                answer = self._get_object(s3, {"Bucket": self.settings.bucket, "Key": key, **version})
            except ClientError as error:
                if aws.error_code(error) in ("NoSuchKey", "NoSuchVersion", "MethodNotAllowed"):
                    raise GoneError from None
                if aws.error_code(error) == "InvalidObjectState":
                    raise InputError("the object is archived (Glacier): restore it first") from None
                raise
            with closing(answer["Body"]):
                modified_at = answer["LastModified"].timestamp()
                yield Download(answer["Body"].read, answer["ContentLength"], modified_at, answer.get("VersionId"))

    def _get_object(self, s3: Any, request: dict[str, str]) -> Any:
        """S3 refuses a customer's key for an object that has none, so it is sent only when S3 asks for it."""
        try:
            return s3.get_object(**request)
        except ClientError as error:
            if aws.error_code(error) != "InvalidRequest" or "encrypt" not in str(error).lower():
                raise
        given = [*map(secret_or_variable, self.settings.sse_customer_key), secret_or_variable(None, _SSE_VARIABLE)]
        for key in filter(None, (key_bytes(text) for text in given if text)):
            try:
                return s3.get_object(**request, SSECustomerAlgorithm="AES256", SSECustomerKey=key)
            except ClientError as error:
                if aws.error_code(error) not in ("AccessDenied", "InvalidArgument", "InvalidRequest"):
                    raise
        cause = "the key that was given does not fit" if any(given) else "no key was given"
        raise EncryptedError(
            f"S3 encrypted it with a customer's key (SSE-C), and {cause}: "
            f"set the source's sse_customer_key or {_SSE_VARIABLE}, and reach S3 by HTTPS"
        )

    def versions(self, key: str) -> Iterator[ObjectVersion]:
        with self._client.calling("s3:ListBucketVersions", self._arn) as s3:
            for page in s3.get_paginator("list_object_versions").paginate(Bucket=self.settings.bucket, Prefix=key):
                for item in page.get("Versions", ()):
                    # The key itself sorts first; its lock file, with many more versions, follows.
                    if item["Key"] != key:
                        return
                    yield ObjectVersion(item["VersionId"], item["LastModified"].timestamp())

    def next_events(self) -> AbstractContextManager[list[StateLocator]]:
        return self._queue.next_events() if self._queue else super().next_events()

    def look_up(self, key: str) -> list[Listed]:
        with closing(self._list(key)) as pages:
            return [item for item in next(pages) if item.key in (key, key + LOCK_ENDING)]

    def advice(self) -> Iterator[str]:
        if self._queue:
            self._queue.check()
            yield "its queue can be read; sqs:DeleteMessage was not tried, as that would take an event away"

    def close(self) -> None:
        self._client.close()


def _listed(item: dict[str, Any]) -> Listed:
    modified_at = item["LastModified"].timestamp()
    return Listed(item["Key"], f"{item.get('ETag')}:{modified_at}", item["Size"], modified_at)
