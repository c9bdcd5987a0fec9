"""Every setting, with its default. docs/configuration.md describes them."""

import hashlib
import ipaddress
import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import time
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs, urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tfknot.options import MIB, Limits, Thresholds
from tfknot.report import RULES, Severity

PLACEHOLDER = re.compile(r"\{(\w+)\}")


def matches(text: str, patterns: Iterable[str]) -> bool:
    """Shell patterns, in which `*` also matches `/`."""
    return any(fnmatchcase(text, pattern) for pattern in patterns)


def _one_or_many(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _lower_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _two_digit_hour(value: object) -> object:
    return re.sub(r"^(?=\d:)", "0", value) if isinstance(value, str) else value


def _known_rule(rule: str) -> str:
    if rule not in RULES:
        raise ValueError(f"{rule!r} is not a rule; the rules are {', '.join(RULES)}")
    return rule


def _text(value: str | SecretStr) -> str:
    return value if isinstance(value, str) else value.get_secret_value()


def _scheme(*schemes: str) -> AfterValidator:
    def check(value: str | SecretStr) -> str | SecretStr:
        if not re.fullmatch(rf"({'|'.join(map(re.escape, schemes))})://\S*", _text(value)):
            raise ValueError(f"must be a URL with no spaces that starts with {schemes[0]}://")
        return value

    return AfterValidator(check)


def _names_a_server(value: str | SecretStr) -> str | SecretStr:
    """Left to a client library, a bad URL raises an error that quotes part of the password."""
    with suppress(ValueError):
        url = urlsplit(_text(value))
        if url.hostname and url.port != 0 and url.path.isascii():
            return value
    raise ValueError("is not a valid URL: check its host and port, and write / ? # in a password as %2F %3F %23")


def _redis_database(value: SecretStr) -> SecretStr:
    url = urlsplit(_text(value))
    if not re.fullmatch(r"/?[0-9]*", url.path):
        raise ValueError("must end in a database number, as in redis://host:6379/0; write / in a password as %2F")
    if any(url.scheme != "rediss" or not option.startswith("ssl_") for option in parse_qs(url.query)):
        raise ValueError("takes no option but those that start with ssl_, and these only with rediss://")
    return value


def _plain_path(url: str) -> str:
    _path_prefix(urlsplit(url).path)
    return url


def _split_address(listen: str) -> tuple[str, int]:
    host, colon, port = listen.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ValueError("must be a host and a port, such as 127.0.0.1:9787")
    return host.strip("[]") or "0.0.0.0", int(port)


def _address(listen: str) -> str:
    _split_address(listen)
    return listen


def _path_prefix(prefix: str) -> str:
    if not re.fullmatch(r"[\w./~-]*", prefix, re.ASCII):
        raise ValueError("needs a plain path, such as /tfknot")
    return f"/{prefix.strip('/')}".rstrip("/")


def _location(url: str) -> str:
    if url.startswith("s3://"):
        if not re.fullmatch(r"s3://[\w.-]+(/.*)?", url):
            raise ValueError("must name a bucket, as in s3://bucket/prefix")
        return url.rstrip("/")
    if "://" in url or not url:
        raise ValueError("must be s3://bucket/prefix or a folder")
    return str(Path(url).expanduser().resolve())


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


Patterns = Annotated[tuple[str, ...], BeforeValidator(_one_or_many)]
Rules = Annotated[tuple[Annotated[str, AfterValidator(_known_rule)], ...], BeforeValidator(_one_or_many)]
WebUrl = Annotated[str, _scheme("https", "http"), AfterValidator(_names_a_server)]
SecretWebUrl = Annotated[SecretStr, _scheme("https", "http"), AfterValidator(_names_a_server)]
RedisUrl = Annotated[
    SecretStr, _scheme("redis", "rediss"), AfterValidator(_names_a_server), AfterValidator(_redis_database)
]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(gt=0)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class PlanKey(_Section):
    """Ties plans that do not name their state to a workspace."""

    plan: str
    state: str
    source: str | None = None

    @model_validator(mode="after")
    def _placeholders_agree(self) -> Self:
        if unknown := set(PLACEHOLDER.findall(self.state)) - set(PLACEHOLDER.findall(self.plan)):
            raise ValueError(f"state uses {{{min(unknown)}}}, which plan does not have")
        return self


class SourceSettings(_Section):
    url: Annotated[str, AfterValidator(_location)]
    name: str = Field(default_factory=lambda fields: fields.get("url", ""), min_length=1)
    include: Patterns = ()
    exclude: Patterns = ()
    workspace_key_prefix: str | None = "env:"
    region: str | None = None
    endpoint_url: WebUrl | None = None
    profile: str | None = None
    role_arn: Annotated[str, Field(pattern=r"^arn:[\w-]+:iam:.*:role/.+")] | None = None
    external_id: str | None = None
    backfill_versions: int = Field(default=50, ge=0)
    plan_keys: tuple[PlanKey, ...] = ()
    passphrases: Annotated[tuple[SecretStr, ...], BeforeValidator(_one_or_many)] = ()
    kms: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @property
    def bucket(self) -> str | None:
        return self.url.split("/")[2] if self.url.startswith("s3://") else None

    @property
    def prefix(self) -> str:
        return "/".join(self.url.split("/")[3:]) if self.bucket else ""


class Budgets(_Section):
    """None turns one off."""

    edges: Count | None = 1_000_000
    cross_alias_edges: Count | None = 50_000
    worst_case_seconds: Positive | None = 600
    horizon_days: Positive = 60
    jump_factor: Annotated[float, Field(gt=1)] | None = 2


class _Selector(_Section):
    workspaces: Patterns = ("*",)
    sources: Patterns = ("*",)

    def selects(self, source: str, key: str) -> bool:
        return matches(key, self.workspaces) and matches(source, self.sources)


class Override(_Selector):
    budgets: Budgets = Budgets()
    ignore_rules: Rules = ()
    slow_plan_warning_seconds: Positive | None = None
    slow_plan_critical_seconds: Positive | None = None


class Route(_Selector):
    min_severity: Severity = "info"
    rules: Rules = RULES
    channel: str | None = None
    webhook_url: SecretWebUrl | None = None
    keep_matching: bool = Field(default=False, alias="continue")

    @model_validator(mode="after")
    def _one_destination(self) -> Self:
        if bool(self.channel) == bool(self.webhook_url):
            raise ValueError('needs either a channel or a webhook_url (quote a channel like "#alerts")')
        return self

    @property
    def destination(self) -> str:
        """What the outbox calls this route. A webhook's URL is a secret, so it is hashed."""
        if self.webhook_url:
            return "webhook:" + hashlib.sha256(self.webhook_url.get_secret_value().encode()).hexdigest()[:12]
        return f"channel:{self.channel}"


@dataclass(frozen=True)
class Policy:
    """The settings that hold for one workspace."""

    budgets: Budgets
    thresholds: Thresholds
    ignore_rules: frozenset[str]


class Settings(_Section):
    passphrase: SecretStr | None = None
    sources: tuple[SourceSettings, ...] = ()
    poll_interval: Positive = 60
    settle_seconds: float = Field(default_factory=lambda fields: 10 * fields.get("poll_interval", 0), ge=0)

    listen: Annotated[str, AfterValidator(_address)] = "127.0.0.1:9787"
    public_url: Annotated[WebUrl, AfterValidator(_plain_path)] | None = None
    path_prefix: Annotated[str, AfterValidator(_path_prefix)] = Field(
        default_factory=lambda fields: _path_prefix(urlsplit(fields.get("public_url") or "").path)
    )
    api_token: SecretStr | None = None
    allow_unauthenticated: bool = False

    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=lambda: platformdirs.user_data_path("tfknot")
    )
    database_url: Annotated[SecretStr, _scheme("postgresql", "postgres", "postgresql+psycopg", "sqlite")] | None = None
    broker_url: RedisUrl | None = None
    retention_days: Positive = 730
    full_history_days: Positive = 90
    plan_max_age_days: Positive = 30

    workers: Count = Field(default_factory=lambda: min(4, os.cpu_count() or 1))
    job_timeout: Positive = 600
    job_memory_mib: int = Field(default=4096, ge=0)
    job_attempts: int = Field(default=3, ge=2)
    lease_seconds: float = Field(default=15, ge=1)
    max_object_mib: Positive = 1024
    max_upload_mib: Positive = 256
    requests_per_minute: int = Field(default=6000, ge=0)
    analyses_per_minute: int = Field(default=600, ge=0)

    slow_plan_warning_seconds: Positive = 60
    slow_plan_critical_seconds: Positive = 600
    budgets: Budgets = Budgets()
    ignore_rules: Rules = ()
    overrides: tuple[Override, ...] = ()

    slack_webhook_url: SecretWebUrl | None = None
    slack_bot_token: SecretStr | None = None
    slack_channel: str | None = None
    slack_api_url: WebUrl = "https://slack.com/api/"
    routes: tuple[Route, ...] = ()
    digest_time: Annotated[time, BeforeValidator(_two_digit_hour)] | None = time(9)

    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_lower_case)] = "info"
    log_format: Literal["text", "json"] = "text"

    @field_validator("sources")
    @classmethod
    def _share_passphrase(cls, sources: tuple[SourceSettings, ...], info: ValidationInfo) -> tuple[SourceSettings, ...]:
        shared = [passphrase] if (passphrase := info.data.get("passphrase")) else []
        return tuple(source.model_copy(update={"passphrases": (*source.passphrases, *shared)}) for source in sources)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, count in Counter(source.name for source in self.sources).items():
            if count > 1:
                raise ValueError(f"two sources are named {name!r}: give each its own name")
        if self.broker_url and not self.database_url:
            raise ValueError("broker_url needs database_url, a database that the Celery workers can reach too")
        if self.slack_bot_token and not (self.slack_channel or self.routes or self.slack_webhook_url):
            raise ValueError("slack_bot_token needs slack_channel (TFKNOT_SLACK_CHANNEL), or routes")
        if self.slow_plan_warning_seconds > self.slow_plan_critical_seconds:
            raise ValueError("slow_plan_warning_seconds is above slow_plan_critical_seconds")
        return self

    @property
    def address(self) -> tuple[str, int]:
        return _split_address(self.listen)

    @property
    def base_url(self) -> str:
        """Where links in alerts start. It has no slash at its end."""
        if self.public_url:
            url = self.public_url.rstrip("/")
            return url if urlsplit(url).path else url + self.path_prefix
        host, port = self.address
        host = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        return f"http://{host}:{port}{self.path_prefix}"

    @property
    def limits(self) -> Limits:
        size = int(self.max_object_mib * MIB)
        return Limits(size=size, unpacked_size=size)

    @property
    def max_upload_bytes(self) -> int:
        return int(self.max_upload_mib * MIB)

    def source(self, name: str) -> SourceSettings | None:
        return next((source for source in self.sources if source.name == name), None)

    def policy(self, source: str = "", key: str = "") -> Policy:
        """Later overrides win, and ignored rules add up. With no key, the policy for files tied to no workspace."""
        budgets, ignored = self.budgets, set(self.ignore_rules)
        warning, critical = self.slow_plan_warning_seconds, self.slow_plan_critical_seconds
        for override in self.overrides:
            if key and override.selects(source, key):
                budgets = budgets.model_copy(update=override.budgets.model_dump(exclude_unset=True))
                ignored.update(override.ignore_rules)
                warning = override.slow_plan_warning_seconds or warning
                critical = override.slow_plan_critical_seconds or critical
        thresholds = Thresholds(warning_seconds=warning, critical_seconds=max(warning, critical))
        return Policy(budgets, thresholds, frozenset(ignored))
