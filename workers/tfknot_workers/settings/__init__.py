"""Settings, from `TFKNOT_*` variables and a YAML file."""

from tfknot_workers.settings.loading import SettingsError, load_settings
from tfknot_workers.settings.model import Policy, Route, Settings, SourceSettings, matches

__all__ = ["Policy", "Route", "Settings", "SettingsError", "SourceSettings", "load_settings", "matches"]
