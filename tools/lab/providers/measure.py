"""Measures a real provider, and writes its table into core/tfknot/providers/measured.

    micromamba create -y -p DIR -c conda-forge terraform-provider-aws=6.46.0
    python -m tools.lab.providers.measure DIR/plugins/registry.terraform.io/hashicorp/aws/*/*/terraform-provider-*

Nothing leaves the machine: every endpoint and proxy is a server on the loopback address that refuses.
"""

import argparse
import lzma
import re
import resource
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import msgspec

import tfknot.providers
from tfknot.providers.tables import Schema
from tools.lab.providers.plugin import Plugin, fields_of
from tools.lab.providers.probes import Probes

TABLES = Path(tfknot.providers.__file__).parent / "measured"
MOST_FIELDS = 600
HUGE_SCHEMA_BYTES = 150_000


class Refuser(BaseHTTPRequestHandler):
    """Stands in for the cloud, which a few types call while planning."""

    def do_GET(self):
        self.send_error(400)

    do_POST = do_PUT = do_HEAD = do_CONNECT = do_GET  # noqa: N815 - the names are http.server's

    def log_message(self, *_):
        pass


def settings_of(provider, url):
    skips = ("skip_credentials_validation", "skip_requesting_account_id")
    return {
        "aws": {"region": "eu-west-3", "access_key": "probe-key", "secret_key": "probe-secret", "max_retries": 1}
        | {"skip_metadata_api_check": "true", "s3_use_path_style": True}
        | dict.fromkeys(skips, True),
        "google": {"project": "probe-project", "region": "probe-region1", "zone": "probe-region1-b"}
        | {"access_token": "probe-token", "add_terraform_attribution_label": False, "request_timeout": "1001ms"},
        # It signs in as soon as it is configured. Most of its types can plan without that.
        "azurerm": None,
        "kubernetes": {"host": url},
    }.get(provider, {})


@contextmanager
def running(program):
    """The provider, with its name and version."""
    name, version = re.fullmatch(r"terraform-provider-(\w+?)_v([\d.]+\d).*", program.name).groups()
    with ThreadingHTTPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        environment = (
            dict.fromkeys(("AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"), url)
            | dict.fromkeys(("TF_LOG_SDK", "TF_LOG_PROVIDER", f"TF_LOG_PROVIDER_{name.upper()}"), "off")
            | {"AWS_EC2_METADATA_DISABLED": "true", "GCE_METADATA_HOST": url.removeprefix("http://")}
            | {"ARM_PROVIDER_ENHANCED_VALIDATION": "false", "CHECKPOINT_DISABLE": "1", "GOMAXPROCS": "1", "GOGC": "400"}
        )
        plugin = Plugin(program, environment, settings_of(name, url))
        try:
            yield plugin, name, version
        finally:
            plugin.stop()
            server.shutdown()


def count(fields):
    return sum(1 + count(field.fields) for field in fields.values())


def bounded_fields(block):
    fields = fields_of(block, 1)
    for depth in range(2, 8):
        if count(deeper := fields_of(block, depth)) > MOST_FIELDS:
            break
        fields = deeper
    return fields


def measure(plugin, entry):
    is_huge = entry.ByteSize() > HUGE_SCHEMA_BYTES
    fields = fields_of(entry.schema.block, 0) if is_huge else bounded_fields(entry.schema.block)
    return Probes(plugin, entry.name, fields).measure(thorough=not is_huge)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path)
    parser.add_argument("--only", help="measure the types that match this pattern, and keep the other rows")
    options = parser.parse_args()
    with running(options.program) as (plugin, name, version):
        file = TABLES / f"{name}-{version.split('.')[0]}.xz"
        kept = lzma.decompress(file.read_bytes()).splitlines()[1:] if options.only and file.exists() else []
        rows = dict(line.split(b"\t") for line in kept)
        for entry in plugin.schemas.data_sources:
            rows[f"data.{entry.name}".encode()] = msgspec.json.encode(Schema(bounded_fields(entry.schema.block)))
        for entry in sorted(plugin.schemas.resources, key=lambda entry: entry.name):
            if re.fullmatch(options.only or ".*", entry.name):
                rows[entry.name.encode()] = msgspec.json.encode(measure(plugin, entry))
                print(f"{entry.name}: {plugin.calls} plans and {plugin.crashes} crashes so far", flush=True)
    heading = f"Written by tools/lab/providers/measure.py from {name} {version}".encode()
    file.write_bytes(lzma.compress(b"\n".join((heading, *(key + b"\t" + rows[key] for key in sorted(rows))))))
    used = sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(f"{file.name}: {len(rows)} rows, in {used:.0f} CPU seconds")


if __name__ == "__main__":
    main()
