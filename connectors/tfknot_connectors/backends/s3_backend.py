"""Where the S3 backend sends its requests, and in whose name."""

import os
from typing import Any

from tfknot.errors import InputError
from tfknot.text import to_text
from tfknot_connectors.backends.aws import AwsAccess, IamRole
from tfknot_connectors.backends.backend_settings import BackendSettings, with_scheme
from tfknot_connectors.errors import PIPE_IT

_RUNS = b"credential_process"


def access_of(backend: BackendSettings) -> AwsAccess:
    bundle = backend.text("custom_ca_bundle")
    http_proxy = backend.text("http_proxy")
    proxies = {"http": http_proxy, "https": backend.text("https_proxy") or http_proxy}
    config: dict[str, Any] = {name: backend.flag(name) for name in ("use_fips_endpoint", "use_dualstack_endpoint")}
    if backend:
        by_path = backend.flag("use_path_style") or backend.flag("force_path_style")
        config["s3"] = {"addressing_style": "path" if by_path else "virtual"}
    return AwsAccess(
        region=backend.text("region", "AWS_REGION"),
        sts_region=backend.text("sts_region"),
        endpoints=_endpoints(backend),
        keys=(backend.text("access_key"), backend.text("secret_key"), backend.text("token")),
        roles=tuple(filter(None, (_web_identity_role(backend) or _terragrunt_role(backend), _assumed_role(backend)))),
        session_variables={
            "profile": backend.text("profile"),
            "credentials_file": _shared_file(backend, "shared_credentials_file"),
            "config_file": _shared_file(backend, "shared_config_file", "AWS_SHARED_CONFIG_FILE"),
            "ec2_metadata_service_endpoint": backend.text(
                "ec2_metadata_service_endpoint", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_URL"
            ),
            "ec2_metadata_service_endpoint_mode": backend.text("ec2_metadata_service_endpoint_mode"),
        },
        asks_metadata_service=not backend.flag("skip_metadata_api_check"),
        allowed_accounts=backend.texts("allowed_account_ids"),
        forbidden_accounts=backend.texts("forbidden_account_ids"),
        config={name: value for name, value in config.items() if value is not None},
        verify=False if backend.flag("insecure") else bundle and str(backend.path(bundle)),
        proxies={scheme: proxy for scheme, proxy in proxies.items() if proxy},
        no_proxy=backend.text("no_proxy"),
    )


def _endpoints(backend: BackendSettings) -> dict[str, str]:
    """The SDK itself reads AWS_ENDPOINT_URL, which comes after all of these."""
    named = backend.block("endpoints")
    found = {
        "s3": named.text("s3") or backend.text("endpoint", "AWS_ENDPOINT_URL_S3", "AWS_S3_ENDPOINT"),
        "sts": named.text("sts") or backend.text("sts_endpoint", "AWS_ENDPOINT_URL_STS", "AWS_STS_ENDPOINT"),
        "sso": named.text("sso"),
    }
    return {service: with_scheme(endpoint) for service, endpoint in found.items() if endpoint}


def _shared_file(backend: BackendSettings, name: str, *variables: str) -> str | None:
    """The backend takes a list of files and passes over those that are missing. The SDK reads one."""
    paths = [backend.path(text) for text in backend.texts(f"{name}s") or [backend.text(name, *variables) or ""] if text]
    present = [path for path in paths if path.is_file()]
    if len(present) > 1:
        raise InputError(
            f"tfknot reads only one of the backend's {name}s: name one with --backend-config, or {PIPE_IT}"
        )
    # A pull request can edit a file in the checkout, and so choose the program.
    for path in present:
        if not path.resolve().is_relative_to(backend.path("~/.aws").resolve()) and _RUNS in path.read_bytes().lower():
            raise InputError(f"tfknot runs no credential_process from {name}s outside ~/.aws: {PIPE_IT}")
    return next(map(str, present or paths), None)


def _web_identity_role(backend: BackendSettings) -> IamRole | None:
    if not (block := backend.block("assume_role_with_web_identity")):
        return None
    arn, token = block.text("role_arn", "AWS_ROLE_ARN"), block.text("web_identity_token")
    if not token and not block.text("web_identity_token_file"):
        token = block.text("web_identity_token", "AWS_WEB_IDENTITY_TOKEN")
    token = token or to_text(block.file("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE") or b"").strip()
    if not arn or not token:
        raise InputError("the backend's assume_role_with_web_identity needs a role_arn, and a token or its file")
    options = {"RoleSessionName": block.text("session_name", "AWS_ROLE_SESSION_NAME"), **_policies(block)}
    return IamRole(arn, options, token)


def _terragrunt_role(backend: BackendSettings) -> IamRole | None:
    """Terragrunt puts the keys of a unit's `iam_role` in the environment, so the backend's own identity outranks it."""
    if backend.text("profile") or backend.text("access_key") or not (arn := backend.text("iam_role")):
        return None
    token = backend.text("iam_web_identity_token")
    # It is the token, or the file that holds it.
    if token and os.path.isfile(backend.path(token)):  # noqa: PTH113 - Path.is_file raises on a long name
        token = to_text(backend.file("iam_web_identity_token") or b"").strip()
    return IamRole(arn, {"RoleSessionName": backend.text("iam_assume_role_session_name")}, token)


def _assumed_role(backend: BackendSettings) -> IamRole | None:
    """Before the `assume_role` block, its settings stood in the backend itself, some with a prefix."""
    block, prefix = (nested, "") if (nested := backend.block("assume_role")) else (backend, "assume_role_")
    if not (arn := block.text("role_arn")):
        return None
    options = {
        "RoleSessionName": block.text("session_name"),
        "ExternalId": block.text("external_id"),
        "SourceIdentity": block.text("source_identity"),
        "Tags": [{"Key": key, "Value": str(value)} for key, value in block.block(f"{prefix}tags").items()],
        "TransitiveTagKeys": block.texts(f"{prefix}transitive_tag_keys"),
        **_policies(block, prefix),
    }
    return IamRole(arn, options)


def _policies(block: BackendSettings, prefix: str = "") -> dict[str, Any]:
    arns = [{"arn": arn} for arn in block.texts(f"{prefix}policy_arns")]
    return {"Policy": block.text(f"{prefix}policy"), "PolicyArns": arns}
