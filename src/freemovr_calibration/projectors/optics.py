"""The ray of each projector pixel along one path of light: a pinhole, a lens, and a smooth warp.

The pinhole is a general 3x4 matrix, so it holds flat mirrors and lens shift. It is what carries a
calibration into the parts that no camera sees. The warp takes up curved mirrors and the like.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from freemovr.arrays import Floats
from freemovr.geometry.camera import Camera, Distortion
from freemovr.surfaces import Surface
from freemovr_calibration.projectors.spline import SplineBasis, penalised_fit
from freemovr_calibration.solving.similarity import extents

_MOST_SAMPLES = 3000
_SAME_FACE = 0.8
"""The least cosine between two normals of it."""
_FLAT = 1e-3
"""Points whose thickness is under this share of their extent leave the pinhole's place open."""
_USUAL_LENS = np.array([0.05, 0.02, 0.01, 0.01])
"""The spread of k1, k2, p1 and p2 among lenses, for a radius of 1 in the image's corner."""
_WARP_INTERVALS = 16


@dataclass(frozen=True, eq=False)
class Optics:
    pinhole: Camera
    lens: Distortion
    """It runs from real pixels to the pinhole's, the only way in which it is needed."""
    plane: Floats | None = None
    """If only a plane was seen: its normal and offset. Nothing off it can be predicted."""
    warp: Floats | None = None
    far_side: bool = False
    """The pinhole lies outside a screen that is lit from within, as a mirror's image may."""

    @property
    def _basis(self) -> SplineBasis:
        return SplineBasis((self.pinhole.width, self.pinhole.height), _WARP_INTERVALS)

    def warp_px(self, pixels: Floats) -> Floats:
        return 0 * pixels if self.warp is None else self._basis.values(self.warp, pixels)

    def _ideal_px(self, pixels: Floats) -> Floats:
        return self.lens.distort(pixels) + self.warp_px(pixels)

    def misses_px(self, pixels: Floats, points_m: Floats) -> Floats:
        return self.pinhole.project(points_m) - self._ideal_px(pixels)

    def points_m(self, surface: Surface, pixels: Floats) -> Floats:
        rays = self.pinhole.rays(self._ideal_px(pixels))
        points_m = surface.intersect(self.pinhole.centre_m, rays)
        if self.far_side:
            points_m = surface.intersect(points_m + 1e-4 * rays, rays)
        if self.plane is not None:
            slack_m = 2 * _FLAT * abs(self.pinhole.centre_m @ self.plane[:3] + self.plane[3])
            off_m = np.abs(points_m @ self.plane[:3] + self.plane[3])
            points_m[~(off_m < slack_m)] = np.nan
            # The foot of a screen that butts against this one is near its plane too.
            raised = np.flatnonzero((off_m < slack_m) & (off_m > 1e-6))
            if len(raised):
                turned = np.abs(surface.normals(points_m[raised]) @ self.plane[:3]) < _SAME_FACE
                points_m[raised[turned]] = np.nan
        return points_m

    def lighting(self, surface: Surface, points_m: Floats) -> Self:
        """On the side of the screen where these points are."""
        centre_m = self.pinhole.centre_m
        hidden = surface.reach(centre_m, points_m - centre_m) < 0.99
        return replace(self, far_side=bool(hidden.mean() > 0.5))

    def warped(self, pixels: Floats, points_m: Floats, sigma_px: Floats, stiffness: float) -> Self:
        """With a warp that takes up what the pinhole and the lens leave over."""
        plain = replace(self, warp=None)
        misses_px, design = plain.misses_px(pixels, points_m), self._basis.design(pixels)
        bending = self._basis.bending(3)
        penalty = stiffness * (bending.T @ bending).toarray() + 1e-7 * np.eye(design.shape[1])
        weights = base = sigma_px**-2 / np.mean(sigma_px**-2)
        for _ in range(4):
            warp = penalised_fit(design, misses_px, weights, penalty)
            errors = np.linalg.norm(misses_px - design @ warp, axis=1) / sigma_px
            weights = base / (1 + (errors / max(1, 3 * np.median(errors))) ** 2)
        return replace(plain, warp=warp)


def is_flat(points_m: Floats) -> bool:
    spread = extents(points_m)
    return bool(spread[2] < _FLAT * spread[0])


def fit_optics(
    size_px: tuple[int, int],
    pixels: Floats,
    points_m: Floats,
    sigma_px: Floats,
    *,
    lens: bool = True,
) -> Optics:
    """Without a warp. A few false points do no harm."""
    stride = -(-len(pixels) // _MOST_SAMPLES)
    pixels, points_m, sigma_px = pixels[::stride], points_m[::stride], sigma_px[::stride]
    centre_m = points_m.mean(0)
    _, spread, axes = np.linalg.svd(points_m - centre_m, full_matrices=False)
    flat = is_flat(points_m)
    local_from_rig = np.eye(4)
    local_from_rig[:3] = np.column_stack([axes, -axes @ centre_m]) * len(pixels) ** 0.5 / spread[0]
    local = np.column_stack([points_m, np.ones(len(pixels))]) @ local_from_rig.T
    kept = [0, 1, 3] if flat else [0, 1, 2, 3]
    radius_px, middle_px = np.hypot(*size_px) / 2, (np.array(size_px) - 1) / 2
    image = (pixels - middle_px) / radius_px
    found, terms = _refine(local[:, kept], image, sigma_px / radius_px, lens * _USUAL_LENS)
    matrix = np.zeros((3, 4))
    matrix[:, kept] = found
    if flat:  # any place gives the same points of the plane; this one is square on to it
        matrix[:, 2] = -matrix[:, 3] / 10
    to_pixels = np.array([[radius_px, 0, middle_px[0]], [0, radius_px, middle_px[1]], [0, 0, 1]])
    return Optics(
        Camera("projector", *size_px, to_pixels @ matrix @ local_from_rig).facing(centre_m),
        Distortion(radius_px, radius_px, *middle_px, *terms),
        np.append(axes[2], -axes[2] @ centre_m) if flat else None,
    )


def _refine(points: Floats, image: Floats, sigma: Floats, usual: Floats) -> tuple[Floats, Floats]:
    """The matrix, whose last entry is 1, and the lens. Both sides come normalised."""
    columns = points.shape[1]
    terms = np.stack(
        [Distortion(1, 1, 0, 0, *row).distort(image) - image for row in np.diag(usual)], -1
    )

    def by_matrix(projected: Floats) -> Floats:
        rows = np.zeros((len(points), 2, 3, columns))
        rows[:, 0, 0] = rows[:, 1, 1] = points
        rows[:, :, 2] = -projected[..., None] * points[:, None]
        return rows.reshape(len(points), 2, -1)[..., :-1]

    def project(values: Floats) -> tuple[Floats, Floats]:
        homogeneous = points @ np.append(values[:-4], 1).reshape(3, columns).T
        return homogeneous[:, :2] / homogeneous[:, 2:], homogeneous[:, 2, None, None]

    def misses(values: Floats) -> Floats:
        return project(values)[0] - image - terms @ values[-4:]

    weights = 1 / sigma
    for _ in range(4):
        design = (by_matrix(image) * weights[:, None, None]).reshape(image.size, -1)
        solution = np.linalg.lstsq(design, (image * weights[:, None]).ravel())[0]
        start = np.append(solution, np.zeros(4))
        errors = np.linalg.norm(misses(start), axis=1) / sigma
        scale = max(1.0, 2 * float(np.median(errors)))
        weights = 1 / sigma / np.sqrt(1 + (errors / scale) ** 2)
    # Errors of neighbouring samples go together, so they count as a hundred against the prior.
    prior = np.eye(len(start))[-4:] * np.sqrt(max(1, len(image) / 100))

    def residuals(values: Floats) -> Floats:
        return np.append(misses(values) / sigma[:, None], prior @ values)

    def jacobian(values: Floats) -> Floats:
        projected, depth = project(values)
        rows = np.concatenate([by_matrix(projected) / depth, -terms], -1) / sigma[:, None, None]
        return np.vstack([rows.reshape(image.size, -1), prior])

    best = least_squares(
        residuals, start, jacobian, loss="soft_l1", f_scale=scale, max_nfev=20, ftol=1e-5
    ).x
    return np.append(best[:-4], 1).reshape(3, columns), best[-4:] * usual
