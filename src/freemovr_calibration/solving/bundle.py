"""Sparse bundle adjustment on SciPy's exact trust-region solver.

The points are eliminated (variable projection; Hong and Fitzgibbon, 2015), so the solver sees only
the cameras, with the Schur complement as its Hessian. OpenCV gives the derivatives.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from freemovr.arrays import Floats
from freemovr.geometry.refraction import Medium
from freemovr_calibration.solving.camera_model import LENS, PARAMETERS, CameraModel

_CAUCHY_SIGMAS = 3.0
_PRIOR_DEGREES = 8.0
"""Of Student's t: firm evidence overrules a wrong lens file, or an off-centre crop."""
_FAR_PX = 1e4
_NUDGE = 1e-7
_RIDGE = 1e-11
"""Stands in for fixing the scale and frame, which no observation decides."""


@dataclass(frozen=True, eq=False)
class Adjusted:
    """The problem, linearised at one set of cameras."""

    models: list[CameraModel]
    points_m: Floats
    cost: float
    """The negative log posterior, but for a constant."""
    free: np.ndarray
    """(cameras, 15)."""
    gradient: Floats
    hessian: Floats
    point_roots: Floats
    """(points, 3, 3): R such that R Rᵀ is a point's covariance, given the cameras."""
    coupling: Floats
    """(free parameters, 3 × points), in the units of `point_roots`."""

    def point_shifts(self, step: Floats) -> Floats:
        """How the best points move when the free parameters do."""
        return -np.einsum("nij,nj->ni", self.point_roots, (step @ self.coupling).reshape(-1, 3))

    def likely_steps(self, count: int = 64) -> Floats:
        """Draws from the uncertainty of the free parameters."""
        scale = np.sqrt(np.diag(self.hessian))
        values, vectors = np.linalg.eigh(self.hessian / np.outer(scale, scale))
        draws = np.random.default_rng(0).normal(size=(count, len(scale)))
        return (draws / np.sqrt(np.maximum(values, _RIDGE))) @ vectors.T / scale

    def lens_spreads(self) -> Floats:
        """(cameras, 9) standard deviations."""
        spreads = np.zeros(self.free.shape)
        spreads[self.free] = np.sqrt((self.likely_steps(256) ** 2).mean(0))
        return spreads[:, LENS]

    def shape_spread(self) -> float:
        """How far the points' cloud may be bent or stretched, as a share of its radius."""
        middle = np.median(self.points_m, 0)
        reach = np.linalg.norm(self.points_m - middle, axis=1)
        near = reach <= np.percentile(reach, 95)
        points = self.points_m[near] - middle
        moves = [np.broadcast_to(axis, points.shape) for axis in np.eye(3)]
        moves += [points, *(np.cross(axis, points) for axis in np.eye(3))]
        similar = np.linalg.qr(np.stack(moves, -1).reshape(-1, 7))[0]
        shifts = np.array([self.point_shifts(step)[near].ravel() for step in self.likely_steps()])
        shifts -= shifts @ similar @ similar.T
        return float(np.sqrt((shifts**2).sum(1).mean() / (points**2).sum()))


def adjust(
    models: Sequence[CameraModel],
    raw_px: Floats,
    points_m: Floats,
    noise_px: float,
    *,
    water: Medium | None = None,
    surveyed: bool = False,
    iterations: int = 50,
    tolerance: float = 0.02,
) -> Adjusted:
    """Fits cameras and points to `raw_px` (cameras, points, 2), which is NaN where unseen.

    `surveyed` points stay where they are. It stops when a full step would lower the cost by less
    than `tolerance`.
    """
    problem = _Problem(models, raw_px, noise_px, water, surveyed)
    origin = np.array([model.parameters for model in models])[problem.free]
    best = problem.linearise(list(models), points_m)
    scale = np.sqrt(np.maximum(np.diag(best.hessian), 1e-12))
    best_x = np.zeros(len(origin))
    latest = {best_x.tobytes(): best}

    def at(x: Floats) -> Adjusted:
        nonlocal best, best_x
        if x.tobytes() not in latest:
            points = problem.moved(best.points_m, best.point_shifts((x - best_x) / scale), best)
            latest.clear()
            trial = latest[x.tobytes()] = problem.linearise(problem.at(origin + x / scale), points)
            if trial.cost < best.cost:
                best, best_x = trial, x.copy()
        return latest[x.tobytes()]

    def hessian(fit: Adjusted) -> Floats:
        return fit.hessian / np.outer(scale, scale) + _RIDGE * np.eye(len(scale))

    def full_step() -> Floats:
        return np.linalg.solve(hessian(best), best.gradient / scale).astype(float)

    def stop_when_settled(intermediate_result: OptimizeResult) -> None:
        if abs(full_step() @ (best.gradient / scale)) < 2 * tolerance:
            raise StopIteration

    radius = float(np.clip(np.linalg.norm(full_step()), 1e-3, 1e7))
    minimize(
        lambda x: at(x).cost,
        best_x,
        method="trust-exact",
        jac=lambda x: at(x).gradient / scale,
        hess=lambda x: hessian(at(x)),
        callback=stop_when_settled,
        options={
            "maxiter": iterations,
            "initial_trust_radius": radius,
            "max_trust_radius": 1e9,
            "eta": 1e-4,
        },
    )
    return best


class _Problem:
    def __init__(
        self,
        models: Sequence[CameraModel],
        raw_px: Floats,
        noise_px: float,
        water: Medium | None,
        surveyed: bool,
    ) -> None:
        self._models, self._noise_px = models, noise_px
        self._water, self._surveyed = water, surveyed
        self._seen = [np.flatnonzero(np.isfinite(pixels[:, 0])) for pixels in raw_px]
        self._pixels = [pixels[seen] for pixels, seen in zip(raw_px, self._seen, strict=True)]
        self.free = np.ones((len(models), PARAMETERS), bool)
        self.free[:, LENS] = [model.prior.free for model in models]

    def at(self, values: Floats) -> list[CameraModel]:
        parameters = np.array([model.parameters for model in self._models])
        parameters[self.free] = values
        parameters[:, 6:8] = parameters[:, 6:8].clip((1, -3), (14, 3))  # a wild step stays finite
        return [replace(m, parameters=p) for m, p in zip(self._models, parameters, strict=True)]

    def moved(self, points_m: Floats, shifts_m: Floats, fit: Adjusted | None = None) -> Floats:
        """No point leaps past the cameras, as one on nearly parallel sight lines might."""
        centres = np.array([model.centre_m for model in (fit.models if fit else self._models)])
        reach = 0.5 * np.linalg.norm(points_m[:, None] - centres, axis=-1).min(1, keepdims=True)
        length = np.linalg.norm(shifts_m, axis=1, keepdims=True)
        return points_m + shifts_m * np.minimum(1, reach / np.maximum(length, 1e-300))

    def linearise(self, models: list[CameraModel], points_m: Floats) -> Adjusted:
        terms = self._terms(models, points_m)
        roots, pull = np.zeros((len(points_m), 3, 3)), np.zeros((len(points_m), 3))
        if not self._surveyed:
            roots, pull = self._point_systems(terms, len(points_m))
            points_m = self.moved(points_m, -np.einsum("nij,nj->ni", roots, pull))
            terms = self._terms(models, points_m)
            roots, pull = self._point_systems(terms, len(points_m))
        size = int(self.free.sum())
        cost, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size))
        coupling, first = np.zeros((size, len(points_m), 3)), 0
        for model, free, seen, term in zip(models, self.free, self._seen, terms, strict=True):
            own_cost, errors, by_camera, by_point = term
            prior_cost, prior_errors, by_prior = _prior_term(model)
            rows = np.vstack([by_camera.reshape(-1, PARAMETERS), by_prior])
            own = slice(first, first := first + int(free.sum()))
            cost += own_cost + prior_cost
            gradient[own] = (np.r_[errors.ravel(), prior_errors] @ rows)[free]
            hessian[own, own] = (rows.T @ rows)[np.ix_(free, free)]
            blocks = by_camera.transpose(0, 2, 1) @ (by_point @ roots[seen])
            coupling[own, seen] = blocks.transpose(1, 0, 2)[free]
        flat = coupling.reshape(size, -1)
        gradient -= flat @ pull.ravel()
        hessian -= flat @ flat.T
        return Adjusted(models, points_m, cost, self.free, gradient, hessian, roots, flat)

    def _terms(
        self, models: list[CameraModel], points_m: Floats
    ) -> list[tuple[float, Floats, Floats, Floats]]:
        """Each camera's cost, errors and derivatives, weighted for Cauchy's loss."""
        terms = []
        for model, seen, observed in zip(models, self._seen, self._pixels, strict=True):
            if not len(seen):
                terms.append((0.0, observed, np.zeros((0, 2, PARAMETERS)), np.zeros((0, 2, 3))))
                continue
            points = points_m[seen]
            pixels, by_camera, by_point = _project(model, points, self._water)
            errors = pixels - observed
            behind = model.depth_m(points) <= 0
            lost = behind | ~(np.abs(errors).sum(1) < _FAR_PX)
            errors[lost], by_camera[lost], by_point[lost] = _FAR_PX, 0, 0
            squares = np.einsum("ni,ni->n", errors, errors) / (_CAUCHY_SIGMAS * self._noise_px) ** 2
            weights = 1 / (self._noise_px * np.sqrt(1 + squares))[:, None]
            cost = 0.5 * _CAUCHY_SIGMAS**2 * float(np.log1p(squares).sum())
            by_camera *= weights[..., None]
            terms.append((cost, errors * weights, by_camera, by_point * weights[..., None]))
        return terms

    def _point_systems(
        self, terms: list[tuple[float, Floats, Floats, Floats]], count: int
    ) -> tuple[Floats, Floats]:
        """Each point's covariance root, and its gradient in those units."""
        normal, gradient = np.zeros((count, 3, 3)), np.zeros((count, 3))
        for seen, (_, errors, _, by_point) in zip(self._seen, terms, strict=True):
            normal[seen] += np.ascontiguousarray(by_point.transpose(0, 2, 1)) @ by_point
            gradient[seen] += np.einsum("nij,ni->nj", by_point, errors)
        normal += (1e-10 * np.einsum("nii->n", normal)[:, None, None] + 1e-12) * np.eye(3)
        roots = (
            np.linalg.inv(np.linalg.cholesky(normal)).transpose(0, 2, 1).astype(float, order="C")
        )
        return roots, np.einsum("nij,ni->nj", roots, gradient)


def _prior_term(model: CameraModel) -> tuple[float, Floats, Floats]:
    sigmas = model.lens_sigmas
    slopes = np.c_[np.zeros((9, 6)), model.prior.whitening]
    if model.anchor:
        place_m, spread_m = model.anchor
        by_pose = (_nudged_centres_m(model) - model.centre_m).T / (_NUDGE * spread_m)
        sigmas = np.r_[sigmas, (model.centre_m - place_m) / spread_m]
        slopes = np.vstack([slopes, np.c_[by_pose, np.zeros((3, 9))]])
    weights = np.sqrt((_PRIOR_DEGREES + 1) / (_PRIOR_DEGREES + sigmas**2))
    cost = (_PRIOR_DEGREES + 1) / 2 * float(np.log1p(sigmas**2 / _PRIOR_DEGREES).sum())
    return cost, weights * sigmas, weights[:, None] * slopes


def _nudged_centres_m(model: CameraModel) -> Floats:
    """(6, 3): the centre after a small step in each number of the pose."""
    steps = _NUDGE * np.eye(6, PARAMETERS)
    return np.array([replace(model, parameters=model.parameters + d).centre_m for d in steps])


def _project(
    model: CameraModel, points_m: Floats, water: Medium | None
) -> tuple[Floats, Floats, Floats]:
    """Pixels, and their derivatives by the camera and by the point."""
    rotation, centre_m = model.rotation, model.centre_m
    if water is None:
        pixels, by_camera = model.project(points_m)
        return pixels, by_camera, (by_camera[..., 3:6].reshape(-1, 3) @ rotation).reshape(-1, 2, 3)
    apparent = water.apparent_points(centre_m, points_m)
    pixels, by_camera = model.project(apparent)
    by_apparent = by_camera[..., 3:6] @ rotation

    def slopes(moved: list[Floats]) -> Floats:
        return by_apparent @ ((np.stack(moved, -1) - apparent[..., None]) / _NUDGE)

    by_camera[..., :6] += slopes(
        [water.apparent_points(c, points_m) for c in _nudged_centres_m(model)]
    )
    by_point = slopes([water.apparent_points(centre_m, points_m + d) for d in _NUDGE * np.eye(3)])
    return pixels, by_camera, by_point
