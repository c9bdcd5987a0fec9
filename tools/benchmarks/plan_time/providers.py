"""What a real provider adds to a plan, as against the built-in one. Nothing here calls a cloud."""

import tempfile
from pathlib import Path

from tools.lab.driver import Workspace

_OFFLINE = """
  region = "eu-west-1"
  access_key = "test"
  secret_key = "test"
  skip_credentials_validation = true
  skip_requesting_account_id = true
  skip_metadata_api_check = true
"""
# For each provider: its settings, a type, and that type's arguments, of which one takes a text.
_PROVIDERS = {
    "terraform": ("", "terraform_data", "input = {}"),
    "null": ("", "null_resource", "triggers = {{ text = {} }}"),
    "aws": (_OFFLINE, "aws_iam_role", "description = {}\nassume_role_policy = jsonencode({{ Statement = [] }})"),
}


def _configuration(provider, configurations=1, instances=1, readers=0):
    settings, kind, arguments = _PROVIDERS[provider]
    lines = ['terraform {\nrequired_providers {\naws = { version = "~> 5.0" }\n}\n}'] if provider == "aws" else []
    for n in range(configurations):
        body = arguments.format('"text"')
        lines.append(f'provider "{provider}" {{\nalias = "p{n}"\n{settings}}}')
        lines.append(f'resource "{kind}" "b{n}" {{\nprovider = {provider}.p{n}\ncount = {instances}\n{body}\n}}')
    if readers:
        lines.append(f'resource "terraform_data" "reader" {{\ncount = {readers}\ninput = {kind}.b0[0].id\n}}')
    return "\n".join(lines)


def _seconds(engine, mirror, provider, **sizes):
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(engine, folder)
        workspace.environment["GOMAXPROCS"] = "2"
        settings = f'provider_installation {{\n  filesystem_mirror {{ path = "{Path(mirror).resolve()}" }}\n}}\n'
        Path(workspace.environment["TF_CLI_CONFIG_FILE"]).write_text(settings)
        workspace.write({"main.tf": _configuration(provider, **sizes)})
        return workspace.must("plan", "-out=plan").cpu_seconds


def compare(mirror, engine="terraform@1.10.3"):
    """`mirror` is a filesystem mirror with hashicorp/aws 5 and hashicorp/null."""
    for provider in _PROVIDERS:
        one, aliased, many, read = (
            _seconds(engine, mirror, provider, **sizes)
            for sizes in ({}, {"configurations": 4}, {"instances": 400}, {"instances": 400, "readers": 200})
        )
        print(
            f"{provider}: {one:.2f} s to start, {(aliased - one) / 3:.2f} s for each further configuration, "
            f"{(many - one) / 400 * 1e3:.1f} ms for each instance, "
            f"{(read - many) / (400 * 200) * 1e6:.0f} µs for each instance that a reference rebuilds",
            flush=True,
        )
