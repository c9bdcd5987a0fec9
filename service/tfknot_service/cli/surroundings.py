"""Where a command's root module lies: for its ignore file, and for the paths and links in SARIF."""

import os
import re
from contextlib import suppress
from pathlib import Path

from tfknot import Artifact
from tfknot.readers.ignores import IGNORE_FILE
from tfknot.render import ReportSite

_UNIT_FILE = "terragrunt.hcl"


def root_folder(name: str, config: str | None, artifact: Artifact) -> Path | None:
    """None for a state from elsewhere, which need not belong to the working directory."""
    for given in filter(None, (config, name)):
        if os.path.isdir(given):  # noqa: PTH112 - Path.is_dir raises on a long name
            return Path(given)
    beside = Path(name).parent if os.path.isfile(name) else None  # noqa: PTH113
    # A plan is often saved away from its root module, which is then where the engine ran.
    if artifact.plan and not (beside and (any(beside.glob("*.tf")) or (beside / IGNORE_FILE).exists())):
        return Path()
    return beside


def ignore_file_in(folder: Path | None) -> Path | None:
    return folder / IGNORE_FILE if folder and (folder / IGNORE_FILE).is_file() else None


def site_of(folder: Path | None) -> ReportSite:
    url = os.environ.get("TFKNOT_URL", "").strip()
    # The file is uploaded, so an address that holds a password or a query stays out of it.
    site = ReportSite(service_url=url if re.fullmatch(r"https?://[^@?#\s]+", url) else "")
    # The working directory can be gone or unreadable, and no other format needs it.
    with suppress(OSError):
        root = (folder or Path()).resolve()
        top = next((parent for parent in (root, *root.parents) if (parent / ".git").exists()), None)
        top = top or (Path.cwd() if root.is_relative_to(Path.cwd()) else root)
        only_file = _UNIT_FILE if (root / _UNIT_FILE).exists() and not any(root.glob("*.tf")) else ""
        return site._replace(folder=root.relative_to(top).as_posix(), only_file=only_file)
    return site
