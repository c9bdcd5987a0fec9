"""All settings. Each topic has a file of its own, and docs/configuration.md describes them."""

from tfknot_connectors.backends.stores import PollingSettings
from tfknot_connectors.repository_settings import GitSettings
from tfknot_workers.settings.alerts import AlertSettings
from tfknot_workers.settings.jobs import JobSettings
from tfknot_workers.settings.policy import PolicySettings
from tfknot_workers.settings.serving import ServingSettings


class Settings(AlertSettings, GitSettings, JobSettings, PolicySettings, PollingSettings, ServingSettings):
    """The topics' keys all stand at the top level of the file."""
