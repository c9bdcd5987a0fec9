"""The Microsoft Entra identity that the azurerm backend would sign in with."""

import base64
from functools import partial
from typing import Any

from azure import identity

from tfknot.errors import InputError
from tfknot.text import to_text
from tfknot_connectors import web
from tfknot_connectors.backends.backend_settings import BackendSettings
from tfknot_connectors.backends.base import SourceError


def identity_of(backend: BackendSettings, authority: str | None) -> Any:
    """In the engine's order. `authority` is the cloud's host for signing in, or None for the SDK's own."""
    tenant, client = _setting(backend, "tenant_id"), _setting_or_file(backend, "client_id")
    if tenant and client:
        encoded = _setting(backend, "client_certificate")
        path = ("client_certificate_path", "ARM_CLIENT_CERTIFICATE_PATH")
        if certificate := base64.b64decode(encoded) if encoded else backend.file(*path):
            password = _setting(backend, "client_certificate_password") or None
            return identity.CertificateCredential(
                tenant, client, certificate_data=certificate, password=password, authority=authority
            )
        if secret := _setting_or_file(backend, "client_secret"):
            return identity.ClientSecretCredential(tenant, client, secret, authority=authority)
        if backend.flag("use_oidc", "ARM_USE_OIDC") and (federated := _federated(backend, tenant, client, authority)):
            return federated
    if backend.flag("use_aks_workload_identity", "ARM_USE_AKS_WORKLOAD_IDENTITY"):
        return identity.WorkloadIdentityCredential(
            tenant_id=tenant or None, client_id=client or None, authority=authority
        )
    if backend.flag("use_msi", "ARM_USE_MSI"):
        backend.refuse("msi_endpoint", "ARM_MSI_ENDPOINT")
        return identity.ManagedIdentityCredential(client_id=client or None)
    return identity.DefaultAzureCredential(authority=authority)


def _federated(backend: BackendSettings, tenant: str, client: str, authority: str | None) -> Any:
    """With a token that is given, or one from Azure Pipelines or GitHub Actions. None where there is none."""
    if _setting_or_file(backend, "oidc_token"):
        read = partial(_setting_or_file, backend, "oidc_token")
        return identity.ClientAssertionCredential(tenant, client, read, authority=authority)
    bearer = _setting(backend, "oidc_request_token", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN")
    connection = backend.text("ado_service_connection_id") or _setting(
        backend, "ado_pipeline_service_connection_id", "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID"
    )
    if bearer and connection:
        return identity.AzurePipelinesCredential(
            tenant_id=tenant,
            client_id=client,
            service_connection_id=connection,
            system_access_token=bearer,
            authority=authority,
        )
    if bearer and (url := _setting(backend, "oidc_request_url", "ACTIONS_ID_TOKEN_REQUEST_URL")):
        return identity.ClientAssertionCredential(tenant, client, partial(_job_token, url, bearer), authority=authority)
    return None


def _job_token(url: str, bearer: str) -> str:
    asked = f"{url}{'&' if '?' in url else '?'}audience=api%3A%2F%2FAzureADTokenExchange"
    try:
        return str(web.request(asked, {"Authorization": f"Bearer {bearer}"}).json(dict)["value"])
    except (InputError, KeyError):
        raise SourceError("the backend's oidc_request_url gave no token: allow the job `id-token: write`") from None


def _setting(backend: BackendSettings, name: str, *other_variables: str) -> str:
    return backend.text(name, f"ARM_{name.upper()}", *other_variables) or ""


def _setting_or_file(backend: BackendSettings, name: str) -> str:
    path = f"{name}_file_path"
    return _setting(backend, name) or to_text(backend.file(path, f"ARM_{path.upper()}") or b"").strip()
