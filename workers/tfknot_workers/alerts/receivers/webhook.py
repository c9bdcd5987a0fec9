"""Posts each event as JSON, signed as the Standard Webhooks specification describes."""

import base64
import binascii
import hmac
import time
import uuid
from typing import Any
from urllib.parse import urlsplit

import msgspec
from pydantic import SecretStr, field_validator

from tfknot.errors import InputError
from tfknot_connectors import web
from tfknot_connectors.fields import SecretWebUrl
from tfknot_workers.alerts import wording
from tfknot_workers.alerts.events import Event
from tfknot_workers.alerts.receivers.base import TIMEOUT_SECONDS, DeliveryError, Receiver, is_refusal
from tfknot_workers.db.outbox import Posted
from tfknot_workers.settings.alerts import AlertSettings, ReceiverSettings

_FORMAT_VERSION = 1
_BASE64_PREFIX = "whsec_"
_SHORTEST_KEY = 16


class WebhookSettings(ReceiverSettings):
    """The settings of a receiver that takes events as JSON."""

    url: SecretWebUrl
    secret: SecretStr

    @field_validator("url")
    @classmethod
    def _has_no_password(cls, url: SecretStr) -> SecretStr:
        if "@" in urlsplit(url.get_secret_value()).netloc:
            raise ValueError("takes no user or password: the signature tells the endpoint who is calling")
        return url

    @field_validator("secret")
    @classmethod
    def _is_long_enough(cls, secret: SecretStr) -> SecretStr:
        if len(_key(secret)) < _SHORTEST_KEY:
            raise ValueError(f"needs at least {_SHORTEST_KEY} bytes, such as the output of `openssl rand -hex 32`")
        return secret

    def open(self, settings: AlertSettings) -> Receiver:
        return SignedWebhook(self.url.get_secret_value(), _key(self.secret))


def _key(secret: SecretStr) -> bytes:
    text = secret.get_secret_value()
    try:
        return base64.b64decode(text.removeprefix(_BASE64_PREFIX)) if text.startswith(_BASE64_PREFIX) else text.encode()
    except binascii.Error:
        raise ValueError(f"is not base64 after {_BASE64_PREFIX}") from None


class SignedWebhook:
    """Posts each event as JSON, with a signature where a secret is set."""

    def __init__(self, url: str, key: bytes) -> None:
        self._url = url
        self._key = key

    def send(self, event: Event, parent: Posted | None) -> Posted:
        self._post(event.id, msgspec.to_builtins(event) | {"title": wording.describe(event).title})
        return Posted()

    def check(self) -> str:
        event_id = uuid.uuid4().hex
        self._post(event_id, {"type": "test", "id": event_id, "title": "A test by `tfknot check`"})
        return "it accepted a signed test event"

    def _post(self, event_id: str, fields: dict[str, Any]) -> None:
        body, now = msgspec.json.encode({"version": _FORMAT_VERSION} | fields), int(time.time())
        signature = hmac.digest(self._key, f"{event_id}.{now}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": event_id,
            "webhook-timestamp": str(now),
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            answer = web.request(self._url, headers, body, seconds=TIMEOUT_SECONDS)
        except InputError as error:
            # Some services keep the secret of a webhook in its host's name.
            raise DeliveryError(str(error).replace(web.host_of(self._url), "the webhook")) from None
        if answer.status >= 300:
            cause, wait = f"the webhook answered {answer.status}", web.retry_after(answer.headers)
            raise DeliveryError(cause, refused=is_refusal(answer.status), retry_after=wait)
