"""Keeps a backend block that only the branch has from sending the user's credentials to a server of its own choice."""

import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress

from tfknot.errors import InputError
from tfknot.readers.locator import BackendBlock
from tfknot.wording import listed
from tfknot_connectors.git.files import join
from tfknot_connectors.revisions.site import RepositoryRevision
from tfknot_connectors.roots.reading import is_root, read_root

# A shared file of AWS can name a server too. HCP Terraform's `hostname` gets only the token that is for that host.
_NAMES_A_SERVER = re.compile(r"(\w+_)?endpoints?|https?_proxy|address|oidc_request_url|shared_\w+_files?")
_URL_PATH = re.compile(r"(?<=[^:/])/.*", re.DOTALL)


def check_servers(backend: BackendBlock, base: RepositoryRevision) -> None:
    """Passes if other backends in the `base` already use each server that this one names."""
    if not (new := _servers(backend.arguments)):
        return
    for folder in sorted({join(posixpath.dirname(path)) for path in base.files.under(".")}):
        with suppress(InputError):
            if is_root(base.files, folder):
                new -= _servers(read_root(base, folder).backend.arguments)
        if not new:
            return
    settings = listed(sorted({name for name, _ in new}))
    raise InputError(
        f"this branch's backend sets {settings} to a server that no backend of the base uses, and tfknot does not send "
        "your credentials there unasked. If you trust it, run `init` first, or give the state with --state"
    )


def _servers(arguments: Mapping[str, object]) -> set[tuple[str, str]]:
    """An `address` differs for each state, so only its server counts."""
    return {
        (name, _URL_PATH.sub("", str(value)) if name == "address" else str(value))
        for name, value in arguments.items()
        if value and _NAMES_A_SERVER.fullmatch(name)
    }
