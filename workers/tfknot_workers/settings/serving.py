"""Where the service listens, whom it answers, and how it logs."""

import ipaddress
import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, DirectoryPath, Field, SecretStr

from tfknot.options import MIB
from tfknot_connectors.fields import Positive, Section, WebUrl


def _plain_path(url: str) -> str:
    _path_prefix(urlsplit(url).path)
    return url


def _split_address(listen: str) -> tuple[str, int]:
    host, colon, port = listen.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ValueError("must be a host and a port, such as 127.0.0.1:9787")
    return host.strip("[]") or "0.0.0.0", int(port)


def _address(listen: str) -> str:
    _split_address(listen)
    return listen


def _path_prefix(prefix: str) -> str:
    if not re.fullmatch(r"[\w./~-]*", prefix, re.ASCII):
        raise ValueError("needs a plain path, such as /tfknot")
    return f"/{prefix.strip('/')}".rstrip("/")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class ServingSettings(Section):
    """The settings of the HTTP server."""

    listen: Annotated[str, AfterValidator(_address)] = "127.0.0.1:9787"
    public_url: Annotated[WebUrl, AfterValidator(_plain_path)] | None = None
    path_prefix: Annotated[str, AfterValidator(_path_prefix)] = Field(
        default_factory=lambda fields: _path_prefix(urlsplit(fields.get("public_url") or "").path)
    )
    api_token: SecretStr | None = None
    allow_unauthenticated: bool = False
    predict_uploads: bool = False
    provider_tables: DirectoryPath | None = None

    max_upload_mib: Positive = 256
    requests_per_minute: int = Field(default=6000, ge=0)
    analyses_per_minute: int = Field(default=600, ge=0)

    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(lambda level: str(level).lower())
    ] = "info"
    log_format: Literal["text", "json"] = "text"

    @property
    def address(self) -> tuple[str, int]:
        return _split_address(self.listen)

    @property
    def base_url(self) -> str:
        """Where links in alerts start. It has no slash at its end."""
        if self.public_url:
            url = self.public_url.rstrip("/")
            return url if urlsplit(url).path else url + self.path_prefix
        host, port = self.address
        host = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        return f"http://{host}:{port}{self.path_prefix}"

    @property
    def max_upload_bytes(self) -> int:
        return int(self.max_upload_mib * MIB)
