"""What a key's place in a source says about it."""

import re
from pathlib import PurePosixPath
from typing import Literal

from tfknot_connectors.backends.source import SourceSettings
from tfknot_connectors.placeholders import PLACEHOLDER, filled

_PLAN_NAME = re.compile(r"(\.tfplan|(^|/)(tf)?plan)(\.(json|bin|out|tar|gz|zip))*$")
_STATE_NAME = re.compile(r"\.tfstate(env:[^/]+|(\.(json|gz))*)$")
_ARCHIVE_NAME = re.compile(r"\.(zip|jar|tar|t?gz|whl)$")
_BURRITO = re.compile(r"(^|/)layers/[^/]+/[^/]+/[^/]+/\d+/plan\.")
_PULL_REQUEST = (
    re.compile(r"(?:^|[/_.-])(?:pr|mr|pull)[/_-]?(\d+)(?=[/_.-])", re.IGNORECASE),
    re.compile(r"/(\d{1,7})/([^/]+)/(?:.*/)?(?:[^/]*-)?\2\.(?:tfplan|json)$"),  # Atlantis
    re.compile(r"(?:^|/)[^/]+-[^/]+?-(\d{1,7})-[^/]+\.tfplan$"),  # Digger
)


def kind_by_name(key: str) -> Literal["state", "plan", "archive"] | None:
    """Only for an object that cannot be read; otherwise content decides."""
    if _PLAN_NAME.search(key):
        return "plan"
    return "state" if _STATE_NAME.search(key) else "archive" if _ARCHIVE_NAME.search(key) else None


def proposal(key: str) -> str:
    """The pull request that a plan belongs to. Plans of different ones do not supersede each other."""
    if _BURRITO.search(key):
        return ""
    return next((match[1] for pattern in _PULL_REQUEST if (match := pattern.search(key))), "")


def commit(key: str) -> str | None:
    """The commit that a plan was made of, where its key holds one in full."""
    found = re.findall(r"(?<![0-9a-z])[0-9a-f]{40}(?![0-9a-z])", key)
    return found[0] if len(found) == 1 else None


def series(key: str) -> str:
    """Equal for keys that differ only in a commit, a number or a run: a later one replaces an earlier."""
    if _BURRITO.search(key):
        return key.rsplit("/", 3)[0]
    return re.sub(r"(?<![a-z])[0-9a-f]{7,}(?![a-z])|[0-9]+", "#", stem(key))


def stem(key: str) -> str:
    """Equal for the binary and the JSON form of one plan."""
    return re.sub(r"(\.(tfplan|json|bin|out|gz))+$", "", key)


def state_for_plan(source: SourceSettings, key: str) -> tuple[str | None, str] | None:
    """The source and key of a plan's state, by the `plan_keys` setting."""
    for rule in source.plan_keys:
        parts = PLACEHOLDER.split(rule.plan)
        pattern = "".join("(.+)" if n % 2 else re.escape(part).replace(r"\*", "[^/]*") for n, part in enumerate(parts))
        if match := re.fullmatch(pattern, key):
            return rule.source, filled(rule.state, dict(zip(parts[1::2], match.groups(), strict=True)))
    return None


def terragrunt_state(source: SourceSettings, key: str) -> str | None:
    """Terragrunt keeps a unit's plan and, by its usual backend block, its state under the unit's path."""
    path = PurePosixPath(source.relative(key))
    return str(path.with_name("terraform.tfstate")) if path.name in ("tfplan.json", "tfplan.tfplan") else None
