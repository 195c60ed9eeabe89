"""Fits a tank's walls, and the cameras with them, to a light that was seen in its water."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from freemovr.arrays import Floats
from freemovr.geometry.camera import Camera, CameraSystem
from freemovr.geometry.refraction import CONTACT_M, Medium, Tank, Wall, Water
from freemovr.geometry.triangulation import is_seen, reproject, triangulate
from freemovr.surfaces import Surface
from freemovr_calibration.solving.camera_model import lens_of
from freemovr_calibration.solving.similarity import moved

RULER = np.array([0.005, np.radians(2), np.radians(2)])
"""How well a wall is known beforehand, in the numbers of `shifted`."""
_CAMERA_PX, _CAMERA_M = 0.1, 0.00015
"""How well a camera's aim and place are."""
_NUDGE = 1e-4
_RUNS = 10


def shifted(wall: Wall, move: Floats, near_m: Floats) -> Wall:
    """Outwards by `move[0]`, and turned by `move[1:]` about its point nearest to `near_m`."""
    normal = np.array(wall.normal)
    point_m = near_m + (move[0] - wall.beyond_m(near_m)) * normal
    turned = Rotation.from_rotvec(null_space([normal]) @ move[1:]).apply(normal)
    return replace(wall, point_m=tuple(point_m.tolist()), normal=tuple(turned.tolist()))


def with_moves(tank: Tank, moves: Mapping[str, Floats], near_m: Floats) -> Tank:
    walls = (shifted(w, moves[w.name], near_m) if w.name in moves else w for w in tank.walls)
    return replace(tank, walls=tuple(walls))


def difference(wall: Wall, other: Wall, near_m: Floats) -> Floats:
    """The small move that takes a wall to the other."""
    turn = np.cross(wall.normal, other.normal) @ null_space([wall.normal])
    return np.r_[wall.beyond_m(near_m) - other.beyond_m(near_m), turn]


def is_surface(wall: Wall) -> bool:
    return not wall.layers and wall.normal[2] > 0.9


def raised(water: Medium, rise_m: float) -> Medium:
    """With more water in it."""
    if isinstance(water, Water):
        return replace(water, height_m=water.height_m + rise_m)
    moves = {wall.name: np.array([rise_m, 0, 0]) for wall in water.walls if is_surface(wall)}
    return with_moves(Tank(water.walls, water.index), moves, np.zeros(3))


def bears_screen(wall: Wall, screen: Surface) -> bool:
    """Whether any of the screen lies on its dry face."""
    mesh = screen.mesh()
    touching = np.abs(wall.beyond_m(mesh.vertices_m) - wall.thickness_m) < CONTACT_M
    return bool(wall.layers and touching[mesh.triangles].all(1).any())


def carried_along(
    tank: Tank, moves: Mapping[str, Floats], spreads: Mapping[str, Floats], near_m: Floats
) -> Tank:
    """Moved as one body, by the least that takes these walls where they were found."""

    def carried(wall: Wall, motion: Floats) -> Wall:
        turn = Rotation.from_rotvec(motion[3:])
        point_m = near_m + motion[:3] + turn.apply(wall.point_m - near_m)
        normal = turn.apply(np.array(wall.normal))
        return replace(wall, point_m=tuple(point_m.tolist()), normal=tuple(normal.tolist()))

    def misses(motion: Floats) -> Floats:
        known = (wall for wall in tank.walls if wall.name in moves)
        own = [
            (difference(w, carried(w, motion), near_m) - moves[w.name]) / spreads[w.name]
            for w in known
        ]
        return np.concatenate([*own, motion / RULER[:2].repeat(3)])

    motion = least_squares(misses, np.zeros(6), x_scale="jac").x
    return replace(tank, walls=tuple(carried(wall, motion) for wall in tank.walls))


def behind_glass(camera: Camera, tank: Tank, near_m: Floats) -> Camera:
    """Where a camera really is, if it was calibrated through the empty tank.

    A pane makes all that lies beyond it seem nearer, by its thickness less that over its index.
    """
    wall = tank.walls[int(replace(tank, index=1.0).passage(near_m, camera.centre_m).wall)]
    nearer_m = sum(thickness_m * (1 - 1 / index) for thickness_m, index in wall.layers)
    return moved(camera, np.r_[0, 0, 0, nearer_m * np.array(wall.normal)])


@dataclass(frozen=True, eq=False)
class WallFit:
    """Its numbers are each free wall's move and then each camera's, in prior deviations."""

    cameras: Sequence[Camera]
    tank: Tank
    free: Mapping[str, Floats]
    """How well each wall is known beforehand. A zero holds that number."""
    near_m: Floats

    @property
    def start(self) -> Floats:
        return np.zeros(3 * len(self.free) + 6 * len(self.cameras))

    def moves(self, x: Floats) -> dict[str, Floats]:
        return {name: x[3 * n : 3 * n + 3] * self.free[name] for n, name in enumerate(self.free)}

    def system(self, x: Floats) -> CameraSystem:
        cameras = map(self._camera, self.cameras, x[3 * len(self.free) :].reshape(-1, 6))
        return CameraSystem(tuple(cameras), with_moves(self.tank, self.moves(x), self.near_m))

    def solve(self, raw_px: Floats, x: Floats, noise_px: float) -> tuple[Floats, Floats]:
        """The numbers, and their standard errors: in theory or between runs of frames, if more."""
        seen, latest = is_seen(raw_px), dict[bytes, Floats]()

        def errors(x: Floats) -> Floats:
            system = self.system(x)
            points_m = latest[x.tobytes()] = triangulate(system, raw_px, 1)
            misses = np.nan_to_num(reproject(system, points_m, seen) - raw_px) / noise_px
            return np.r_[misses.transpose(1, 0, 2).ravel(), x]

        def slopes(x: Floats) -> Floats:
            by_numbers = self._slopes(x, latest[x.tobytes()], seen) / noise_px
            return np.vstack([by_numbers, np.eye(len(x))])

        options = {"loss": "cauchy", "f_scale": 3, "ftol": 1e-3, "max_nfev": 8}
        found = least_squares(errors, x, slopes, **options)
        covariance = np.linalg.pinv(found.jac.T @ found.jac)
        pulls = (found.jac * found.fun.clip(-3, 3)[:, None])[: -len(x)]
        shifts = np.array([run.sum(0) for run in np.array_split(pulls, _RUNS)]) @ covariance
        return found.x, np.maximum(np.sqrt(np.diag(covariance)), np.linalg.norm(shifts, axis=0))

    def _camera(self, camera: Camera, x: Floats) -> Camera:
        return moved(camera, x * np.repeat([_CAMERA_PX / abs(lens_of(camera).fy), _CAMERA_M], 3))

    def _slopes(self, x: Floats, points_m: Floats, seen: np.ndarray) -> Floats:
        """Of the pixels by the numbers, less what each point can take up by moving."""
        system, first = self.system(x), 3 * len(self.free)
        steps = _NUDGE * np.eye(len(x))
        tanks = [with_moves(self.tank, self.moves(x + s), self.near_m) for s in steps[:first]]
        columns = np.zeros((len(points_m), len(system), 2, 3 + len(x)))
        for row, (camera, own) in enumerate(zip(system, seen, strict=True)):
            points, at = points_m[own], first + 6 * row
            before, *after = camera.project(points + 1e-7 * np.eye(4, 3, -1)[:, None], system.water)
            after += [camera.project(points, tank) for tank in tanks]
            for step in steps[at : at + 6]:
                nudged = self._camera(self.cameras[row], (x + step)[at : at + 6])
                after.append(nudged.project(points, system.water))
            block = np.zeros((len(points), 2, 3 + len(x)))
            block[..., np.r_[: 3 + first, 3 + at : 9 + at]] = np.stack(after - before, -1) / _NUDGE
            columns[own, row] = np.nan_to_num(block)
        by_point, by_numbers = np.split(columns.reshape(len(points_m), -1, 3 + len(x)), [3], -1)
        basis = np.linalg.qr(by_point)[0]
        return (by_numbers - basis @ (basis.transpose(0, 2, 1) @ by_numbers)).reshape(-1, len(x))
