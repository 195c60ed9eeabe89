"""Films of animals with bodies, drawn without the product as stacks of rings along a midline."""

import json
from dataclasses import dataclass

import cv2
import numpy as np

from freemovr import CameraSystem
from freemovr.formats.cameras import write_cameras
from support.rigs import Beamer
from support.sightings import pixels

RATE_HZ = 50
SIZE_PX = (320, 240)
M_PER_PX = 1e-3
ABOVE = Beamer("top", (0, 0, 1), (0, 0, 0), 1 / M_PER_PX, SIZE_PX, up=(0, 1, 0))
# From the snout back, in body lengths: the place, the half width, and the opacity from there on.
PROFILES = {
    "mouse": [(0, 0.01, 1), (0.1, 0.07, 1), (0.3, 0.14, 1), (0.65, 0.2, 1), (0.9, 0.15, 1),
              (1, 0.03, 0.6), (1.7, 0.015, 0)],
    "fish": [(0, 0.02, 1), (0.04, 0.05, 1), (0.25, 0.075, 1), (0.55, 0.055, 0.8), (0.8, 0.025, 0.3),
             (1, 0.015, 0)],
    "larva": [(0, 0.04, 0.3), (0.1, 0.06, 0.8), (0.2, 0.055, 0.8), (0.33, 0.025, 0.25),
              (1, 0.01, 0)],
    "fly": [(0, 0.07, 1), (0.06, 0.15, 1), (0.17, 0.15, 1), (0.22, 0.1, 1), (0.4, 0.18, 1),
            (0.8, 0.16, 1), (0.98, 0.08, 0.3), (1.05, 0.17, 0.3), (1.3, 0.08, 0)],
}  # fmt: skip
EYES = {"mouse": 0.15, "fish": 0.08, "larva": 0.04, "fly": 0.12}
_FINE = 4
_RING = np.linspace(0, 2 * np.pi, 12, endpoint=False)


@dataclass(frozen=True)
class Animal:
    kind: str
    eye_m: tuple
    yaw_deg: float = 0
    pitch_deg: float = 0
    length_m: float = 0.05
    bend_deg: float = 0
    """Of the body behind the head."""
    opacity: float = 1

    @property
    def gaze(self):
        return self._direction(0)

    def _direction(self, place):
        yaw = np.radians(self.yaw_deg + self.bend_deg * max(place - 0.3, 0))
        pitch = np.radians(self.pitch_deg)
        return np.array([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)])

    def parts(self):
        """Convex pieces as their corners and opacity."""
        profile = np.array(PROFILES[self.kind])
        places = np.union1d(profile[:, 0], np.arange(0.3, profile[-1, 0], 0.15))
        at, rings = self.eye_m + self.gaze * EYES[self.kind] * self.length_m, []
        for place, step in zip(places, np.diff(places, prepend=0), strict=True):
            ahead = self._direction(place)
            at = at - ahead * step * self.length_m
            left = np.cross((0, 0, 1), ahead) / np.linalg.norm(ahead[:2])
            around = np.outer(np.cos(_RING), left) + np.outer(np.sin(_RING), np.cross(ahead, left))
            rings.append(at + around * np.interp(place, *profile.T[:2]) * self.length_m)
        for place, *pair in zip(places, rings, rings[1:], strict=False):
            yield np.vstack(pair), profile[profile[:, 0] <= place][-1, 2] * self.opacity
        for side in (-1, 1) if self.kind == "larva" else ():
            across = np.cross((0, 0, 1), self.gaze)
            disc = (
                np.outer(np.cos(_RING), self.gaze) * 0.04 + np.outer(np.sin(_RING), across) * 0.03
            )
            yield self.eye_m + (disc + side * 0.055 * across) * self.length_m, 1


def on_floor(kind, x_px, y_px, *rest, **more):
    """An animal under ABOVE, with its eyes at this pixel."""
    x, y = (np.array([x_px, y_px]) - np.subtract(SIZE_PX, 1) / 2) * (1, -1) * M_PER_PX
    return Animal(kind, (x, y, 0), *rest, **more)


class Film:
    """One camera, over a mottled floor with a few sharp marks."""

    def __init__(self, camera=ABOVE, *, floor=180, grey=40, water_z_m=None, seed=0):
        self.camera, self.grey, self._water_z_m = camera, grey, water_z_m
        self._rng = np.random.default_rng(seed)
        self.floor = floor * cv2.resize(self._rng.uniform(0.9, 1.05, (5, 6)), camera.size_px)
        for x, y in self._rng.uniform(15, np.subtract(camera.size_px, 15), (40, 2)).astype(int):
            self.floor[y : y + 3, x : x + 3] += 0.4 * (grey - floor)

    def cover(self, animals):
        width, height = self.camera.size_px
        fine = np.zeros((_FINE * height, _FINE * width), np.uint8)
        parts = sorted((part for each in animals for part in each.parts()), key=lambda p: p[1])
        if parts:
            seen = pixels(self.camera, np.vstack([part[0] for part in parts]), self._water_z_m)
            pieces = np.split(seen, np.cumsum([len(part[0]) for part in parts]))
            for corners, (_, opacity) in zip(pieces, parts, strict=False):
                hull = cv2.convexHull(np.rint(16 * (_FINE * (corners + 0.5) - 0.5)).astype("i4"))
                cv2.fillConvexPoly(fine, hull, round(255 * opacity), shift=4)
        return cv2.resize(fine, self.camera.size_px, interpolation=cv2.INTER_AREA) / 255

    def image(self, *animals, gain=1.0, shift_px=(0, 0), shadow=0.0, marks=()):
        """`marks` are x, y, a radius and a grey."""
        cover, image = self.cover(animals), self.floor.copy()
        if shadow:
            image *= 1 - shadow * cv2.blur(np.roll(cover, (5, 7), (0, 1)), (5, 5))
        for x, y, radius, grey in marks:
            cv2.circle(image, (round(x), round(y)), radius, float(grey), -1)
        image += cover * (self.grey - image)
        if any(shift_px):
            moved = np.c_[np.eye(2), shift_px]
            image = cv2.warpAffine(
                image, moved, self.camera.size_px, borderMode=cv2.BORDER_REPLICATE
            )
        noise = 1.5 * self._rng.standard_normal(image.shape, np.float32)
        return (
            (gain * cv2.GaussianBlur(image, (3, 3), 0.5) + noise).round().clip(0, 255).astype("u1")
        )


def write_rig(folder, preset, length_m=0.05, **sections):
    """For ABOVE. As a person would write it, with a comment."""
    write_cameras(CameraSystem((ABOVE.camera(),)), folder / "cameras.xml")
    length = f"  body_length_m: {length_m}  # measured with callipers\n" if length_m else ""
    corners = "lower_left_m: [-1, -1, -1], lower_right_m: [1, -1, -1], upper_left_m: [-1, 1, -1]"
    (folder / "rig.yaml").write_text(
        "format_version: 1\nname: bench\n"
        "arena: {shape: box, lower_m: [-0.16, -0.12, 0], upper_m: [0.16, 0.12, 0]}\n"
        f"cameras: {{calibration: cameras.xml, frame_rate_hz: {RATE_HZ}}}\n"
        f"tracker:\n  preset: {preset}\n  plane_z_m: 0\n{length}"
        f"screen: {{shape: rectangle, {corners}}}\n"
        "displays:\n  - {name: top, calibration: cameras.xml}\n"
        + "".join(f"{key}: {json.dumps(value)}\n" for key, value in sections.items())
    )
    return folder / "rig.yaml"


def write_movie(path, images):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"FFV1"), RATE_HZ, SIZE_PX, False)
    for image in images:
        writer.write(image)
    writer.release()
    return path
