"""What the engine would take from the environment and the user's own files."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import platformdirs
from msgspec import Struct

from tfknot.errors import InputError
from tfknot.options import Variables
from tfknot_workers.repositories.git.remotes import Credentials
from tfknot_workers.repositories.modules.cache import Modules
from tfknot_workers.repositories.modules.hosts import Hosts
from tfknot_workers.repositories.roots.arguments import flags_in, variables_in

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


def user_variables(given: Variables, folder: Path) -> Variables:
    """Adds those of `TF_CLI_ARGS_plan`. A var file may be named from the root module, as after `-chdir`."""
    extra = variables_in(_words(given.environment, "plan"))
    files = [folder / file for file in extra.files]
    files += [Path(file).absolute() if Path(file).exists() else folder / file for file in given.files]
    assignments = (*extra.assignments, *given.assignments)
    return Variables(files=tuple(files), assignments=assignments, environment=given.environment)


def user_addresses(environment: Mapping[str, str], flag: str) -> list[str]:
    """Those of `-replace` or `-target`."""
    return flags_in(_words(environment, "plan"), flag)[flag]


def user_backend_config(environment: Mapping[str, str]) -> list[str]:
    return flags_in(_words(environment, "init"), "backend-config")["backend-config"]


def _words(environment: Mapping[str, str], command: str) -> list[str]:
    names = ("TF_CLI_ARGS", f"TF_CLI_ARGS_{command}")
    try:
        return [word for name in names for word in shlex.split(environment.get(name, ""))]
    except ValueError:
        raise InputError(f"{' or '.join(names)} has a quote that is not closed") from None
