"""For a quick rehearsal: the blobs that the detectors would find, with no images between.

A blob is the trunk, projected through the water and the true lens, and blurred. It is lost behind
an obstacle or a mask, or below the threshold, and merges with one that it overlaps. Its centre,
tips and axis scatter about as the detector's do. There are no shadows, glints, specks, droppings or
limbs, a resting animal never fades, and no head is mistaken for a tail.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flydra_tracker import _native
from flydra_tracker.detector import Detector
from freemovr.arrays import Records
from freemovr.geometry.pose import Pose
from freemovr.rig import Rig
from freemovr_sim.bodies import Body, Build
from freemovr_sim.cameras import SPECK_PX, VirtualCamera

_SLICES = (np.arange(12) + 0.5) / 12
"""Their middles, in body lengths from the snout."""


class Sketch(NamedTuple):
    """One frame's blobs, camera after camera."""

    counts: list[int]
    """For each camera; NO_IMAGE if it dropped the frame."""
    points: Records
    shapes: Records


class Sketcher:
    def __init__(
        self, rig: Rig, cameras: Sequence[VirtualCamera], build: Build, rng: np.random.Generator
    ) -> None:
        model, settings, vantages = rig.simulation, rig.detection, []
        for virtual in cameras:
            name = virtual.camera.name
            detector = Detector(settings, *rig.camera_system[name].size_px, camera=name)
            vantages.append(virtual.vantage(detector, settings))
        physique = _native.Physique(
            build.length_m, SPECK_PX, build.speck_radii_m, *build.sections(_SLICES)
        )
        optics = model.blur_px, model.noise_levels, model.exposure_s
        self._native = _native.Sketcher(physique, vantages, *optics, int(rng.integers(2**63)))
        self._straight_m = None if build.anatomy.spine else Body(build, Pose()).spine_m(_SLICES)

    def sketch(self, bodies: Sequence[Body], exposed: Sequence[bool]) -> Sketch:
        rows, spines_m, straight_m = [], [], self._straight_m
        for body in bodies:
            centre = body.centre
            rows.append(centre.position_m + centre.orientation_xyzw + body.velocity_m_per_s)
            spines_m.append(body.spine_m(_SLICES) if straight_m is None else straight_m)
        return Sketch(*self._native.sketch(rows, spines_m, exposed))
