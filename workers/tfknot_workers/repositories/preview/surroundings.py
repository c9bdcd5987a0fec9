"""What the engine would take from the environment and the user's own files."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs
from msgspec import Struct

from tfknot_workers.repositories.git.remotes import Credentials
from tfknot_workers.repositories.modules.cache import Modules
from tfknot_workers.repositories.modules.hosts import Hosts
from tfknot_workers.repositories.roots.arguments import arguments_for, options_in

_TOKEN_PREFIX = "TF_TOKEN_"


class _Login(Struct):
    token: str = ""


class _Logins(Struct):
    credentials: dict[str, _Login] = {}


def user_modules(allowed: Sequence[str], environment: Mapping[str, str]) -> Modules:
    """With the registry tokens of `terraform login` and `TF_TOKEN_*`, and the user's own access to git."""
    tokens = {}
    with suppress(OSError, RuntimeError, msgspec.DecodeError):
        saved = Path("~/.terraform.d/credentials.tfrc.json").expanduser().read_bytes()
        tokens = {host: login.token for host, login in msgspec.json.decode(saved, type=_Logins).credentials.items()}
    for name, token in environment.items():
        if name.startswith(_TOKEN_PREFIX):
            tokens[name.removeprefix(_TOKEN_PREFIX).replace("__", "-").replace("_", ".")] = token
    allowed = allowed or re.findall(r"[^,\s]+", environment.get("TFKNOT_MODULE_HOSTS", ""))
    hosts = Hosts(allowed, {host.lower(): Credentials(token) for host, token in tokens.items()}, "--module-host")
    cache = Path(environment.get("TFKNOT_CACHE_DIR") or platformdirs.user_cache_path("tfknot"))
    return Modules(cache, hosts, as_user=True)


def user_backend_config(environment: Mapping[str, str]) -> list[str]:
    return [value for name, value in options_in(arguments_for("init", environment)) if name == "backend-config"]
