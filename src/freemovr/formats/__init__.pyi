from .cameras import read_cameras, write_cameras
from .detections import open_detections
from .movies import open_movie
from .p2g import write_p2g
from .point_map import write_point_map
from .tracks import read_tracks

__all__ = [
    "open_detections",
    "open_movie",
    "read_cameras",
    "read_tracks",
    "write_cameras",
    "write_p2g",
    "write_point_map",
]
