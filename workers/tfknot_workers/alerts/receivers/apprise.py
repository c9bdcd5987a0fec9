"""Email, Microsoft Teams, PagerDuty and the other services of the Apprise library, each named by a URL."""

import logging
import re
import uuid
from functools import cache
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType
from apprise.plugins.workflows import NotifyWorkflows
from pydantic import SecretStr, field_validator

from tfknot_workers.alerts import events, wording
from tfknot_workers.alerts.events import Event
from tfknot_workers.alerts.messages import AlertMessage, Code
from tfknot_workers.alerts.receivers.base import TIMEOUT_SECONDS, DeliveryError, Receiver, is_refusal
from tfknot_workers.db.outbox import Posted
from tfknot_workers.settings.alerts import AlertSettings, ReceiverSettings

_PAGERDUTY = "pagerduty://"
_LONGEST_INCIDENT_SUMMARY = 1024
_LONGEST_TITLE = 250
# Teams takes 28 KB. Left alone, Apprise would cut a card at 1,000 characters, before the fix.
_LONGEST_CARD = 6000
_TYPES = {"critical": NotifyType.FAILURE, "warning": NotifyType.WARNING, "resolved": NotifyType.SUCCESS}


class AppriseSettings(ReceiverSettings):
    """The settings of a receiver that the Apprise library reaches."""

    url: SecretStr

    @field_validator("url")
    @classmethod
    def _is_known_to_apprise(cls, url: SecretStr) -> SecretStr:
        _service(url.get_secret_value())
        return url

    @property
    def keeps_incidents(self) -> bool:
        return self.url.get_secret_value().lower().startswith(_PAGERDUTY)

    def open(self, settings: AlertSettings) -> Receiver:
        return (PagerDuty if self.keeps_incidents else Notifier)(self.url.get_secret_value())


class Notifier:
    """Sends events to the service that an Apprise URL names."""

    def __init__(self, url: str) -> None:
        self._url = url

    def send(self, event: Event, parent: Posted | None) -> Posted:
        message, service = _without_commands(wording.describe(event)), _service(self._url)
        # Some services cut a long body, so the link comes first.
        title, body = message.title, f"{message.url}\n\n{message.body}"
        if service.notify_format == NotifyFormat.MARKDOWN or not message.parts:
            # Apprise escapes the body but not the title, where a key could then become a link.
            title, body = message.topic, f"{message.title}\n\n{body}"
        _notify(service, title[:_LONGEST_TITLE], body, _TYPES.get(message.heading.mood or "", NotifyType.INFO))
        return Posted()

    def check(self) -> str:
        _notify(_service(self._url), "A test by tfknot check", "tfknot's alerts can reach you.", NotifyType.INFO)
        return "it accepted a test message"


class PagerDuty(Notifier):
    """A thread is an incident, and its id the key that opens and resolves it."""

    def send(self, event: Event, parent: Posted | None) -> Posted:
        if isinstance(event, events.Closed):
            self._resolve(event.thread)
        elif severity := events.severity_of(event):
            message, service = wording.describe(event), _service(self._url)
            service.action, service.dedup, service.click = "trigger", event.thread, message.url
            service.details["details"] = message.body
            summary = message.notification[:_LONGEST_INCIDENT_SUMMARY]
            _notify(service, "", summary, _TYPES.get(severity, NotifyType.INFO))
        return Posted()

    def check(self) -> str:
        self._resolve(uuid.uuid4().hex)
        return "it accepted a request that pages nobody"

    def _resolve(self, key: str) -> None:
        service = _service(self._url)
        service.action, service.dedup = "resolve", key
        _notify(service, "", "Resolved", NotifyType.SUCCESS)


def _without_commands(message: AlertMessage) -> AlertMessage:
    """A service may cut or reflow the text, and half a command could do harm. The page has them whole."""
    parts = tuple(part for part in message.parts if not (isinstance(part, Code) and part.verbatim))
    return message._replace(parts=parts)


@cache
def _asset() -> AppriseAsset:
    # Apprise logs URLs and payloads. Its warnings alone give an answer's status, so they are made at any log level.
    logger = logging.getLogger("apprise")
    logger.propagate = False
    logger.setLevel(logging.WARNING)
    # Left alone, it links an image on its author's site.
    images: dict[str, Any] = dict.fromkeys(("app_url", "image_url_mask", "image_url_logo"), "")
    return AppriseAsset(async_mode=False, app_id="tfknot", app_desc="tfknot", **images)


def _service(url: str) -> Any:
    """A new one for each message, since the message's own options are set on it."""
    if not (service := Apprise.instantiate(url, asset=_asset())):
        raise ValueError(
            "must be a URL that Apprise knows, such as mailtos://, pagerduty:// or a Teams workflow's https://"
        )
    if "rto=" not in url:
        service.socket_read_timeout = TIMEOUT_SECONDS
    if isinstance(service, NotifyWorkflows):
        service.body_maxlen = _LONGEST_CARD
    return service


def _notify(service: Any, title: str, body: str, kind: NotifyType) -> None:
    with Apprise(service, asset=_asset()).notify(body, title, kind, body_format=NotifyFormat.TEXT) as result:
        if result:
            return
        # Only a status is repeated, since the rest could quote the URL.
        statuses = [int(code) for entry in result.logs() for code in re.findall(r"error=(\d{3})\b", entry.message)]
    if statuses:
        raise DeliveryError(f"{service.service_name} answered {statuses[0]}", refused=is_refusal(statuses[0]))
    raise DeliveryError(f"{service.service_name} did not take the message: check the URL's host, port and credentials")
