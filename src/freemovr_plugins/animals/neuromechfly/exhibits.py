"""NeuroMechFly in the report: its joints, torques and footfalls, and a video."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from freemovr import Exhibit, Note, Plot, Pose, Recording, SetupError, Table, Video
from freemovr.arrays import Floats, Image
from freemovr_plugins.animals.neuromechfly.body import FlyBody, floor_z_m, replay_fly
from freemovr_plugins.animals.neuromechfly.tables import (
    FLY_BODY,
    FLY_FORCES,
    FLY_LEGS,
    JOINTS,
    LEGS,
    PASSIVE_JOINTS,
    PLACES,
)

SHOWN_S = 2.0
_DETAIL_S = 0.4
_VIDEO_S, _VIDEO_FPS, _VIDEO_SPEED = 1.0, 20.0, 0.2
_VIDEO_PX = (300, 480)
_COLOURS = ("#0072b2", "#56b4e9", "#009e73", "#d55e00", "#e69f00", "#cc79a7")
_FORCE_TITLES = ("Ground reaction", "Adhesion", "Both, summed over the legs")
_POSE = ["x", "y", "z", "qx", "qy", "qz", "qw"]


def exhibits(recording: Recording) -> Iterator[Exhibit]:
    if FLY_LEGS.name not in recording.tables:
        return
    body, legs = _beginning(recording, FLY_BODY), _beginning(recording, FLY_LEGS)
    count = min(len(body), len(legs) // len(LEGS))
    if count < 2:
        return
    body, legs = body[:count], legs[: count * len(LEGS)]
    times_s = body.time_s.to_numpy()

    def by_leg(*columns: str) -> Floats:
        return legs[list(columns)].to_numpy(float).reshape(count, len(LEGS), -1)

    targets_deg = np.degrees(by_leg(*(f"{name}_target_rad" for name in JOINTS)))
    angles_rad = by_leg(*(f"{name}_rad" for name in JOINTS | PASSIVE_JOINTS))
    angles_deg = np.degrees(angles_rad[..., : len(JOINTS)])
    yield Note(
        f"In its first {times_s[-1] - times_s[0]:.2g} s, NeuroMechFly's joints were "
        f"{np.sqrt(np.mean((angles_deg - targets_deg) ** 2)):.1f}° from their targets (root mean "
        f"square). The tables {FLY_BODY.name} and {FLY_LEGS.name} hold the whole run."
    )
    late = times_s >= times_s[-1] - _DETAIL_S
    yield Plot(
        "Joint angles in degrees: reached (colour) and asked for (black).",
        _joints(times_s[late], angles_deg[late], targets_deg[late]),
    )
    torques = 1e9 * by_leg(*(f"{name}_torque_n_m" for name in JOINTS))
    yield Plot("Actuator torques, in nN m.", _joints(times_s[late], torques[late]))
    places_m = by_leg(*(f"{name}_{axis}" for name in PLACES for axis in "xyz"))
    yield Plot(
        "Ground contacts; and from above, the paths of the thorax and the feet, with the legs' "
        "joints at four moments.",
        _steps(body, by_leg("contact")[..., 0], 1e3 * places_m.reshape(count, len(LEGS), -1, 3)),
    )
    if FLY_FORCES.name in recording.tables:
        yield Plot(
            "Forces on the legs in the arena's axes, in µN. The ground also pushes back against "
            "adhesion, so it is their sum that carries the fly.",
            _forces(_beginning(recording, FLY_FORCES)),
        )
    assert recording.rig, "a simulation has one"
    try:
        fly = replay_fly()
    except SetupError as error:
        yield Note(f"No video. {error}")
        return
    fly.colorize()
    model = FlyBody(fly, Pose((0, 0, floor_z_m(recording.rig.arena))))
    moments_s = np.arange(times_s[0], times_s[0] + _VIDEO_S, _VIDEO_SPEED / _VIDEO_FPS)
    rows = np.searchsorted(times_s, moments_s[moments_s <= times_s[-1]] - 1e-9)
    yield Video(
        f"The fly at {_VIDEO_SPEED:g} times its speed, drawn from the recorded joint angles.",
        _frames(model, body[_POSE].to_numpy()[rows], angles_rad[rows]),
        _VIDEO_FPS,
    )


def _beginning(recording: Recording, table: Table) -> pd.DataFrame:
    chunks = []
    for chunk in recording.chunks(table):
        chunks.append(chunk)
        if chunk.time_s.max() > chunks[0].time_s.min() + SHOWN_S:
            break
    rows = pd.concat(chunks, ignore_index=True)
    return rows[rows.time_s <= rows.time_s.min() + SHOWN_S]


def _joints(times_s: Floats, values: Floats, targets: Floats | None = None) -> Figure:
    """A panel for each joint of each pair of legs."""
    figure = Figure((10, 8))
    panels = figure.subplots(len(JOINTS), 3, sharex=True)
    figure.subplots_adjust(0.09, 0.06, 0.99, 0.95, 0.2, 0.25)
    for row, (name, axes) in enumerate(zip(JOINTS, panels, strict=True)):
        axes[0].set_ylabel(name.replace("_", "\n"))
        for leg, label in enumerate(LEGS):
            axes[leg % 3].plot(times_s, values[:, leg, row], _COLOURS[leg // 3 * 3], label=label)
            if targets is not None:
                axes[leg % 3].plot(times_s, targets[:, leg, row], "black", linewidth=0.5)
    for top, bottom in zip(panels[0], panels[-1], strict=True):
        top.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        bottom.set_xlabel("time (s)")
    return figure


def _forces(rows: pd.DataFrame) -> Figure:
    figure = Figure((10, 6), layout="constrained")
    panels = figure.subplots(3, 3, sharex=True)
    rows = rows[rows.time_s >= rows.time_s.max() - _DETAIL_S]
    for axis, (ground, adhesion, net) in zip("xyz", panels, strict=True):
        pushes, pulls = (1e6 * rows[f"{kind}_{axis}_n"] for kind in ("ground", "adhesion"))
        for leg, colour in enumerate(_COLOURS):
            own = rows.leg == leg
            ground.plot(rows.time_s[own], pushes[own], colour, linewidth=1)
            adhesion.plot(rows.time_s[own], pulls[own], colour, linewidth=1)
        net.plot((pushes + pulls).groupby(rows.time_s).sum(), "black", linewidth=1)
        ground.set_ylabel(f"{axis} (µN)")
    for top, bottom, title in zip(panels[0], panels[-1], _FORCE_TITLES, strict=True):
        top.set_title(title)
        bottom.set_xlabel("time (s)")
    figure.legend(panels[0, 0].lines, LEGS, loc="outside lower center", ncols=len(LEGS))
    return figure


def _steps(body: pd.DataFrame, contacts: Floats, places_mm: Floats) -> Figure:
    figure = Figure((10, 4), layout="constrained")
    footfalls, above = figure.subplots(1, 2)
    above.plot(1e3 * body.x, 1e3 * body.y, "black", linewidth=1)
    for leg, colour in enumerate(_COLOURS):
        edges = np.flatnonzero(np.diff(contacts[:, leg], prepend=0, append=0))
        spans_s = body.time_s.to_numpy()[edges.clip(max=len(body) - 1)].reshape(-1, 2)
        bars = [(start_s, end_s - start_s) for start_s, end_s in spans_s]
        footfalls.broken_barh(bars, (leg - 0.4, 0.8), color=colour)
        above.plot(*places_mm[:, leg, -1, :2].T, color=colour, linewidth=0.5, alpha=0.6)
        for row in np.linspace(0, len(body) - 1, 4).astype(int):
            above.plot(*places_mm[row, leg, :, :2].T, ".-", color=colour, markersize=4)
    footfalls.set(xlabel="time (s)", ylim=(5.6, -0.6), yticks=range(6), yticklabels=LEGS)
    above.set(xlabel="x (mm)", ylabel="y (mm)")
    above.set_aspect("equal", "datalim")
    return figure


def _frames(body: FlyBody, poses: Floats, angles_rad: Floats) -> Iterator[Image]:
    import mujoco

    camera = mujoco.MjvCamera()
    camera.distance, camera.elevation = 5.5, -25
    camera.azimuth = np.degrees(Pose(poses[0, :3], poses[0, 3:]).heading_rad) + 100
    body.model.vis.quality.offsamples = 0  # many times quicker without a graphics card
    with mujoco.Renderer(body.model, *_VIDEO_PX) as renderer:
        for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            renderer.scene.flags[flag] = False
        for pose, angles in zip(poses, angles_rad, strict=True):
            body.place(Pose(pose[:3], pose[3:]), angles)
            camera.lookat = *body.data.subtree_com[1, :2], 0.7
            renderer.update_scene(body.data, camera)
            yield renderer.render()
