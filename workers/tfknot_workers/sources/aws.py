"""AWS clients for a source, and their errors in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from email.utils import parsedate_to_datetime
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

EXPIRED = ("ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired", "InvalidToken", "InvalidAccessKeyId")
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
    "SlowDown": "S3 is throttling requests",
}


def client(source: SourceSettings, service: Literal["s3", "kms"]) -> Any:
    core = botocore.session.get_session()
    core.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_timestamp)
    if source.role_arn:
        # boto3 has no public way to give a session credentials that refresh.
        core._credentials = _role_credentials(source.role_arn, source)  # type: ignore[attr-defined]
    session = boto3.Session(botocore_session=core, profile_name=source.profile, region_name=source.region)
    endpoint = source.endpoint_url if service == "s3" else None
    try:
        return session.client(service, endpoint_url=endpoint, config=_CONFIG)
    except ValueError as error:
        if isinstance(error, exceptions.BotoCoreError):
            raise
        raise SourceError("endpoint_url or AWS_ENDPOINT_URL is not valid: write it like https://host:9000") from None


def _role_credentials(role_arn: str, source: SourceSettings) -> DeferredRefreshableCredentials:
    base = boto3.Session(profile_name=source.profile, region_name=source.region)
    if not (credentials := base.get_credentials()):
        raise exceptions.NoCredentialsError

    def sts(service: Literal["sts"], **options: Any) -> Any:
        # An S3-compatible server, such as MinIO, answers STS calls at the same address.
        own_endpoint = source.endpoint_url if ".amazonaws." not in (source.endpoint_url or "") else None
        return base.client(service, **options, endpoint_url=own_endpoint, config=_CONFIG)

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
def translated(permission: str, resource: str) -> Iterator[None]:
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
