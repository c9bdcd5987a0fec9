"""Where .ci/install-tools put the real programs."""

import os
import shutil
from pathlib import Path

_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
TOOLS = Path(os.environ.get("REAL_TOOLS_DIR", _CACHE / "tfknot-tools"))
PROVIDER_MIRROR = TOOLS / "mirror"


def program(name):
    """A server or a tool by name, such as `minio` or `promtool`."""
    for folder in (
        "terragrunt/bin",
        "servers/bin",
        "kubernetes/bin",
        "hadolint/bin",
        "prometheus/usr/bin",
        "node/bin",
        "azurite/node_modules/.bin",
    ):
        if (TOOLS / folder / name).exists():
            return TOOLS / folder / name
    if found := shutil.which(name):
        return Path(found)
    raise FileNotFoundError(f"{name} is not installed: run .ci/install-tools")


def engine_program(engine):
    """The binary of an engine spelled like `terraform@1.10.3` or `opentofu@1.11.5`."""
    name, version = engine.split("@")
    path = TOOLS / f"{name}-{version}" / "bin" / ("tofu" if name == "opentofu" else "terraform")
    if not path.exists():
        raise FileNotFoundError(f"{engine} is not installed: run .ci/install-tools")
    return path
