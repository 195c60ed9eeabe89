"""A zebrafish's body, fins and markings. Lengths are in body lengths, tail fin included."""

import math
from functools import cache

import numpy as np

from freemovr import Colour, Mesh, Shader
from freemovr_plugins.worlds.waves import WAVES

# From the snout to the root of the tail fin: x, half the width, the back's z and the belly's.
_OUTLINE = np.array(
    [
        (0.500, 0.000, 0.012, 0.012),
        (0.496, 0.012, 0.022, 0.000),
        (0.480, 0.025, 0.033, -0.018),
        (0.450, 0.037, 0.045, -0.037),
        (0.410, 0.046, 0.057, -0.054),
        (0.360, 0.053, 0.068, -0.069),
        (0.300, 0.058, 0.078, -0.083),
        (0.230, 0.060, 0.086, -0.095),
        (0.160, 0.058, 0.090, -0.100),
        (0.090, 0.053, 0.089, -0.097),
        (0.020, 0.045, 0.083, -0.087),
        (-0.050, 0.036, 0.073, -0.072),
        (-0.120, 0.027, 0.060, -0.056),
        (-0.190, 0.019, 0.048, -0.044),
        (-0.250, 0.012, 0.041, -0.038),
        (-0.300, 0.007, 0.040, -0.037),
        (-0.325, 0.000, 0.030, -0.028),
    ]
)
_SIDES = 12
_EYE, _EYE_RADII = (0.432, 0.031, 0.011), (0.031, 0.024, 0.031)
_BODY, _EYEBALL, _CLEAR_FIN, _STRIPED_FIN = range(4)
# A fin is a fan of rays, each from a root (x, y, z) to a tip.
_TAIL = [
    ((-0.28, 0, 0.040), (-0.480, 0, 0.120)),
    ((-0.29, 0, 0.030), (-0.500, 0, 0.100)),
    ((-0.30, 0, 0.018), (-0.478, 0, 0.055)),
    ((-0.30, 0, 0.000), (-0.425, 0, 0.000)),
    ((-0.30, 0, -0.017), (-0.478, 0, -0.055)),
    ((-0.29, 0, -0.028), (-0.500, 0, -0.100)),
    ((-0.28, 0, -0.037), (-0.480, 0, -0.120)),
]
_DORSAL = [
    ((0.030, 0, 0.080), (-0.060, 0, 0.160)),
    ((0.000, 0, 0.076), (-0.095, 0, 0.155)),
    ((-0.040, 0, 0.070), (-0.130, 0, 0.125)),
    ((-0.085, 0, 0.063), (-0.150, 0, 0.085)),
]
_ANAL = [
    ((0.000, 0, -0.078), (-0.075, 0, -0.160)),
    ((-0.040, 0, -0.070), (-0.115, 0, -0.155)),
    ((-0.100, 0, -0.056), (-0.180, 0, -0.115)),
    ((-0.170, 0, -0.044), (-0.230, 0, -0.072)),
]
_PECTORAL = [
    ((0.325, 0.044, -0.040), (0.215, 0.135, -0.075)),
    ((0.315, 0.043, -0.046), (0.195, 0.112, -0.088)),
    ((0.305, 0.040, -0.052), (0.220, 0.066, -0.088)),
]
_PELVIC = [
    ((0.135, 0.020, -0.090), (0.045, 0.055, -0.135)),
    ((0.120, 0.016, -0.091), (0.035, 0.036, -0.125)),
    ((0.105, 0.012, -0.092), (0.045, 0.018, -0.102)),
]
_TAIL_SWING = 0.1
# A wave runs down the body and grows towards the tail. Instances add their own phase and rest.
_SWIM = """
vec3 displace(vec3 vertex_m) {
    float back = 0.5 - vertex_m.x;
    float wave = sin(6.2831853 * (beat_cycles + values.x - 0.9 * back));
    return vertex_m + vec3(0.0, swing * effort * (1.0 - values.y) * back * back * wave, 0.0);
}
"""
# uv.x is the part. uv.y runs up the body from -1 to 1, or across a fin's rays from 0 to 1.
# All of it stays under half of white, so that it is a dark figure on a bright ground.
_MARKINGS = """
float fall(float from, float to, float value) { return 1.0 - smoothstep(from, to, value); }

float within(float value, float limit) {
    return clamp((limit - value) / max(fwidth(value), 1e-6) + 0.5, 0.0, 1.0);
}

vec4 shade(vec4 colour) {
    float x = local_m.x, z = local_m.z, up = uv.y;
    vec3 ink = min(colour.rgb * vec3(0.5, 0.8, 2.2), max(colour.rgb, 0.3));
    float level = 2.9 * up + 0.45;
    float stripes = 0.5 + 0.5 * square_wave(level, 0.8 * fwidth(level));
    stripes *= fall(0.30, 0.335, x) * within(up, 0.72) * within(-up, 0.72);
    vec3 body = mix(vec3(0.47, 0.46, 0.42), vec3(0.50, 0.42, 0.22), smoothstep(-0.8, 0.0, up));
    body = mix(body, vec3(0.36, 0.38, 0.36), smoothstep(0.28, 0.36, x) * fall(0.0, 0.5, up));
    body = mix(body, vec3(0.10, 0.085, 0.04), smoothstep(0.4, 0.95, up));
    float gill = abs(x - 0.335 - 7.0 * (z + 0.01) * (z + 0.01));
    body *= 1.0 - 0.5 * within(gill, 0.002) * within(up, 0.55);
    body *= 1.0 - 0.7 * within(abs(z - 0.011 + 0.5 * (0.5 - x)), 0.0018) * within(-x, -0.472);
    body = mix(body, ink, stripes) * (1.0 - 0.3 * up * up * up * up);

    float from_pupil = length(local_m.xz - vec2(0.432, 0.011));
    float iris = smoothstep(0.019, 0.021, from_pupil) * fall(0.026, 0.029, from_pupil);
    iris *= fall(0.010, 0.025, z - 0.011) * resolved(20.0 * fwidth(from_pupil));
    vec3 eye = mix(vec3(0.004), vec3(0.46, 0.47, 0.42), iris);

    vec3 fin = vec3(0.40, 0.37, 0.26) * (0.92 + 0.08 * sine_wave(14.0 * up, 14.0 * fwidth(up)));
    float band = x < -0.26 ? 4.0 * up + 0.25 : 26.0 * (z + 0.22 * x) + 0.3;
    float bands = 0.5 + 0.5 * square_wave(band, fwidth(band));

    vec3 seen = uv.x < 0.5 ? body : uv.x < 1.5 ? eye : fin;
    seen = mix(seen, ink, uv.x > 2.5 ? 0.85 * bands : 0.0);
    return vec4(mix(colour.rgb, seen, markings), colour.a);
}
"""


def fish_shape(colour: Colour, name: str | None = None) -> Mesh:
    """A fish 1 m long, centred and heading along +x, with stripes of about that colour.

    Set its shader's `beat_cycles` to swim, and its `effort` from 1 down to 0 to glide. With
    `markings` at 0, it is a plain silhouette.
    """
    vertices, triangles = _mesh()
    uniforms = {"beat_cycles": 0.0, "swing": _TAIL_SWING, "effort": 1.0, "markings": 1.0}
    return Mesh(
        name=name,
        vertices_m=vertices[:, :3],
        triangles=triangles,
        uv=vertices[:, 3:],
        colour=colour,
        shader=Shader(WAVES + _MARKINGS, _SWIM, uniforms=uniforms, reach_m=_TAIL_SWING),
    )


@cache
def _mesh() -> tuple[np.ndarray, np.ndarray]:
    """Rows of x, y, z, u and v; and triangles."""
    x, half_width, back, belly = _OUTLINE.T[:, :, None]
    angle_rad = np.linspace(0, math.tau, _SIDES + 1)
    across, up = np.cos(angle_rad), np.sin(angle_rad)
    z = (back + belly) / 2 + (back - belly) / 2 * up
    paired = [_eye(across, up), _fin(_PECTORAL, _CLEAR_FIN), _fin(_PELVIC, _CLEAR_FIN)]
    sheets = [
        _sheet(x, half_width * across, z, _BODY, up),
        *(_fin(_TAIL, _STRIPED_FIN), _fin(_ANAL, _STRIPED_FIN), _fin(_DORSAL, _CLEAR_FIN)),
        *(sheet * (1, side, 1, 1, 1) for sheet in paired for side in (1, -1)),
    ]
    triangles, first = [], 0
    for sheet in sheets:
        grid = first + np.arange(sheet[..., 0].size).reshape(sheet.shape[:2])
        a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[:-1, 1:], grid[1:, 1:]
        triangles.append(np.stack([a, b, c, c, b, d], -1).reshape(-1, 3))
        first += grid.size
    return np.vstack([sheet.reshape(-1, 5) for sheet in sheets]), np.vstack(triangles)


def _sheet(*columns: np.ndarray | float) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*columns), -1)


def _eye(across: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The left one: a dome."""
    tilt_rad = np.linspace(0, math.pi / 2, 4)[:, None]
    dome = _sheet(np.sin(tilt_rad) * across, np.cos(tilt_rad), np.sin(tilt_rad) * up)
    return _sheet(*np.moveaxis(dome * _EYE_RADII + _EYE, -1, 0), _EYEBALL, 0.0)


def _fin(rays: list, part: int) -> np.ndarray:
    roots, tips = np.moveaxis(np.array(rays, float), 1, 0)
    points = np.linspace(roots, tips, 4 if rays is _TAIL else 2)  # the tail bends
    return _sheet(*np.moveaxis(points, -1, 0), part, np.linspace(0, 1, len(rays)))
