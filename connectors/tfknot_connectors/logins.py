"""The tokens that Terraform and OpenTofu would send to a registry or to HCP Terraform."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from tfknot.errors import InputError
from tfknot.hcl.parser import parse_hcl
from tfknot.options import MIB, Limits
from tfknot.readers.reader import read_file
from tfknot.text import to_utf8

_PREFIX = "TF_TOKEN_"
_LIMITS = Limits(size=MIB)


def login_tokens(environment: Mapping[str, str]) -> dict[str, str]:
    """By host. A variable outranks every file, and a later file an earlier one."""
    found = [login for path in _files(environment) for login in _logins_in(path)]
    for name, token in environment.items():
        if name.startswith(_PREFIX):
            found.append((name.removeprefix(_PREFIX).replace("__", "-").replace("_", "."), token))
    return {
        host.lower().removesuffix(":443"): token.strip() for host, token in found if token and isinstance(token, str)
    }


def token_variable(host: str) -> str:
    return _PREFIX + host.replace("-", "__").replace(".", "_")


def _files(environment: Mapping[str, str]) -> Iterator[Path]:
    """Those of both engines. A file that a variable names is the only one, so what `login` saved is then not read."""
    if named := environment.get("TF_CLI_CONFIG_FILE") or environment.get("TERRAFORM_CONFIG"):
        yield Path(named)
        return
    home = Path(environment.get("HOME") or os.path.expanduser("~"))  # noqa: PTH111 (it never raises)
    opentofu = [Path(xdg, "opentofu")] if (xdg := environment.get("XDG_CONFIG_HOME")) else []
    yield from (*(folder / "tofurc" for folder in opentofu), home / ".terraformrc", home / ".tofurc")
    for folder in (*opentofu, home / ".terraform.d"):
        with suppress(OSError):
            yield from sorted(path for path in folder.iterdir() if path.name.endswith((".tfrc", ".tfrc.json")))


def _logins_in(path: Path) -> list[tuple[str, object]]:
    """Like the engines, tfknot goes on without a file that it cannot read. The error could quote a token."""
    with suppress(InputError, ValueError, LookupError, TypeError, AttributeError):
        text = to_utf8(read_file(path, _LIMITS))
        if text.lstrip().startswith(b"{"):
            return [(host, login.get("token")) for host, login in json.loads(text)["credentials"].items()]
        blocks = parse_hcl(text, path.name, _LIMITS).children("credentials")
        return [(block.labels[0], block.get("token")) for block in blocks]
    return []
