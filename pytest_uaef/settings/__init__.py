"""One validated object, filled from flags, variables, pytest's ini and `uaef_config.yaml`."""

from pytest_uaef.settings.schema import Settings
from pytest_uaef.settings.sources import UAEFConfig, ambient_settings, load_settings

__all__ = ["Settings", "UAEFConfig", "ambient_settings", "load_settings"]
