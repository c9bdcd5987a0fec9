"""Where alerts go."""

import hashlib
import pkgutil
import re
from collections import Counter
from datetime import time
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, SecretStr, SerializeAsAny, model_validator

from tfknot.report import SEVERITIES, Severity
from tfknot.rules.registry import RULES_BY_ID
from tfknot_connectors.fields import Positive, Rules, SecretWebUrl, Section, Selector, WebUrl, one_or_many

RECEIVERS = {
    "slack": "slack:SlackSettings",
    "webhook": "webhook:WebhookSettings",
    "apprise": "apprise:AppriseSettings",
}
"""By `type`, as `file:Class` in `alerts/receivers`. A file is imported only when the settings name its type."""

DEFAULT_RECEIVER = "default"
"""Gets what no route stops."""


def _time_as_typed(value: object) -> object:
    """`8:30` lacks a digit, and a variable can only spell null as text."""
    if not isinstance(value, str):
        return value
    return None if value == "null" else re.sub(r"^(?=\d:)", "0", value)


class ReceiverSettings(Section):
    """Each type of receiver adds its own keys."""

    name: Annotated[str, Field(pattern=r"^[\w.-]+$")]
    type: str

    @property
    def keeps_incidents(self) -> bool:
        """If so, it gets only the events that raise a warning or worse, and `Closed` when all of one's are over."""
        return False

    def open(self, settings: "AlertSettings") -> Any:
        """Returns its `Receiver`, and contacts nothing. Raises ValueError if another setting is missing."""
        raise NotImplementedError


def receiver_settings(entry: Any) -> ReceiverSettings:
    if isinstance(entry, ReceiverSettings):
        return entry
    kind = entry.get("type") if isinstance(entry, dict) else None
    if not isinstance(kind, str) or kind not in RECEIVERS:
        raise ValueError(f"needs a name and a type, which is one of {', '.join(RECEIVERS)}")
    settings: type[ReceiverSettings] = pkgutil.resolve_name(f"tfknot_workers.alerts.receivers.{RECEIVERS[kind]}")
    return settings.model_validate(entry)


def _slack(channel: str | None, webhook_url: SecretStr | None) -> ReceiverSettings:
    return receiver_settings({"name": "slack", "type": "slack", "channel": channel, "webhook_url": webhook_url})


class Route(Selector):
    """Says which findings go to which receiver."""

    min_severity: Severity = "info"
    rules: Rules = tuple(RULES_BY_ID)
    receiver: Annotated[tuple[str, ...], BeforeValidator(one_or_many)] = ()
    channel: str | None = None
    webhook_url: SecretWebUrl | None = None
    keep_matching: bool = Field(default=False, alias="continue")

    @model_validator(mode="after")
    def _one_destination(self) -> Self:
        if bool(self.receiver) + bool(self.channel) + bool(self.webhook_url) != 1:
            raise ValueError('needs either a channel or a webhook_url (quote a channel like "#alerts"), or a receiver')
        return self

    @property
    def receiver_names(self) -> tuple[str, ...]:
        """A route's own channel or webhook is a receiver too. The webhook's URL is a secret, so it is hashed."""
        if self.webhook_url:
            return ("webhook:" + hashlib.sha256(self.webhook_url.get_secret_value().encode()).hexdigest()[:12],)
        return self.receiver or (f"channel:{self.channel}",)

    def takes(self, source: str, key: str, rule: str, severity: Severity) -> bool:
        severe_enough = SEVERITIES.index(severity) >= SEVERITIES.index(self.min_severity)
        return severe_enough and rule in self.rules and self.selects(source, key)


class AlertSettings(Section):
    """The settings that say who is alerted, and when."""

    slack_webhook_url: SecretWebUrl | None = None
    slack_bot_token: SecretStr | None = None
    slack_channel: str | None = None
    slack_api_url: WebUrl = "https://slack.com/api/"
    receivers: tuple[Annotated[SerializeAsAny[ReceiverSettings], BeforeValidator(receiver_settings)], ...] = ()
    routes: tuple[Route, ...] = ()
    group_wait: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    group_interval: Positive | None = None
    digest_time: Annotated[time, BeforeValidator(_time_as_typed)] | None = time(9)

    @model_validator(mode="after")
    def _bot_has_a_channel(self) -> Self:
        if self.slack_bot_token and not (self.slack_channel or self.routes or self.receivers or self.slack_webhook_url):
            raise ValueError("slack_bot_token needs slack_channel (TFKNOT_SLACK_CHANNEL), or routes")
        return self

    @model_validator(mode="after")
    def _routes_and_receivers_agree(self) -> Self:
        names = [receiver.name for receiver in self.receivers] + [DEFAULT_RECEIVER] * self._has_default_slack
        routed = {name for route in self.routes for name in route.receiver}
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            also = " (slack_webhook_url and slack_channel make one)" if twice[0] == DEFAULT_RECEIVER else ""
            raise ValueError(f"two receivers are named {twice[0]!r}{also}")
        if unknown := routed - {*names, DEFAULT_RECEIVER}:
            raise ValueError(f"a route names the receiver {min(unknown)!r}, which is not in receivers")
        if unused := set(names) - routed - {DEFAULT_RECEIVER}:
            raise ValueError(
                f"no route leads to the receiver {min(unused)!r}: add one, or name it {DEFAULT_RECEIVER!r}"
            )
        return self

    @property
    def _has_default_slack(self) -> bool:
        return bool(self.slack_webhook_url or (self.slack_bot_token and self.slack_channel))

    def all_receivers(self) -> dict[str, ReceiverSettings]:
        """By name, with those that the `slack_*` settings and the routes' own channels and webhooks stand for."""
        found = {receiver.name: receiver for receiver in self.receivers}
        if self.slack_bot_token and self.slack_channel:
            found[DEFAULT_RECEIVER] = _slack(self.slack_channel, None)
        elif self.slack_webhook_url:
            found[DEFAULT_RECEIVER] = _slack(None, self.slack_webhook_url)
        for route in (route for route in self.routes if not route.receiver):
            found[route.receiver_names[0]] = _slack(route.channel, route.webhook_url)
        return found

    def open_receivers(self) -> dict[str, Any]:
        return {name: receiver.open(self) for name, receiver in self.all_receivers().items()}
