"""AWS clients for a source, and their errors in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Literal

import boto3
import botocore.session
from botocore import exceptions
from botocore.config import Config
from botocore.credentials import AssumeRoleCredentialFetcher, DeferredRefreshableCredentials
from botocore.utils import parse_timestamp
from urllib3.exceptions import HTTPError

from tfknot_workers.settings import SourceSettings
from tfknot_workers.sources.base import DeniedError, SourceError

_Service = Literal["s3", "kms", "sqs"]

_EXPIRED = ("ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired", "InvalidToken", "InvalidAccessKeyId")
_CONFIG = Config(
    retries={"mode": "standard", "total_max_attempts": 3},
    connect_timeout=5,
    read_timeout=30,
    user_agent_extra="tfknot",
)
_ADVICE = {
    "NoSuchBucket": "the bucket does not exist; check its name, region and endpoint",
    "PermanentRedirect": "the bucket is in another region; set the source's region",
    "AuthorizationHeaderMalformed": "the bucket is in another region; set the source's region",
    "InvalidAccessKeyId": "the access key is not known",
    "SignatureDoesNotMatch": "the secret key is wrong",
    "ExpiredToken": "the credentials have expired",
    "RequestTimeTooSkewed": "this machine's clock is wrong",
    "AWS.SimpleQueueService.NonExistentQueue": "the queue does not exist",
    "SlowDown": "S3 is throttling requests",
}


class Client:
    """A boto3 client that is made when it is first needed."""

    def __init__(self, source: SourceSettings, service: _Service, endpoint: str | None = None) -> None:
        self._connect = partial(_connect, source, service, endpoint)
        self._client: Any = None

    @contextmanager
    def calling(self, permission: str, resource: str) -> Iterator[Any]:
        with _translated(permission, resource):
            self._client = self._client or self._connect()
            try:
                yield self._client
            except (exceptions.ClientError, exceptions.NoCredentialsError) as error:
                # Keys in a file do not refresh by themselves: a new client reads the file again.
                if not isinstance(error, exceptions.ClientError) or error_code(error) in _EXPIRED:
                    self._client = None
                raise

    def close(self) -> None:
        if self._client:
            self._client.close()


def _connect(source: SourceSettings, service: _Service, endpoint: str | None) -> Any:
    core = botocore.session.get_session()
    core.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_timestamp)
    keys = {} if source.role_arn else source.aws_keys
    if source.role_arn:
        # boto3 has no public way to give a session credentials that refresh.
        core._credentials = _role_credentials(source.role_arn, source)  # type: ignore[attr-defined]
    session = boto3.Session(botocore_session=core, profile_name=source.profile, region_name=source.region, **keys)
    try:
        return session.client(service, endpoint_url=endpoint, config=_CONFIG)
    except ValueError as error:
        if isinstance(error, exceptions.BotoCoreError):
            raise
        raise SourceError("endpoint_url or AWS_ENDPOINT_URL is not valid: write it like https://host:9000") from None


def _role_credentials(role_arn: str, source: SourceSettings) -> DeferredRefreshableCredentials:
    base = boto3.Session(profile_name=source.profile, region_name=source.region, **source.aws_keys)
    if not (credentials := base.get_credentials()):
        raise exceptions.NoCredentialsError

    def sts(service: Literal["sts"], **options: Any) -> Any:
        return base.client(service, **options, endpoint_url=source.sts_endpoint, config=_CONFIG)

    extra = {"RoleSessionName": "tfknot"} | ({"ExternalId": source.external_id} if source.external_id else {})
    fetcher = AssumeRoleCredentialFetcher(sts, credentials, role_arn, extra_args=extra)
    return DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")


def _timestamp(text: str) -> datetime:
    """botocore's general parser takes half the time of a listing."""
    try:
        return datetime.fromisoformat(text) if text.endswith("Z") else parsedate_to_datetime(text)
    except (AttributeError, ValueError):
        return parse_timestamp(text)


def error_code(error: exceptions.ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code", ""))


@contextmanager
def _translated(permission: str, resource: str) -> Iterator[None]:
    """Turn boto's errors into a SourceError that names what to mend. The server's own words are left out."""
    try:
        yield
    except exceptions.ClientError as error:
        code = error_code(error)
        if error.operation_name.startswith("AssumeRole"):
            raise SourceError(
                f"cannot assume the role ({code}): check sts:AssumeRole, the role's trust policy and external_id"
            ) from error
        if code in ("AccessDenied", "AccessDeniedException", "403", "AllAccessDisabled"):
            if "kms:Decrypt" in str(error):
                permission, resource = "kms:Decrypt", f"the KMS key of {resource}"
            raise DeniedError(f"access denied: allow {permission} on {resource}") from error
        raise SourceError(
            f"{permission} on {resource} failed: {_ADVICE.get(code, 'the server refused')} ({code})"
        ) from error
    except exceptions.NoCredentialsError as error:
        raise SourceError("no AWS credentials: set AWS_PROFILE or the access key variables, or use a role") from error
    except (exceptions.BotoCoreError, HTTPError) as error:
        raise SourceError(f"{permission} on {resource} failed: {error}") from error
