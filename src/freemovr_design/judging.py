"""Adds up a rig's bandwidth and latency, and says which of its parts is the weakest."""

import math
from typing import NamedTuple

import numpy as np

from freemovr.rig import Rig
from freemovr.rig.cameras import GIGABIT_BYTES_PER_S, USB3_BYTES_PER_S
from freemovr_analysis.grades import LIMITS, Limit
from freemovr_analysis.report.rig import LATENCY_MS, TRACKING_BODIES
from freemovr_design.rehearsing import Rehearsal
from freemovr_design.survey import Survey
from freemovr_design.viewing import least_views, optics_of

LINKS_MB_PER_S = {"usb": USB3_BYTES_PER_S / 1e6, "gige": GIGABIT_BYTES_PER_S / 1e6}
HEAD_PX = 12


class Stream(NamedTuple):
    camera: str
    link: str
    mb_per_s: float
    link_percent: float
    delay_ms: float
    """From the middle of the exposure until the image has crossed its link."""


def streams(rig: Rig) -> list[Stream]:
    found = []
    for camera in rig.camera_system:
        device = rig.cameras.devices.get(camera.name)
        link = "gige" if device and device.transport == "gige" else "usb"
        size_px = device.region_px[2:] if device and device.region_px else camera.size_px
        image_mb = math.prod(size_px) * (2 if device and (device.bit_depth or 8) > 8 else 1) / 1e6
        crossing_s, rate_hz = image_mb / LINKS_MB_PER_S[link], rig.cameras.frame_rate_hz
        delay_s = optics_of(rig, camera)[0].exposure_s / 2 + crossing_s
        found.append(
            Stream(camera.name, link, image_mb * rate_hz, 100 * crossing_s * rate_hz, 1e3 * delay_s)
        )
    return found


def latency_ms(rig: Rig, rehearsal: Rehearsal) -> dict[str, float]:
    """By stage. The camera's is the rig file's, unless its image cannot cross the link so soon."""
    stages_ms = {name: 1e3 * time_s for name, time_s in rehearsal.stages_s.items()}
    if math.isnan(stages_ms["wait"]):
        stages_ms["wait"] = 500 / rig.cameras.frame_rate_hz
    slowest_ms = max(stream.delay_ms for stream in streams(rig))
    return stages_ms | {"camera": float(np.fmax(stages_ms["camera"], slowest_ms))}


class Finding(NamedTuple):
    key: str
    """Its name in the result."""
    part: str
    value: float
    unit: str
    limit: Limit
    """Where more is better, `poor` lies below `fair`."""
    meaning: str
    remedy: str

    @property
    def strain(self) -> float:
        """1 at the limit of what is acceptable, and 2 where it is no longer even marginal."""
        fair, poor, _ = self.limit
        if math.isnan(self.value):
            return math.inf
        beyond = (self.value - fair) / (poor - fair)
        return 1 + beyond if beyond > 0 else self.value / fair if poor > fair else fair / self.value


def findings(rig: Rig, survey: Survey, rehearsal: Rehearsal) -> list[Finding]:
    """Of parts that are equally weak, causes come before their effects."""
    body_mm, at = 1e3 * rig.body_length_m, survey.percentile
    small_px = at("animal_px", 5)
    blur = Limit(max(small_px / 3, 1.5), max(small_px, 4.0))
    tracking = Limit(body_mm * TRACKING_BODIES.fair, body_mm * TRACKING_BODIES.poor)
    return [
        Finding(
            "untracked_percent",
            "Out of view",
            100 * float(np.mean(~survey.tracked)),
            "%",
            Limit(5, 20),
            f"of the arena, where fewer than {least_views(rig)} of the cameras can see the animal",
            "Move or add cameras, or try --place.",
        ),
        Finding(
            "animal_px_p5",
            "Animal's length",
            small_px,
            "px",
            Limit(3, 2),
            f"or more in 95% of the tracked arena; a head needs {HEAD_PX} px",
            "Use longer lenses, nearer cameras or more pixels.",
        ),
        Finding(
            "defocus_px_p95",
            "Defocus",
            at("defocus_px", 95),
            "px",
            blur,
            "or less in 95% of it",
            "Close the aperture and add light, or use shorter lenses.",
        ),
        Finding(
            "motion_blur_px_p95",
            "Motion blur",
            at("motion_blur_px", 95),
            "px",
            blur,
            "or less in 95% of it, at the tracker's speed_m_per_s",
            "Shorten the exposure, and add light.",
        ),
        Finding(
            "tracking_mm_p95",
            "Tracking error",
            1e3 * rehearsal.tracking_p95_m,
            "mm",
            tracking,
            "95th percentile, for a roaming animal",
            "Have cameras see each place from more sides, or try --place.",
        ),
        Finding(
            "screen_percent_median",
            "Screen coverage",
            at("screen_percent", 50),
            "%",
            Limit(25, 10),
            "of all directions, from a typical place",
            "Use a larger screen or more displays.",
        ),
        Finding(
            "pixel_deg_p95",
            "A display's pixel",
            at("pixel_deg", 95),
            "°",
            Limit(1, 3),
            "or less from 95% of the arena, as the median over the view",
            "Use more pixels, or keep the animal farther from the screen.",
        ),
        Finding(
            "link_percent",
            "Bandwidth",
            max(stream.link_percent for stream in streams(rig)),
            "%",
            Limit(80, 100),
            "of the busiest camera's own link",
            "Lower the frame rate, film a region, or use a faster link.",
        ),
        Finding(
            "latency_ms",
            "Latency",
            sum(latency_ms(rig, rehearsal).values()),
            "ms",
            LATENCY_MS,
            "from exposure to light, as modelled",
            "Look for the longest stage.",
        ),
        Finding(
            "eye_error_deg_median",
            "Error at the eye",
            at("eye_error_deg", 50),
            "°",
            LIMITS["error_p95_deg"],
            "at a typical place, for 95% of frames; it grows near the screen",
            "Lower the latency or the tracking error, or keep the screen farther away.",
        ),
    ]
