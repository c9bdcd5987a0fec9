"""Slack, through an incoming webhook or a bot."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any, Self

from pydantic import SecretStr, model_validator
from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError

from tfknot_connectors import web
from tfknot_connectors.fields import SecretWebUrl
from tfknot_workers.alerts.events import Event
from tfknot_workers.alerts.receivers import base, slack_blocks
from tfknot_workers.alerts.receivers.base import DeliveryError, Receiver
from tfknot_workers.db.outbox import Posted
from tfknot_workers.settings.alerts import AlertSettings, ReceiverSettings

_PASSING = {"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_BLOCKS_REFUSED = re.compile("msg_blocks_too_long|msg_too_long|invalid_blocks")
_ADVICE = {
    "not_in_channel": "invite the app to the channel",
    "channel_not_found": "check the channel's name, and invite the app if it is private",
    "missing_scope": "give the app the scope chat:write",
    "invalid_auth": "check the bot token",
    "token_revoked": "issue a new bot token",
    "no_service": "the webhook is mistyped or was removed",
    "invalid_token": "the webhook is mistyped or was removed",
}
# The SDK logs URLs and headers.
_NO_LOG = logging.Logger("slack", logging.CRITICAL + 1)


class SlackSettings(ReceiverSettings):
    """The settings of a Slack receiver: an incoming webhook, or a bot's token and channel."""

    webhook_url: SecretWebUrl | None = None
    channel: str | None = None
    bot_token: SecretStr | None = None
    """By default `slack_bot_token`."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.channel) == bool(self.webhook_url):
            raise ValueError('needs either a channel or a webhook_url (quote a channel like "#alerts")')
        return self

    def open(self, settings: AlertSettings) -> Receiver:
        if self.webhook_url:
            return Webhook(self.webhook_url.get_secret_value())
        if not (token := self.bot_token or settings.slack_bot_token):
            raise ValueError(f"{self.channel} is a channel, which needs TFKNOT_SLACK_BOT_TOKEN; or give a webhook_url")
        return Bot(token.get_secret_value(), self.channel or "", settings.slack_api_url)


class _Slack(ABC):
    _went_unanswered = False

    def send(self, event: Event, parent: Posted | None) -> Posted:
        # Slack cannot tell a repeat from a new message, and one that it did not answer may have been posted. So no
        # copy is sent until Slack answers a request that posts nothing.
        if self._went_unanswered:
            self.check()
        self._went_unanswered = False
        message = slack_blocks.render(event)
        try:
            return self._post(message, parent)
        except DeliveryError as error:
            if not _BLOCKS_REFUSED.search(str(error)):
                raise
        # The same blocks would be refused for ever. The text alone has the heading, the gist and the link.
        del message["blocks"]
        return self._post(message, parent)

    @abstractmethod
    def check(self) -> str: ...

    @abstractmethod
    def _post(self, message: dict[str, Any], parent: Posted | None) -> Posted: ...

    def _unreachable(self, error: Exception) -> DeliveryError:
        # urllib wraps what fails before the request is sent, so a bare timeout is a missing answer.
        self._went_unanswered |= isinstance(error, TimeoutError)
        reason = getattr(error, "reason", error)
        return DeliveryError(f"cannot reach Slack: {getattr(reason, 'strerror', None) or type(reason).__name__}")


class Webhook(_Slack):
    """Posts to Slack through an incoming webhook, which cannot reply in a thread."""

    def __init__(self, url: str) -> None:
        self._client = WebhookClient(url, timeout=base.TIMEOUT_SECONDS, retry_handlers=[], logger=_NO_LOG)

    def _post(self, message: dict[str, Any], parent: Posted | None) -> Posted:
        try:
            answer = self._client.send_dict(message)
        except (OSError, HTTPException, ValueError) as error:
            raise self._unreachable(error) from None
        if not 200 <= answer.status_code < 300:
            raise _failure(answer.status_code, answer.body, answer.headers)
        return Posted()

    def check(self) -> str:
        """Slack refuses an empty message only after it has accepted the URL, so this posts nothing."""
        try:
            self._post({}, None)
        except DeliveryError as error:
            if not re.search("no_text|invalid_payload|missing_text", str(error)):
                raise
        return "the webhook is accepted"


class Bot(_Slack):
    """Posts to Slack with a bot's token, and replies in an alert's thread."""

    def __init__(self, token: str, channel: str, api_url: str) -> None:
        base_url, timeout = api_url.rstrip("/") + "/", base.TIMEOUT_SECONDS
        self._client = WebClient(token, base_url=base_url, timeout=timeout, retry_handlers=[], logger=_NO_LOG)
        self._channel = channel

    def _post(self, message: dict[str, Any], parent: Posted | None) -> Posted:
        place = {"channel": parent.channel, "thread_ts": parent.ts} if parent else {"channel": self._channel}
        answer = self._call("chat.postMessage", message | place)
        return Posted(answer.get("channel"), str(answer["ts"]) if answer.get("ts") else None)

    def check(self) -> str:
        headers = {name.lower(): value for name, value in self._call("auth.test", {}).headers.items()}
        if "chat:write" not in headers.get("x-oauth-scopes", "chat:write").replace(" ", "").split(","):
            raise _failure(200, "missing_scope", {})
        return "the token is accepted"

    def _call(self, method: str, body: dict[str, Any]) -> Any:
        try:
            return self._client.api_call(method, json=body)
        except SlackApiError as error:
            answer = error.response
            data = getattr(answer, "data", None)
            code = data.get("error", "") if isinstance(data, dict) else ""
            raise _failure(getattr(answer, "status_code", 500), code, getattr(answer, "headers", {})) from None
        except (OSError, HTTPException, ValueError) as error:
            raise self._unreachable(error) from None


def _failure(status: int, body: str, headers: Mapping[str, Any]) -> DeliveryError:
    # Only Slack's own codes are repeated: a proxy's error page could quote the URL.
    code = body.strip() if re.fullmatch(r"[a-z_]{1,60}", body.strip()) else ""
    return DeliveryError(
        f"Slack answered {status} {code}".strip() + (f": {_ADVICE[code]}" if code in _ADVICE else ""),
        refused=base.is_refusal(status) and code not in _PASSING and (status != 200 or bool(code)),
        retry_after=web.retry_after(headers),
    )
