"""A real rig's recording of any length, from formulas: every right answer is known."""

import io
import json

import numpy as np
import pyarrow as pa
from pyarrow import csv

from flydra_tracker import Tracker
from freemovr import load_rig
from freemovr.plan import Choice, Plan
from freemovr.recording.catalogue import TABLES
from freemovr.rig import find_rig
from freemovr.tables.table import RowBlock
from freemovr_experiment.provenance import start_recording

START_S = 1.7e9
LATENCY_S = {"camera": 0.005, "tracker": 0.002, "draw": 0.004}
NOISE_PX = 0.1
TRIAL_SHARE = 0.9
TRIALS_PER_TRACK = 4


def position_m(time_s):
    phases = np.multiply.outer(np.asarray(time_s), (1.1, 1.7, 0.6))
    return (0, 0, 0.5) + 0.2 * np.sin(phases)


def velocity_m_per_s(time_s):
    return 0.2 * np.cos(np.multiply.outer(time_s, (1.1, 1.7, 0.6))) * (1.1, 1.7, 0.6)


class Columns(RowBlock):
    """Those that are not given are 0."""

    def __init__(self, table, **given):
        count = max(np.size(value) for value in given.values())
        self._table = pa.table(
            {
                column.name: np.broadcast_to(given.get(column.name, 0), count)
                for column in table.columns
            }
        )

    def __iter__(self):
        return zip(*self._table.to_pydict().values(), strict=True)

    def csv(self):
        text = io.BytesIO()
        csv.write_csv(self._table, text, csv.WriteOptions(include_header=False))
        return text.getvalue().decode()


def make_up(
    folder,
    trials,
    *,
    slot_s=1,
    conditions=("left", "right"),
    behind_s=lambda trial: 0.0,
    saved=lambda display, times_s: times_s == times_s,
    state_s=lambda times_s: times_s,
    subject=None,
    eye=(),
    head_m=None,
    guessed=np.zeros_like,
    extra=lambda log: None,
):
    """One fly in `flycave`, with a trial in each `slot_s`, and a world state for each frame.

    The eye drawn trails the fly by `behind_s`. `saved` says which of a display's frames to keep.
    `state_s` gives, for the times of frames, the time whose world state they show.
    A trial's measure `score` is its number. `head_m` gives, for camera frames, how far along +x the
    head was seen from the body, or NaN. `guessed` says in which of them no camera saw it.
    """
    rig, rng = load_rig("flycave").changed(eye=dict(eye)), np.random.default_rng(0)
    tracker = Tracker(rig.camera_system, rig.tracker, rig.cameras.frame_rate_hz)
    plan = Plan(rig=find_rig("flycave"), experiment=Choice(name="made_up"), subject=subject or {})
    experiment = {"name": "made_up", "settings": {"conditions": {name: {} for name in conditions}}}
    with start_recording(
        folder, plan, rig, tracking_params=tracker.braid_parameters(), experiment=experiment
    ) as log:

        def add(table, **columns):
            log.add(TABLES[table], Columns(TABLES[table], **columns))

        drawn_m = head_m if head_m and dict(eye).get("from_head", True) else np.zeros_like
        per_slot = round(slot_s * rig.cameras.frame_rate_hz)
        for trial in range(trials):
            frames, obj_id = trial * per_slot + np.arange(per_slot), trial // TRIALS_PER_TRACK
            _add_tracking(add, rig, frames, obj_id, rng)
            _add_trial(add, log, rig, frames, trial, obj_id, conditions[trial % len(conditions)])
            _add_frames(add, rig, trial, slot_s, obj_id, behind_s(trial), saved, state_s, drawn_m)
            if head_m:
                _add_heads(add, rig, frames, obj_id, head_m(frames), guessed(frames))
        extra(log)
    return folder


def _xyz(values, suffix=""):
    return {axis + suffix: column for axis, column in zip("xyz", values.T, strict=True)}


def _add_tracking(add, rig, frames, obj_id, rng):
    times_s, cameras = frames / rig.cameras.frame_rate_hz, len(rig.camera_system)
    true_m, stamps_s = position_m(times_s), START_S + times_s
    received_s = stamps_s + LATENCY_S["camera"]
    noise_px = rng.normal(0, NOISE_PX, (len(frames), cameras, 2))
    pixels = np.stack([camera.project(true_m) for camera in rig.camera_system], 1) + noise_px
    each, camn = frames.repeat(cameras), np.tile(range(cameras), len(frames))
    shapes = ("area", "slope", "eccentricity", "mean_val", "sumsqf_val")
    add(
        "data2d_distorted",
        camn=camn,
        frame=each,
        timestamp=stamps_s.repeat(cameras),
        cam_received_timestamp=received_s.repeat(cameras),
        x=pixels[..., 0].ravel(),
        y=pixels[..., 1].ravel(),
        **{name: rng.uniform(1, 9, len(each)).round(3) for name in shapes},
    )
    residuals_px = np.hypot(*noise_px.reshape(-1, 2).T)
    add("data_association", obj_id=obj_id, frame=each, cam_num=camn, residual_px=residuals_px)
    add(
        "kalman_estimates",
        obj_id=obj_id,
        frame=frames,
        timestamp=stamps_s,
        **_xyz(true_m + rng.normal(0, 1e-4, true_m.shape)),
        **_xyz(velocity_m_per_s(times_s), "vel"),
        **{f"P{i}{i}": rng.uniform(1e-8, 2e-8, len(frames)) for i in range(6)},
    )
    add(
        "tracker_timing",
        frame=frames,
        exposure_s=stamps_s,
        received_s=received_s,
        published_s=received_s + LATENCY_S["tracker"],
        cameras=cameras,
        detect_s=0.001,
        track_s=0.0001,
    )


def _along_x(lengths_m):
    return np.outer(np.nan_to_num(lengths_m), (1, 0, 0))


def _add_heads(add, rig, frames, obj_id, ahead_m, guessed):
    heads_m = position_m(frames / rig.cameras.frame_rate_hz) + _along_x(ahead_m)
    source = np.isfinite(ahead_m).astype(int)
    views = np.where(guessed, 0, 2 * source)
    add("heads", obj_id=obj_id, frame=frames, **_xyz(heads_m), qw=1, source=source, views=views)


def _add_trial(add, log, rig, frames, trial, obj_id, condition):
    times_s, length = START_S + frames / rig.cameras.frame_rate_hz, round(TRIAL_SHARE * len(frames))
    start = (trial, trial, condition, obj_id, times_s[0], frames[0], -1, "{}")
    log.add(TABLES["trial_starts"], [start])
    log.add(TABLES["trials"], [(*start, times_s[length], frames[length], "timeout", True)])
    log.add(TABLES["measures"], [(trial, "score", trial, "", "Its number", np.nan)])
    running = np.arange(len(frames)) < length
    add(
        "world_states",
        number=frames,
        effective_s=times_s,
        started_s=times_s[0],
        trial=np.where(running, trial, -1),
        focal_id=np.where(running, obj_id, -1),
        world=np.where(running, "post", ""),
        parameters=json.dumps({"x_m": 0.3, "diameter_m": 0.05}),
        arrays="{}",
    )


def _add_frames(add, rig, trial, slot_s, obj_id, behind_s, saved, state_s, head_m):
    rate_hz = rig.cameras.frame_rate_hz
    for display in rig.displays:
        per_slot = round(slot_s * display.refresh_hz)
        counts = trial * per_slot + np.arange(per_slot)
        counts = counts[saved(display.name, counts / display.refresh_hz)]
        shown_s = (counts + 0.5) / display.refresh_hz
        swap_s = shown_s - display.delay_s
        started_s = swap_s - LATENCY_S["draw"]
        seen = np.floor((started_s - LATENCY_S["camera"] - LATENCY_S["tracker"]) * rate_hz)
        running = (shown_s < (trial + TRIAL_SHARE) * slot_s) & (seen >= 0)
        add(
            "frames",
            display=display.name,
            count=counts,
            status=np.where(running, "world", "idle"),
            state=(state_s(shown_s) * rate_hz).astype(int),
            focal_id=np.where(running, obj_id, -1),
            track_frame=np.where(running, seen, -1).astype(int),
            exposure_s=np.where(running, START_S + seen / rate_hz, np.nan),
            started_s=START_S + started_s,
            target_s=START_S + shown_s,
            swap_s=START_S + swap_s,
            display_s=START_S + shown_s,
            **_xyz(position_m(shown_s - behind_s) + _along_x(head_m(seen))),
            qw=1,
            draw_s=0.002,
        )
