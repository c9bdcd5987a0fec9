"""What a provider is given while it is measured: no credentials, and no address but that of a server that refuses."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

MARK = "123456789012"
"""Is part of made-up values, so that what a provider derives from them is not taken for a default."""


@dataclass(frozen=True)
class OfflineSetup:
    """The environment and the settings of one provider."""

    url: str
    """Of the server that refuses."""
    settings: dict[str, Any] | None
    """None for a provider that is never configured."""

    def environment(self, home: Path) -> dict[str, str]:
        """All of it: nothing is taken from the user's own."""
        return (
            dict.fromkeys(("HOME", "TMPDIR", "USERPROFILE", "TMP"), str(home))
            | dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "AWS_ENDPOINT_URL"), self.url)
            | dict.fromkeys(("TF_LOG_SDK", "TF_LOG_PROVIDER"), "off")
            | {"AWS_EC2_METADATA_DISABLED": "true", "GCE_METADATA_HOST": self.url.removeprefix("http://")}
            | {"ARM_PROVIDER_ENHANCED_VALIDATION": "false", "CHECKPOINT_DISABLE": "1"}
            # One request is asked at a time, so more threads and early garbage collection only cost.
            | {"GOMAXPROCS": "1", "GOGC": "400"}
        )

    def furnish(self, home: Path) -> None:
        """Helm's provider loads a release's chart while it plans, so the probes name these two."""
        for name in ("chart-a", "chart-b") if "kubernetes" in (self.settings or {}) else ():
            (home / name).mkdir()
            (home / name / "Chart.yaml").write_text(f"apiVersion: v2\nname: {name}\nversion: 1.0.{MARK}\n")

    def settings_for(self, names: Iterable[str]) -> dict[str, Any]:
        """`names` are all that the provider has. Google's has one for the address of each service."""
        endpoints = (name for name in names if name.endswith("_custom_endpoint"))
        return dict.fromkeys(endpoints, f"{self.url}/v1/") | (self.settings or {})


def known_settings(source: str, url: str) -> dict[str, Any] | None:
    """Any other provider stays unconfigured, since it would sign in to its real service. So would Azure's."""
    skipped = ("skip_credentials_validation", "skip_requesting_account_id", "skip_metadata_api_check")
    aws = {"region": "eu-west-3", "access_key": "probe-key", "secret_key": "probe-secret", "max_retries": 1}
    google = {"project": "probe-project", "region": "probe-region1", "zone": "probe-region1-b"}
    token = {"access_token": "probe-token", "add_terraform_attribution_label": False, "request_timeout": "1001ms"}
    known: dict[str, dict[str, Any]] = {
        "hashicorp/aws": aws | dict.fromkeys((*skipped, "s3_use_path_style"), True),
        "hashicorp/google": google | token,
        "hashicorp/google-beta": google | token,
        "hashicorp/kubernetes": {"host": url},
        "hashicorp/helm": {"kubernetes": {"host": url}},
    }
    return known.get(source)


class _Refuser(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_error(400)

    do_POST = do_PUT = do_HEAD = do_CONNECT = do_GET  # noqa: N815 - the names are http.server's

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def refusing_server() -> Iterator[str]:
    """Stands in for the cloud, which a few types call while they plan. Gives its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Refuser) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
