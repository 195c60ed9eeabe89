"""A first answer from nothing: a pair of cameras, then one more at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np

from freemovr.arrays import Floats
from freemovr.geometry.camera import CameraSystem
from freemovr.geometry.refraction import Medium
from freemovr.geometry.triangulation import is_seen
from freemovr_calibration.common.sampling import spread_evenly
from freemovr_calibration.solving.bundle import adjust
from freemovr_calibration.solving.camera_model import CameraModel
from freemovr_calibration.solving.matching import match
from freemovr_calibration.solving.resection import lens_guesses, point_errors_px, resect

LEAST_SHARED = 8
"""Frames that a camera must share with two placed cameras."""
_SAMPLE = 300
_TIES = 80
_PAIRS_TO_RANK = 12

Placed = dict[int, CameraModel]
"""By row in the blobs."""


def system_of(models: Sequence[CameraModel], water: Medium | None = None) -> CameraSystem:
    return CameraSystem(tuple(model.camera() for model in models), water)


def wide_gate_px(models: Sequence[CameraModel]) -> float:
    """Generous enough for lenses whose distortion is not yet known."""
    return 0.012 * float(np.median([max(model.size_px) for model in models]))


class Growth:
    """Every choice is made on a fixed sample, so the same input gives the same cameras."""

    def __init__(
        self, models: Sequence[CameraModel], blobs_px: Floats, water: Medium | None = None
    ) -> None:
        self._models, self.blobs_px, self.water = models, blobs_px, water
        self._seen = is_seen(blobs_px[:, :, 0])
        self._gate_px = wide_gate_px(models)

    def starts(self) -> Iterator[Placed]:
        """Three cameras where possible, from ever less promising pairs."""
        for pair in self._ranked_pairs():
            if start := self._start_from(*pair):
                yield start

    def grow(self, placed: Placed) -> Placed:
        """Adds every camera that can be tied to those placed."""
        refused: dict[int, int] = {}
        ties = self._ties(np.zeros(self._seen.shape[1], bool), list(placed))
        while True:
            shared = (self._seen & (self._seen[list(placed)].sum(0) > 1)).sum(1)
            waiting = [
                row
                for row in np.argsort(-shared, kind="stable").tolist()
                if row not in placed and shared[row] >= max(LEAST_SHARED, refused.get(row, 0))
            ]
            if not waiting:
                return placed
            if model := self._place(waiting[0], placed):
                placed = {**placed, waiting[0]: model}
                ties = self._ties(ties, list(placed))
                placed = self._settle(placed, ties, rounds=2 if len(placed) < 5 else 1)[0]
            else:
                refused[waiting[0]] = 1.3 * shared[waiting[0]]

    def _ties(self, ties: np.ndarray, rows: list[int]) -> np.ndarray:
        """Tops up a sample of frames until it holds each camera to those before it."""
        ties = ties.copy()
        for position, row in enumerate(rows):
            others = self._seen[rows[: max(position + 1, 3)]].sum(0) - 1
            for tying in (others > 1, others > 0):
                useful = self._seen[row] & tying
                if (ties & useful).sum() < _TIES:
                    ties[spread_evenly(np.flatnonzero(useful), 2 * _TIES)] = True
            alone = self._seen[row] & (others == 1)
            if (ties & alone).sum() < min(_TIES, alone.sum() // 4):
                ties[spread_evenly(np.flatnonzero(alone), _TIES)] = True
        return ties

    def _settle(self, placed: Placed, ties: np.ndarray, rounds: int) -> tuple[Placed, float]:
        """Adjusts the cameras together. The cost counts each unexplained view as a bad one."""
        rows, models, cost = list(placed), list(placed.values()), np.inf
        blobs = self.blobs_px[rows][:, ties]
        for gate_px in (2 * self._gate_px, self._gate_px)[:rounds]:
            matches = match(system_of(models, self.water), blobs, gate_px)
            matches = matches.only(matches.views > 1)
            if len(matches.points_m) < LEAST_SHARED:
                return placed, np.inf
            fit = adjust(
                models, *matches, gate_px / 12, water=self.water, iterations=12, tolerance=1.0
            )
            unexplained = is_seen(blobs[:, :, 0]).sum() - matches.views.sum()
            models, cost = fit.models, fit.cost + 10 * unexplained
        return dict(zip(rows, models, strict=True)), cost

    def _place(self, row: int, placed: Placed) -> CameraModel | None:
        rows, models = list(placed), list(placed.values())
        views = self._seen[rows].sum(0) * self._seen[row]
        enough = 3 if (views > 2).sum() > max(_SAMPLE, (views > 1).sum() / 2) else 2
        frames = spread_evenly(np.flatnonzero(views >= enough), _SAMPLE)
        system = system_of(models, self.water)
        matches = match(system, self.blobs_px[rows][:, frames], self._gate_px)
        blobs = self.blobs_px[row, frames]
        frame, blob = np.nonzero(is_seen(blobs) & (matches.views > 1)[:, None])
        if len(frame) < LEAST_SHARED:
            return None
        points, pixels = matches.points_m[frame], blobs[frame, blob]
        mirrored = sum(other.mirrored for other in models) > len(models) / 2
        model = resect(
            replace(self._models[row], mirrored=mirrored), points, pixels, self._gate_px, models
        )
        if model is None:
            return None
        agreeing = np.unique(frame[point_errors_px(model, points, pixels) < self._gate_px])
        return model if len(agreeing) >= max(LEAST_SHARED, len(np.unique(frame)) / 4) else None

    def _ranked_pairs(self) -> list[tuple[int, int]]:
        """Best is a pair that agrees often, sees depth, and shares its view with a third."""
        seen = self._seen.astype(np.float32)
        shared = seen @ seen.T + 2 * (seen * (seen.sum(0) > 2)) @ seen.T
        pairs = sorted(combinations(range(len(seen)), 2), key=lambda pair: -shared[pair])
        uses, scores = np.zeros(len(seen)), dict[tuple[int, int], float]()
        for first, second in pairs:
            if len(scores) >= _PAIRS_TO_RANK or max(uses[first], uses[second]) >= 3:
                continue
            uses[[first, second]] += 1
            a, b = self._agreeing_pixels(first, second)
            if len(a) >= 2 * LEAST_SHARED:
                on_a_plane = cv2.findHomography(a, b, cv2.RANSAC, self._gate_px, maxIters=200)[1]
                depth = 1.02 - (0 if on_a_plane is None else on_a_plane.mean())
                cover = min(np.sqrt(abs(np.linalg.det(np.cov(pixels.T)))) for pixels in (a, b))
                scores[first, second] = len(a) * depth * cover**0.5 * shared[first, second] ** 0.5
        return sorted(scores, key=lambda pair: -scores[pair])

    def _agreeing_pixels(self, first: int, second: int) -> tuple[Floats, Floats]:
        """Pairs of blobs that fit one epipolar geometry: of the strongest, or else of any."""
        frames = spread_evenly(np.flatnonzero(self._seen[first] & self._seen[second]), _SAMPLE)
        best = np.zeros((2, 0, 2))
        for depth in sorted({1, min(3, self.blobs_px.shape[2])}):
            a, b = self.blobs_px[first, frames, :depth], self.blobs_px[second, frames, :depth]
            raw = np.stack(np.broadcast_arrays(a[:, :, None], b[:, None])).reshape(2, -1, 2)
            lenses = self._models[first].lens, self._models[second].lens
            ideal = np.stack([lens.undistort(own) for lens, own in zip(lenses, raw, strict=True)])
            usable = is_seen(ideal).all(0)
            if usable.sum() < 2 * LEAST_SHARED or best.shape[1] > 0.6 * len(frames):
                continue
            matrix, agreeing = cv2.findFundamentalMat(
                ideal[0, usable],
                ideal[1, usable],
                cv2.USAC_DEFAULT,
                self._gate_px / 3,
                0.999,
                20_000,
            )
            if matrix is not None and agreeing.sum() > best.shape[1]:
                best = raw[:, usable][:, agreeing.ravel() > 0]
            elif matrix is None and depth == 1:  # as for points on a plane
                best = raw[:, usable]
        return best[0], best[1]

    def _start_from(self, first: int, second: int) -> Placed | None:
        """Two cameras hardly tell their focal lengths, so each guess is judged with a third."""
        pixels = self._agreeing_pixels(first, second)
        shared = (self._seen & self._seen[first] & self._seen[second]).sum(1)
        shared[[first, second]] = 0
        thirds = [r for r in np.argsort(-shared, kind="stable")[:3].tolist() if shared[r]]
        guesses = [list(lens_guesses(self._models[row])) for row in (first, second)]
        trials: list[tuple[int, float, Placed]] = []
        for index in range(max(map(len, guesses))):
            a, b = (options[index % len(options)] for options in guesses)
            for posed in _relative_poses(a, b, *pixels, self._gate_px / 2):
                placed = {first: a, second: posed}
                none = np.zeros(self._seen.shape[1], bool)
                ties = self._ties(none, [first, second])
                if self._models[first].prior.known or not thirds:
                    placed = self._settle(placed, ties, rounds=1)[0]
                for row in thirds:
                    if third := self._place(row, placed):
                        placed[row] = third
                        ties = self._ties(none, list(placed))
                        break
                placed, cost = self._settle(placed, ties, rounds=2)
                trials.append((-len(placed), cost / max(ties.sum(), 1), placed))
            costs = sorted(cost for size, cost, _ in trials if size == -3)
            if len(costs) > 1 and costs[1] < 1.02 * costs[0]:  # two guesses found the same valley
                break
        usable = [trial for trial in trials if np.isfinite(trial[1])]
        return min(usable, key=lambda trial: trial[:2])[2] if usable else None


def _relative_poses(
    first: CameraModel, second: CameraModel, first_px: Floats, second_px: Floats, gate_px: float
) -> Iterator[CameraModel]:
    """The second camera, with the first at the origin. Points near a plane allow two answers."""
    a, b = first.normalised(first_px), second.normalised(second_px)
    usable = is_seen(a) & is_seen(b)
    a, b, gate = a[usable], b[usable], gate_px / first.lens.fy
    if len(a) < LEAST_SHARED:
        return
    homography, on_plane = cv2.findHomography(a, b, cv2.RANSAC, gate, maxIters=200)
    if homography is not None and on_plane.mean() > 0.8:
        _, rotations, translations, normals = cv2.decomposeHomographyMat(homography, np.eye(3))
        for rotation, translation, normal in zip(rotations, translations, normals, strict=True):
            if (np.c_[a, np.ones(len(a))] @ normal > 0).mean() > 0.8 and translation.any():
                direction = translation / np.linalg.norm(translation)
                yield second.with_pose(cv2.Rodrigues(rotation)[0], direction)
    essential, agreeing = cv2.findEssentialMat(a, b, np.eye(3), cv2.RANSAC, 0.999, gate, 100)
    if essential is not None and len(essential) >= 3:
        _, rotation, translation, _ = cv2.recoverPose(essential[:3], a, b, np.eye(3), mask=agreeing)
        yield second.with_pose(cv2.Rodrigues(rotation)[0], translation)
