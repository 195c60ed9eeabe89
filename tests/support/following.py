"""Runs the detector and the tracker on filmed animals."""

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from flydra_tracker import Detector, Tracker, TrackerSettings
from freemovr.observations import Detections
from freemovr.recording import MemoryLog
from freemovr.rig.arena import Arena
from freemovr.rig.expectation import expecting
from freemovr.rig.tracking import DetectorSettings
from support.animals import ABOVE, RATE_HZ
from support.sightings import system

ARENA = Arena(shape="box", lower_m=(-0.1, -0.1, -0.06), upper_m=(0.1, 0.1, 0))


def follow(frames, preset, *, pinholes=(ABOVE,), water_z_m=None, detector=None, **tracker):
    """A row for each head in each frame. A frame is an image, or a list with one for each camera.

    `attrs["said"]` has every warning and remark.
    """
    cameras, log, rows = system(pinholes, water_z_m), MemoryLog(), []
    plane = {"plane_z_m": 0} if len(pinholes) == 1 else {}
    settings = TrackerSettings(preset=preset, **{"body_length_m": 0.05, **plane, **tracker})
    detecting = expecting(detector or DetectorSettings(), settings, cameras, ARENA)
    detectors = {c.name: Detector(detecting, c.width, c.height, camera=c.name) for c in cameras}
    following = Tracker(cameras, settings, RATE_HZ, log=log)
    for frame, images in enumerate(frames):
        stamps = (frame, frame / RATE_HZ, frame / RATE_HZ, "movie")
        views = zip(
            detectors.items(), images if isinstance(images, list) else [images], strict=True
        )
        found = [Detections(name, *stamps, *each.find(image)) for (name, each), image in views]
        tracks = following.update(frame, frame / RATE_HZ, "movie", found)
        for head, estimate in zip(tracks.heads, tracks.estimates, strict=True):
            rows.append(
                {name: head[name] for name in head.dtype.names}
                | {"frame": frame, "heading_deg": np.degrees(estimate["heading_rad"])}
                | {"gaze": Rotation.from_quat(head["orientation_xyzw"]).apply((1, 0, 0))}
            )
    table = pd.DataFrame(rows, columns=None if rows else ["obj_id", "frame", "doubtful"])
    table.attrs["said"] = [
        *(warning for each in detectors.values() for warning in each.take_warnings()),
        *(event["message"] for event in log.rows["events"]),
    ]
    return table


def errors(rows, animals):
    """Of the eye in body lengths and of the gaze in degrees. `animals` has one for each frame."""
    truth = [animals[frame] for frame in rows.frame]
    misses_m = np.stack(rows.position_m) - [animal.eye_m for animal in truth]
    cosines = (np.stack(rows.gaze) * [animal.gaze for animal in truth]).sum(1)
    return (
        np.linalg.norm(misses_m, axis=1) / truth[0].length_m,
        np.degrees(np.arccos(cosines.clip(-1, 1))),
    )
