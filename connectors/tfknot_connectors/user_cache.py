"""Where the command line keeps what it has fetched or learnt."""

from collections.abc import Mapping
from pathlib import Path

import platformdirs


def user_cache(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("TFKNOT_CACHE_DIR") or platformdirs.user_cache_path("tfknot"))


def learnt_tables(environment: Mapping[str, str]) -> Path:
    """The folder that `tfknot learn` writes to, and in which a prediction looks."""
    return user_cache(environment) / "providers"
