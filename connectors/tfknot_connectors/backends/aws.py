"""AWS clients for a source, and their errors in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

import botocore.session
from botocore import credentials, exceptions
from botocore.config import Config
from botocore.utils import parse_timestamp
from urllib3.exceptions import HTTPError

from tfknot.errors import EncryptedError
from tfknot_connectors.backends.base import SourceError, refusal

_Service = Literal["s3", "kms", "sqs"]

_EXPIRED = ("ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired", "InvalidToken", "InvalidAccessKeyId")
_CONFIG = Config(
    retries={"mode": "standard", "total_max_attempts": 3},
    connect_timeout=5,
    read_timeout=30,
    user_agent_extra="tfknot",
    # The server checks them too, and a scan makes thousands of requests of one form.
    parameter_validation=False,
)
_NO_CREDENTIALS = "no AWS credentials: set AWS_PROFILE or the access key variables, or use a role"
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


@dataclass(frozen=True, repr=False)
class IamRole:
    """An IAM role to assume: with a web identity token, or else with the credentials that are at hand."""

    arn: str
    options: Mapping[str, Any]
    """By their names in STS. Empty ones are left out."""
    web_identity_token: str | None = None


@dataclass(frozen=True, repr=False)
class AwsAccess:
    """Where requests to AWS go, and in whose name. What it leaves open, the SDK finds as it always does."""

    region: str | None = None
    sts_region: str | None = None
    endpoints: Mapping[str, str | None] = field(default_factory=dict)
    """By service."""
    keys: tuple[str | None, str | None, str | None] = (None, None, None)
    """The access key, the secret key and the session token."""
    roles: Sequence[IamRole] = ()
    """Each is assumed from the one before."""
    session_variables: Mapping[str, str | None] = field(default_factory=dict)
    asks_metadata_service: bool = True
    allowed_accounts: Sequence[str] = ()
    forbidden_accounts: Sequence[str] = ()
    config: Mapping[str, Any] = field(default_factory=dict)
    verify: bool | str | None = None
    """A file of certificates, or False to trust any server."""
    proxies: Mapping[str, str] = field(default_factory=dict)
    no_proxy: str | None = None


class AwsClient:
    """A client of one AWS service, which is made when it is first needed."""

    def __init__(self, access: AwsAccess, service: _Service) -> None:
        self._access, self._service = access, service
        self._client: Any = None

    @contextmanager
    def calling(self, permission: str, resource: str) -> Iterator[Any]:
        """Turns boto's errors into a SourceError that names what to mend."""
        try:
            self._client = self._client or _connect(self._access, self._service)
            yield self._client
        except exceptions.ClientError as error:
            if error_code(error) in _EXPIRED:
                # Keys in a file do not refresh by themselves: a new client reads the file again.
                self._client = None
            raise _refusal(error, permission, resource) from error
        except exceptions.NoCredentialsError as error:
            self._client = None
            raise SourceError(_NO_CREDENTIALS) from error
        except (exceptions.BotoCoreError, HTTPError) as error:
            raise SourceError(f"{permission} on {resource} failed: {error}") from error

    def close(self) -> None:
        if self._client:
            self._client.close()


class _Session(botocore.session.Session):
    """Its clients all follow the `AwsAccess`, also those that the SDK makes for a profile's role or SSO."""

    def __init__(self, access: AwsAccess) -> None:
        super().__init__()
        self._access = access
        self.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_timestamp)
        for name, value in access.session_variables.items():
            if value:
                self.set_config_variable(name, value)

    def create_client(self, service_name: str, region_name: str | None = None, **options: Any) -> Any:  # type: ignore[override]
        access = self._access
        region = (access.sts_region if service_name == "sts" else None) or region_name or access.region
        config = _CONFIG.merge(Config(**access.config)).merge(options.pop("config", None) or Config())
        options |= {"endpoint_url": access.endpoints.get(service_name), "verify": access.verify}
        client = super().create_client(service_name, region, config=config, **options)
        if not access.proxies and not access.no_proxy:
            return client
        from requests.utils import get_environ_proxies, should_bypass_proxies

        # Only a client knows the address that `no_proxy` is held against.
        url = client.meta.endpoint_url
        is_direct = should_bypass_proxies(url, access.no_proxy)
        proxies = {} if is_direct else {**get_environ_proxies(url, access.no_proxy), **access.proxies}
        return super().create_client(service_name, region, config=config.merge(Config(proxies=proxies)), **options)


class _RoleProvider(credentials.CredentialProvider):
    """Gives the credentials of a role, which renew themselves."""

    def __init__(self, role: IamRole, base: _Session) -> None:
        self._role, self._base = role, base

    def load(self) -> Any:
        role, sts = self._role, self._base.create_client
        options = {"RoleSessionName": "tfknot"} | {name: value for name, value in role.options.items() if value}
        fetcher: credentials.BaseAssumeRoleCredentialFetcher
        if token := role.web_identity_token:
            fetcher = credentials.AssumeRoleWithWebIdentityCredentialFetcher(sts, lambda: token, role.arn, options)
        elif own := self._base.get_credentials():
            fetcher = credentials.AssumeRoleCredentialFetcher(sts, own, role.arn, options)
        else:
            return None
        return credentials.DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")


def _connect(access: AwsAccess, service: _Service) -> Any:
    session = _Session(access)
    access_key, secret_key, token = access.keys
    if access_key and secret_key:
        session.set_credentials(access_key, secret_key, token)
    elif access_key or secret_key:
        raise SourceError("access_key and secret_key go together: set both, or neither")
    if not access.asks_metadata_service:
        session.get_component("credential_provider").remove("iam-role")
    for role in access.roles:
        provider, session = _RoleProvider(role, session), _Session(access)
        session.register_component("credential_provider", credentials.CredentialResolver([provider]))
    try:
        _check_account(session, access)
        return session.create_client(service)
    except ValueError as error:
        if isinstance(error, exceptions.BotoCoreError):
            raise
        raise SourceError(
            "the endpoint, endpoint_url or AWS_ENDPOINT_URL is not valid: write it like https://host:9000"
        ) from None


def _check_account(session: _Session, access: AwsAccess) -> None:
    if not access.allowed_accounts and not access.forbidden_accounts:
        return
    account = session.create_client("sts").get_caller_identity()["Account"]
    if account in access.forbidden_accounts or (access.allowed_accounts and account not in access.allowed_accounts):
        setting = "allowed_account_ids" if access.allowed_accounts else "forbidden_account_ids"
        raise SourceError(f"the AWS credentials are of the account {account}, which the backend's {setting} rules out")


def _timestamp(text: str) -> datetime:
    """botocore's general parser takes half the time of a listing."""
    try:
        return datetime.fromisoformat(text) if text.endswith("Z") else parsedate_to_datetime(text)
    except (AttributeError, ValueError):
        return parse_timestamp(text)


def error_code(error: exceptions.ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code", ""))


def _refusal(error: exceptions.ClientError, permission: str, resource: str) -> SourceError:
    """The server's own words are left out."""
    code, action = error_code(error), error.operation_name
    if action.startswith("AssumeRole"):
        proof = "the token" if "WebIdentity" in action else "external_id"
        return SourceError(f"cannot assume the role ({code}): check sts:{action}, its trust policy and {proof}")
    if code in ("AccessDenied", "AccessDeniedException", "403", "AllAccessDisabled"):
        if "kms:Decrypt" in str(error):
            permission, resource = "kms:Decrypt", f"the KMS key of {resource}"
        return refusal(403, permission, resource)
    return SourceError(f"{permission} on {resource} failed: {_ADVICE.get(code, 'the server refused')} ({code})")


def kms_decrypt(client: AwsClient, wrapped: bytes, context: dict[str, str]) -> bytes:
    with client.calling("kms:Decrypt", "the state's key") as kms:
        try:
            plain: bytes = kms.decrypt(CiphertextBlob=wrapped, EncryptionContext=context)["Plaintext"]
        except exceptions.ClientError as error:
            if error_code(error) in ("InvalidCiphertextException", "IncorrectKeyException"):
                raise EncryptedError("it is encrypted, with a key that KMS in this region does not know") from None
            raise
    return plain
