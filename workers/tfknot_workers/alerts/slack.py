"""Sends one message to Slack. No error or log holds the webhook's URL or the token."""

import logging
import re
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any, NamedTuple, Protocol

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError

from tfknot_workers.alerts.announcing import DEFAULT_DESTINATION
from tfknot_workers.alerts.messages import Message
from tfknot_workers.settings import Settings

_TIMEOUT = 10
_PASSING = {"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}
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


class Posted(NamedTuple):
    """Where a message landed. A webhook does not say."""

    channel: str | None = None
    ts: str | None = None


class DeliveryError(Exception):
    def __init__(self, cause: str, *, refused: bool = False, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.refused = refused
        """Trying again will not help until someone mends a setting."""
        self.retry_after = retry_after


class Sender(Protocol):
    def send(self, message: Message, parent: Posted | None) -> Posted: ...


class Webhook:
    def __init__(self, url: str) -> None:
        self._client = WebhookClient(url, timeout=_TIMEOUT, retry_handlers=[], logger=_NO_LOG)

    def send(self, message: Message, parent: Posted | None) -> Posted:
        try:
            answer = self._client.send_dict(message)
        except (OSError, HTTPException, ValueError) as error:
            raise _unreachable(error) from None
        if not 200 <= answer.status_code < 300:
            raise _failure(answer.status_code, answer.body, answer.headers)
        return Posted()

    def check(self) -> None:
        """Slack refuses an empty message only after it has accepted the URL, so this posts nothing."""
        try:
            self.send({}, None)
        except DeliveryError as error:
            if not re.search("no_text|invalid_payload|missing_text", str(error)):
                raise


class Bot:
    def __init__(self, token: str, channel: str, api_url: str) -> None:
        base_url = api_url.rstrip("/") + "/"
        self._client = WebClient(token, base_url=base_url, timeout=_TIMEOUT, retry_handlers=[], logger=_NO_LOG)
        self._channel = channel

    def send(self, message: Message, parent: Posted | None) -> Posted:
        place = {"channel": parent.channel, "thread_ts": parent.ts} if parent else {"channel": self._channel}
        answer = self._call("chat.postMessage", message | place)
        return Posted(answer.get("channel"), str(answer["ts"]) if answer.get("ts") else None)

    def check(self) -> None:
        headers = {name.lower(): value for name, value in self._call("auth.test", {}).headers.items()}
        if "chat:write" not in headers.get("x-oauth-scopes", "chat:write").replace(" ", "").split(","):
            raise _failure(200, "missing_scope", {})

    def _call(self, method: str, body: Message) -> Any:
        try:
            return self._client.api_call(method, json=body)
        except SlackApiError as error:
            answer = error.response
            data = getattr(answer, "data", None)
            code = data.get("error", "") if isinstance(data, dict) else ""
            raise _failure(getattr(answer, "status_code", 500), code, getattr(answer, "headers", {})) from None
        except (OSError, HTTPException, ValueError) as error:
            raise _unreachable(error) from None


def senders(settings: Settings) -> dict[str, Webhook | Bot]:
    """By destination. One that lacks its credentials is left out."""
    found: dict[str, Webhook | Bot] = {}
    token = settings.slack_bot_token.get_secret_value() if settings.slack_bot_token else None
    if token and settings.slack_channel:
        found[DEFAULT_DESTINATION] = Bot(token, settings.slack_channel, settings.slack_api_url)
    elif settings.slack_webhook_url:
        found[DEFAULT_DESTINATION] = Webhook(settings.slack_webhook_url.get_secret_value())
    for route in settings.routes:
        if route.webhook_url:
            found[route.destination] = Webhook(route.webhook_url.get_secret_value())
        elif token and route.channel:
            found[route.destination] = Bot(token, route.channel, settings.slack_api_url)
    return found


def _unreachable(error: Exception) -> DeliveryError:
    reason = getattr(error, "reason", error)
    return DeliveryError(f"cannot reach Slack: {getattr(reason, 'strerror', None) or type(reason).__name__}")


def _failure(status: int, body: str, headers: Mapping[str, Any]) -> DeliveryError:
    # Only Slack's own codes are repeated: a proxy's error page could quote the URL.
    code = body.strip() if re.fullmatch(r"[a-z_]{1,60}", body.strip()) else ""
    wait = next((str(value) for name, value in headers.items() if name.lower() == "retry-after"), "")
    return DeliveryError(
        f"Slack answered {status} {code}".strip() + (f": {_ADVICE[code]}" if code in _ADVICE else ""),
        refused=status not in (408, 429) and status < 500 and code not in _PASSING and (status != 200 or bool(code)),
        retry_after=min(int(wait), 3600) if wait.isdecimal() else 0,
    )
