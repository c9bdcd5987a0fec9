"""What the engine would take from the environment and the user's own files."""

import re
from collections.abc import Mapping, Sequence

from tfknot_connectors.arguments import arguments_for, options_in
from tfknot_connectors.logins import login_tokens
from tfknot_connectors.modules.cache import Modules
from tfknot_connectors.modules.hosts import Hosts
from tfknot_connectors.user_cache import user_cache


def user_modules(allowed: Sequence[str], environment: Mapping[str, str]) -> Modules:
    """With the engines' own tokens for registries, and the user's own access to git."""
    allowed = allowed or re.findall(r"[^,\s]+", environment.get("TFKNOT_MODULE_HOSTS", ""))
    hosts = Hosts(allowed, setting="--module-host", registry_tokens=login_tokens(environment))
    return Modules(user_cache(environment), hosts, as_user=True)


def user_backend_config(environment: Mapping[str, str]) -> list[str]:
    return [value for name, value in options_in(arguments_for("init", environment)) if name == "backend-config"]
