"""The built-in Finders. They need the extra `onnx`."""

from freemovr_plugins.finders.heat_maps import HeatMaps
from freemovr_plugins.finders.sleap_export import SleapExport

__all__ = ["HeatMaps", "SleapExport"]
