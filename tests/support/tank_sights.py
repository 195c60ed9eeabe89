"""Every sight that a pinhole has of points in a box of glass, by shooting rays. No product code."""

from itertools import permutations, product

import numpy as np

from support.rigs import normalised

LOWER_M, UPPER_M = np.array([-0.15, -0.1, -0.1]), np.array([0.15, 0.1, 0])
GLASS_M, GLASS, WATER = 0.005, 1.52, 1.333
BOX = {"lower_m": LOWER_M.tolist(), "upper_m": UPPER_M.tolist(), "glass_m": GLASS_M}
FACES = list(product(range(3), (-1, 1)))
TOP = (2, 1)


def _to_face(at, way, face, beyond_m=0.0):
    axis, sign = face
    level = (UPPER_M if sign > 0 else LOWER_M)[axis] + sign * beyond_m
    return at + way * ((level - at[:, axis]) / way[:, axis])[:, None]


def _snell(way, face, ratio):
    bent, axis = way * ratio, face[0]
    bent[:, axis] = 0
    bent[:, axis] = np.sign(way[:, axis]) * np.sqrt(1 - (bent**2).sum(1))
    return bent


def _shoot(pinhole, pixels, through, mirrors):
    """The last leg, and whether the ray met each face within its edges and was wholly reflected."""
    centred = (pixels - np.subtract(pinhole.size_px, 1) / 2) / pinhole.focal_px
    way = normalised(np.c_[centred, np.ones(len(pixels))] @ pinhole.axes)
    at = np.tile(pinhole.position_m, (len(pixels), 1))
    if through != TOP:
        at, way = _to_face(at, way, through, GLASS_M), _snell(way, through, 1 / GLASS)
    at, way = _to_face(at, way, through), _snell(way, through, (through == TOP or GLASS) / WATER)
    corners, real = [at], True
    for face in mirrors:
        axis, sign = face
        real &= (sign * way[:, axis] > 0) & (WATER**2 * (1 - way[:, axis] ** 2) > 1)
        corners.append(at := _to_face(at, way, face))
        flip = 1 - 2 * np.eye(3)[axis]
        if face != TOP:
            inside = _snell(way, face, WATER / GLASS)
            corners.append(at := _to_face(_to_face(at, inside, face, GLASS_M), inside * flip, face))
        way = way * flip
    within = (np.array(corners) > LOWER_M - 1e-9) & (np.array(corners) < UPPER_M + 1e-9)
    return at, way, real & within.all((0, 2))


def sights(pinhole, points_m):
    """For each way that light can take, its count of mirrors and its pixels (n, 2), or NaN."""
    out_m = np.maximum(LOWER_M - pinhole.position_m, pinhole.position_m - UPPER_M)
    for through in FACES:
        axis, sign = through
        if out_m[axis] < GLASS_M or sign * (pinhole.position_m - LOWER_M)[axis] < 0:
            continue
        sides = [face for face in FACES if face[0] != axis]
        for mirrors in [(), *permutations(sides, 1), *permutations(sides, 2)]:
            if len(mirrors) == 2 and mirrors[0][0] == mirrors[1][0]:
                continue
            guess_m = points_m.copy()
            for across, side in mirrors:
                guess_m[:, across] = (
                    2 * (UPPER_M if side > 0 else LOWER_M)[across] - guess_m[:, across]
                )
            pixels, others = pinhole.pixel(guess_m), np.arange(3) != axis
            with np.errstate(all="ignore"):
                for _ in range(6):
                    misses = []
                    for nudge in ((1e-3, 0), (0, 1e-3), (0, 0)):
                        at, way, real = _shoot(pinhole, pixels + nudge, through, mirrors)
                        reach = ((points_m - at)[:, axis] / way[:, axis])[:, None]
                        misses.append((at + reach * way - points_m)[:, others])
                    slopes = np.stack([misses[0] - misses[2], misses[1] - misses[2]], -1) / 1e-3
                    pixels = pixels - np.linalg.solve(slopes, misses[2][..., None])[..., 0]
                real &= (reach[:, 0] > 0) & (np.abs(misses[2]).max(1) < 1e-7)
            if real.any():
                yield len(mirrors), np.where(real[:, None], pixels, np.nan)


def tour(frames, animals, lower_m, upper_m, gap_m, laps=1.0):
    """(frames, animals, 3): round the walls and through the corners, from floor to surface."""
    turn = 2 * np.pi * (laps * np.arange(frames)[:, None] / frames + np.arange(animals) / animals)
    turn = turn + 0.3 * np.arange(animals)
    level = np.tanh(2.5 * np.stack([np.cos(turn), np.sin(turn)], -1)) / np.tanh(2.5)
    level *= (1 - 0.3 * np.sin(1.5 * turn + np.arange(animals)) ** 8)[..., None]
    shares = np.dstack([level, np.sin(2.5 * turn + np.arange(animals))])
    return np.add(lower_m, upper_m) / 2 + shares * (np.subtract(upper_m, lower_m) / 2 - gap_m)
