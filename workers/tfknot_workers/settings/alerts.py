"""Where alerts go."""

import hashlib
import re
from datetime import time
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from tfknot.report import RULES, Severity
from tfknot_workers.settings.fields import Rules, SecretWebUrl, Section, Selector, WebUrl


def _time_as_typed(value: object) -> object:
    """`8:30` lacks a digit, and a variable can only spell null as text."""
    if not isinstance(value, str):
        return value
    return None if value == "null" else re.sub(r"^(?=\d:)", "0", value)


class Route(Selector):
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


class AlertSettings(Section):
    slack_webhook_url: SecretWebUrl | None = None
    slack_bot_token: SecretStr | None = None
    slack_channel: str | None = None
    slack_api_url: WebUrl = "https://slack.com/api/"
    routes: tuple[Route, ...] = ()
    digest_time: Annotated[time, BeforeValidator(_time_as_typed)] | None = time(9)

    @model_validator(mode="after")
    def _bot_has_a_channel(self) -> Self:
        if self.slack_bot_token and not (self.slack_channel or self.routes or self.slack_webhook_url):
            raise ValueError("slack_bot_token needs slack_channel (TFKNOT_SLACK_CHANNEL), or routes")
        return self
