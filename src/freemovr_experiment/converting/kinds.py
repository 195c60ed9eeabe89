"""The original's rotation, translation and confinement scripts, as our experiments' settings."""

from collections.abc import Callable
from typing import Any, NamedTuple

from freemovr.errors import InputError
from freemovr.formats import original_stimuli as theirs
from freemovr_experiment.converting.assets import PX_PER_M
from freemovr_experiment.converting.keys import Keys, number
from freemovr_experiment.converting.perturbations import perturbation

Section = dict[str, Any]
_START_Z_M, _STAY_Z_M = (0.1, 0.9), (0.0, 0.95)
_SWITCH_S = 300
_SCHEDULE = {"order": "sequential", "block_s": _SWITCH_S, "trial_s": _SWITCH_S, "rest_s": 0}
_FLYCAVE = {
    "start_zone": {"shape": "cylinder", "radius_m": 0.35, "z_range_m": _START_Z_M},
    "stay_zone": {"shape": "cylinder", "radius_m": 10, "z_range_m": _STAY_Z_M},
    "inactive_after_s": 5,
    "inactive_within_m": 0.05,
}
ASSUMED = (
    f"Assumed: the original's default schedule, {_SWITCH_S} s of each condition in turn. Here a "
    f"condition changes only between trials, so a trial ends after {_SWITCH_S} s.",
    "Assumed: zones, heights and limits that the script held are those of the original's 1 m "
    "flight cylinder. For another arena, edit them in the settings.",
    "Assumed: an animal that stays within 5 cm for 5 s is let go. The original let go of one that "
    "covered under 0.2 m in that time.",
)


class Kind(NamedTuple):
    experiment: str
    marks: tuple[str, ...]
    """Keys that tell its conditions. The first outranks what a copy has left of another kind."""
    condition: Callable[[Keys], Section]
    settings: Callable[[Keys, Section], Section]
    """Those of the whole experiment, from its first condition before and after conversion."""


def _guided(keys: Keys, max_rate: float, turns: bool = True) -> Section:
    found: Section = {
        "z_gain_per_s": keys.gain("z_gain", 0),
        "target_z_m": keys.number("z_target", 0.7, assumed=True),
        "ahead_m": keys.number("advance_threshold", 0.1, assumed=True),
        "max_rate_rad_per_s": keys.number("rotation_rate_max", max_rate, assumed=turns),
    }
    if name := keys.text("svg_path"):
        found["path"], *others = keys.assets.outlines(name, keys.notes)
        if others:
            raise InputError(f"{name} has {len(others) + 1} paths, and a target follows one.")
    else:
        found["target_m"] = (0, 0)
    if keys.applies("model_descriptor", "conflict"):
        name, *place = (field.strip() for field in keys.text("model_descriptor").split("|"))
        if len(place) != 3:
            raise InputError("model_descriptor should be FILE|X|Y|Z.")
        if model := _model(keys, name, [number(each, "the model's place") for each in place]):
            found["model"] = model
    return found


def _model(keys: Keys, name: str, position_m: list[float]) -> Section | None:
    if name in ("", "/dev/null") or (name == theirs.EMPTY_SCENE and not keys.assets.find(name)):
        return None
    up = {"up": "y"} if name.lower().endswith(".obj") else {}
    return {"file": keys.assets.file(name), "position_m": position_m, **up}


def _pattern(keys: Keys, name: str) -> Section:
    if name in theirs.STAND_INS and not keys.assets.find(name):
        what = "mid-grey" if name == theirs.GREY else "16 by 16 black and white checks"
        keys.notes.append(f"Assumed: {name}, which was not found, is {what}.")
        return dict(theirs.STAND_INS[name])
    return {"image": keys.assets.file(name), "sharp": True, "see_through": True}


def _rotation(keys: Keys) -> Section:
    gain = keys.gain("gain")
    radius_m = keys.number("radius_when_locked", 0.5, assumed=True)
    drum = {
        **_pattern(keys, keys.text("cylinder_image") or theirs.CHECKERBOARD),
        "diameter_m": 2 * abs(radius_m),
        "height_m": 5 * abs(radius_m),
        "centre_m": (0, 0, theirs.DRUM_LIFT_M),
        "follows_eye": "xy" if radius_m > 0 else "",
        "background": "black",
    }
    found = {"gain_per_s": gain, "drum": drum, **_guided(keys, 10)}
    found |= perturbation(
        keys, {"rotation_rate": "turn", "z": "vertical", "v_offset_rate": "vertical"}
    )
    if "perturbation" in found and (image := keys.text("perturbation_image")):
        found["perturbation_image"] = keys.assets.file(image)
    return found


def _rotation_settings(keys: Keys, first: Section) -> Section:
    drum = {"height_m": first["drum"]["height_m"], "background": "black"}
    between = {"world": "textured_cylinder", **_pattern(keys, theirs.GREY), **drum}
    own = {"speed_factor": "original", "vertical": "v_offset", "between": between}
    return _SCHEDULE | _FLYCAVE | own


def _translation(keys: Keys) -> Section:
    if any(key in keys for key in ("num_particles", "bb_size", "particles_angular_size_fixed")):
        stars = theirs.cuda_stars(
            keys.number("star_size", theirs.CUDA_STAR_PX),
            keys.number("num_particles", theirs.CUDA_STARS),
            keys.number("bb_size", theirs.CUDA_HALF_SIDE_M),
            keys.flag("particles_angular_size_fixed"),
        )
    else:
        stars = theirs.plain_stars(keys.number("star_size", theirs.PLAIN_STAR_PX))
    keys.notes.append(f"Assumed: star_size is in pixels of a cube map of {theirs.CUBE_PX}.")
    for ours, key in ("colour", "star_color"), ("background", "background_color"):
        if key in keys:
            levels = keys.text(key).strip("[]()").replace(",", " ").replace("|", " ").split()
            stars[ours] = [number(level.strip("'"), key) for level in levels]
    if not (stars["count"] and stars.get("diameter_m", stars.get("diameter_deg"))):
        stars = {"count": 1, **dict.fromkeys(("colour", "background"), stars.get("background", 0))}
    found = {
        "gain_per_s": keys.gain(
            "star_translation_gain" if "star_translation_gain" in keys else "gain"
        ),
        "turn_gain_per_s": keys.gain("star_rotation_rate") if "star_rotation_rate" in keys else 0,
        "stars": stars,
        **_guided(keys, 100, turns="star_rotation_rate" in keys),
    }
    targets = {"translation_rate": "velocity", "rotation_rate": "turn", "z": "vertical"}
    found |= perturbation(keys, targets)
    if found.get("perturbs") == "velocity":
        found["perturb_along"] = (
            keys.number("x_perturb_vector", 1, assumed=True),
            keys.number("y_perturb_vector", 0, assumed=True),
        )
    return found


def _translation_settings(keys: Keys, first: Section) -> Section:
    keys.notes.append("Assumed: this condition's stars stand still between all trials.")
    between = {"world": "star_field", **first["stars"]}
    return _SCHEDULE | _FLYCAVE | {"speed_factor": "original", "between": between}


def _confinement(keys: Keys) -> Section:
    name = keys.text("stimulus_filename")
    place_m = [keys.number(key, 0) for key in ("x0", "y0", "z0")]
    scale = [keys.number(key, 1) for key in ("sx", "sy", "sz")]
    model, sink = _model(keys, name, place_m), -keys.number("model_pose_voffset", 0)
    lag_s = keys.number("lag", 0) / 1000
    found: Section = {
        "walls": {"world": "model_file", **model, "scale": scale} if model else {"world": "blank"},
        "lag_s": max(lag_s, 0),
    }
    if lag_s < 0:
        found["fixed_eye"] = True
        keys.notes.append(
            "Assumed: a negative lag holds the eye at the rig's resting eye, not at 0."
        )
    if sink < 0:
        keys.notes.append("Ignored, as in the original: a model_pose_voffset above 0.")
    elif sink and model:
        found["sink_m_per_s"] = sink
    if model and not sink > 0 and not -5 < place_m[2] <= 0:
        keys.notes.append("Assumed: z0 is meant as it is. The original wrapped it into -5 to 0 m.")
    drawing = keys.text("svg_filename") or name.removesuffix(".osg")
    for ours, stage in ("start_in", "start"), ("stay_in", "stop"), ("show_in", "hide"):
        if zones := _zones(keys, stage, drawing, place_m[:2]):
            found[ours] = zones
    if "start_in" not in found:
        keys.notes.append("Assumed: a trial may start anywhere in the arena.")
    return found


def _zones(keys: Keys, stage: str, drawing: str, centre_m: list[float]) -> list[Section]:
    """An outline with a buffer comes before a radius."""
    if f"{stage}_buffer" in keys and drawing.lower().endswith(".svg"):
        buffer_m = keys.number(f"{stage}_buffer") / PX_PER_M
        outlines = keys.assets.outlines(drawing, keys.notes)
        return [{"shape": "polygon", "outline": each, "buffer_m": buffer_m} for each in outlines]
    if f"{stage}_radius" not in keys:
        return []
    circle = {"centre_m": centre_m, "radius_m": keys.number(f"{stage}_radius")}
    return [{"shape": "cylinder", **circle, "z_range_m": _START_Z_M}]


def _confinement_settings(_: Keys, first: Section) -> Section:
    anywhere = {"start_zone": None} | ({} if "start_in" in first else {"stay_zone": None})
    return _SCHEDULE | _FLYCAVE | anywhere


KINDS = (
    Kind("figure_eight", ("cylinder_image", "radius_when_locked"), _rotation, _rotation_settings),
    Kind("translation", ("star_size", "num_particles"), _translation, _translation_settings),
    Kind("confinement", ("stimulus_filename",), _confinement, _confinement_settings),
)
