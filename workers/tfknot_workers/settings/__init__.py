"""Settings, from `TFKNOT_*` variables and a YAML file."""

from tfknot_workers.settings.loading import load_settings
from tfknot_workers.settings.model import Settings
from tfknot_workers.settings.yaml_reader import SettingsError

__all__ = ["Settings", "SettingsError", "load_settings"]
