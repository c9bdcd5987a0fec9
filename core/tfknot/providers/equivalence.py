"""When a provider takes two known values for the same."""

import hashlib
import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from decimal import Decimal
from typing import Any

from tfknot.lang.numbers import number_text
from tfknot.lang.values import SetValue, Value, identical

_ACCOUNT_ROOT = re.compile(r"arn:[\w-]+:iam::(\d{12}):root")
_CONSTANT = re.compile(r"[A-Z][A-Z_]+")
_PROTOCOLS = {"all": "-1", "6": "tcp", "17": "udp", "1": "icmp", "58": "icmpv6"}
_CONTAINER_DEFAULTS = {"essential": True, "protocol": "tcp", "interval": 30, "retries": 3, "timeout": 5}
_ECS_CONTAINER_KEYS = re.compile(
    r"command|cpu|credentialSpecs|dependsOn|disableNetworking|dnsSearchDomains|dnsServers|dockerLabels|entryPoint"
    r"|dockerSecurityOptions|environment|environmentFiles|essential|extraHosts|firelensConfiguration|healthCheck|hostname"
    r"|image|interactive|links|linuxParameters|logConfiguration|memory|memoryReservation|mountPoints|name|portMappings"
    r"|privileged|pseudoTerminal|readonlyRootFilesystem|repositoryCredentials|resourceRequirements|restartPolicy|secrets"
    r"|startTimeout|stopTimeout|systemControls|ulimits|user|versionConsistency|volumesFrom|workingDirectory",
    re.IGNORECASE,
)
_ECS_INNER_KEYS = re.compile(
    r"add|appProtocol|capabilities|command|condition|containerName|containerPath|containerPort|containerPortRange|devices"
    r"|credentialsParameter|drop|enabled|hardLimit|hostname|hostPath|hostPort|ignoredExitCodes|initProcessEnabled|interval"
    r"|ipAddress|logDriver|maxComputePercent|maxSwap|memory|mountOptions|name|namespace|nvidiaMps|options|permissions"
    r"|protocol|readOnly|restartAttemptPeriod|retries|secretOptions|sharedMemorySize|sharingStrategy|size|softLimit"
    r"|sourceContainer|sourceVolume|startPeriod|swappiness|timeout|tmpfs|type|value|valueFrom",
    re.IGNORECASE,
)
_FREE_MAPS = ("options", "dockerlabels")
_NOT_LISTS_OF_CHOICES = ("command", "entrypoint")


def equivalent(old: Value, new: Value, kinds: Collection[str]) -> bool:
    """`kinds` are the differences to overlook."""
    if identical(old, new):
        return True
    if "exact" in kinds:
        return False
    if isinstance(old, str) and isinstance(new, str):
        return bool(kinds) and _same_text(old, new, kinds)
    unordered = "order" in kinds or isinstance(old, SetValue) or isinstance(new, SetValue)
    return _plain(old, unordered) == _plain(new, unordered)


def is_empty(value: Value) -> bool:
    """What SDKv2 cannot tell from null."""
    if isinstance(value, dict):
        return all(item is None for item in value.values())
    return not value


def _plain(value: Value, unordered: bool) -> object:
    """Without types, which a state that is older than the schema may have otherwise, and without null entries."""
    if isinstance(value, dict):
        return sorted((key, _plain(item, unordered)) for key, item in value.items() if item is not None)
    if isinstance(value, tuple):
        items = [_plain(item, unordered) for item in value]
        return sorted(set(map(repr, items))) if unordered else items
    if isinstance(value, bool):
        return str(value).lower()
    return number_text(value) if isinstance(value, (int, Decimal)) else value


def _same_text(old: str, new: str, kinds: Collection[str]) -> bool:
    if "sha1" in kinds and old == _sha1(new):
        return True
    if "link" in kinds and _names_the_same(old, new):
        return True
    for kind in kinds:
        if kind in _DOCUMENTS:
            with suppress(ValueError, RecursionError):
                if _DOCUMENTS[kind](json.loads(old or "{}")) == _DOCUMENTS[kind](json.loads(new or "{}")):
                    return True
        elif kind in _SPELLINGS:
            old, new = _SPELLINGS[kind](old), _SPELLINGS[kind](new)
    return old == new


def _sha1(text: str) -> str:
    return hashlib.sha1(text.encode(errors="replace"), usedforsecurity=False).hexdigest()


def may_be_rewritten(old: Value, new: Value) -> bool:
    """Whether a stored string looks like the cloud's doing: an ARN for a name, or a default such as NONE."""
    if isinstance(old, str) and new is None:
        return bool(_CONSTANT.fullmatch(old))
    if not isinstance(old, str) or not isinstance(new, str) or not old or not new:
        return False
    return old.lower() == new.lower() or _names_the_same(old, new) or _same_text(old, new, ("json",))


def may_be_normalised(old: Value, new: Value, *, only_order: bool = False) -> bool:
    """Whether stored JSON differs only as a provider's rewriting could make it: in order, or by the keys it has."""
    if not (isinstance(old, str) and isinstance(new, str) and old.startswith(("{", "["))):
        return False
    try:
        stored, given = _leaves(json.loads(old)), _leaves(json.loads(new))
    except (ValueError, RecursionError):
        return False
    return stored == given if only_order else _has_own_keys(stored - given, given)


def may_be_completed(old: Value, new: Value) -> bool:
    """Whether stored objects are the configured ones with further attributes, which the provider may have filled in."""
    stored, given = _leaves(old), _leaves(new)
    return bool(given) and given < stored and _has_own_keys(stored - given, given)


def _has_own_keys(leaves: set[tuple[str, ...]], others: set[tuple[str, ...]]) -> bool:
    return {leaf[:-1] for leaf in others}.isdisjoint(leaf[:-1] for leaf in leaves)


def _leaves(part: Any, keys: tuple[str, ...] = ()) -> set[tuple[str, ...]]:
    """Each value that is not empty, after the keys that lead to it."""
    if isinstance(part, dict):
        return {leaf for name, item in part.items() for leaf in _leaves(item, (*keys, name.lower()))}
    if isinstance(part, (list, tuple)):
        return {leaf for item in part for leaf in _leaves(item, keys)}
    return {(*keys, str(part).lower())} if part else set()


def _names_the_same(old: str, new: str) -> bool:
    short, long = sorted((old, new), key=len)
    return long.startswith(("arn:", "https://", "projects/")) and long.endswith((f"/{short}", f":{short}"))


def _digest(part: Any) -> str:
    """To sort parts by. Their JSON would do, but JSON inside JSON doubles its backslashes at every level."""
    return _sha1(json.dumps(part, sort_keys=True))


def _policy(part: Any, key: str = "") -> list[str]:
    """IAM does not mind order, one value with or without a list, or an account by its id or its root."""
    if isinstance(part, dict):
        inner = {name: _policy(item, name) for name, item in part.items() if item not in ("", [], {}, None)}
        return [_digest(inner)]
    if isinstance(part, list):
        return sorted(text for item in part for text in _policy(item, key))
    text = part if isinstance(part, str) else json.dumps(part)
    if key == "AWS" and (root := _ACCOUNT_ROOT.fullmatch(text)):
        return [root[1]]
    return [text.lower() if key == "Effect" else text]


def _containers(part: Any, key: str = "") -> Any:
    """ECS fills in defaults, and sorts containers, variables and secrets."""
    if isinstance(part, list):
        items = [_containers(item) for item in part]
        return items if key in _NOT_LISTS_OF_CHOICES else sorted(map(_digest, items))
    if not isinstance(part, dict) or key in _FREE_MAPS:
        return part
    fields = {name.lower(): _containers(item, name.lower()) for name, item in part.items()}
    if fields.get("hostport") == fields.get("containerport"):
        fields.pop("hostport", None)
    return {name: item for name, item in fields.items() if not _is_container_default(name, item)}


def _sent_to_ecs(part: Any, keys: re.Pattern[str] = _ECS_CONTAINER_KEYS) -> Any:
    """The provider drops a key that ECS does not have there, such as one that belongs in `linuxParameters`."""
    if isinstance(part, list):
        return [_sent_to_ecs(item, keys) for item in part]
    if not isinstance(part, dict):
        return part
    kept = filter(keys.fullmatch, part)
    return {key: part[key] if key.lower() in _FREE_MAPS else _sent_to_ecs(part[key], _ECS_INNER_KEYS) for key in kept}


def _is_container_default(name: str, value: Any) -> bool:
    return value is None or (value == _CONTAINER_DEFAULTS[name] if name in _CONTAINER_DEFAULTS else not value)


_DOCUMENTS: dict[str, Callable[[Any], Any]] = {
    "json": lambda document: document,
    "unclear": lambda document: document,
    "policy": _policy,
    "containers": _containers,
    "ecs": lambda document: _containers(_sent_to_ecs(document)),
}
_SPELLINGS: dict[str, Callable[[str], str]] = {
    "case": str.lower,
    "dot": lambda text: text.removesuffix("."),
    "location": lambda text: text.replace(" ", "").lower(),
    "scheme": lambda text: text.removeprefix("https://"),
    "space": str.strip,
    "protocol": lambda text: _PROTOCOLS.get(text.lower(), text.lower()),
}
