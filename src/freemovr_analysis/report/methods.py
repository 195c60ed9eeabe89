"""A paper's methods, written from what one or more recordings say of themselves."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from freemovr.experiment.endings import STOPPED_RULE
from freemovr.projection import projector_maps
from freemovr.rig import Rig
from freemovr.subjects import RECORD_KEY
from freemovr_analysis.report.blocks import counted, listed, number
from freemovr_analysis.settings_text import flattened
from freemovr_analysis.shown import BETWEEN_TRIALS, Values, add_values, describe_values
from freemovr_analysis.study import Study

Particulars = Mapping[str, Any]
"""One recording's, as JSON values."""

_CITED = (
    "FreemoVR descends from the system of Stowers and others (2017, Nature Methods, "
    "doi:10.1038/nmeth.4399), and its tracker from Flydra (Straw and others, 2011, Journal of the "
    "Royal Society Interface, doi:10.1098/rsif.2010.0230)."
)
_NEUROMECHFLY = (
    " The simulated fly is NeuroMechFly (Wang-Chen and others, 2024, Nature Methods, "
    "doi:10.1038/s41592-024-02497-y)."
)
_FIGURES = (
    *("latency_median_ms", "latency_basis", "eye_error_p95_mm", "eye_error_p95_deg"),
    *("true_eye_error_p95_deg", "tracking_rms_mm", "no_head_percent"),
)
_ANIMAL_FACTS = ("species", "strain", "genotype", "sex", "age")
_TRACKERS = {"braid": "Braid", "flydra": "Flydra"}
_MAX_CONDITIONS = 24


def particulars(study: Study, figures: Mapping[str, Any]) -> dict[str, Any]:
    """`figures` is what the report's sections found."""
    manifest = study.recording.manifest
    plan, experiment = manifest.get("plan", {}), manifest.get("experiment", {})
    cameras, check = study.recording.cameras, manifest.get("calibration_check", {})
    animal, settings = plan.get("animal") or {}, dict(experiment.get("settings", {}))
    conditions = settings.pop("conditions", {})
    found = {
        **{key: figures[key] for key in _FIGURES if key in figures},
        "version": manifest.get("software_version"),
        "subject": {k.casefold(): v for k, v in plan.get("subject", {}).items() if k != RECORD_KEY},
        "animal": animal.get("name"),
        "animal_settings": dict(flattened(animal.get("settings"))),
        "quick": bool(manifest.get("quick")),
        "retracked": "retracked" in manifest,
        "repaired": any(repair.version for repair in study.recording.calibrations.repairs),
        "space": "in 3D",
        "smoothed": not study.unsmoothed,
        "cameras": len(cameras),
        "images": listed(sorted({f"{each.width} × {each.height}" for each in cameras})),
        "water": cameras.water is not None,
        "frame_rate_hz": study.frame_rate_hz,
        "experiment": experiment.get("name"),
        "settings": dict(flattened(settings)),
        "conditions": {name: dict(flattened(conditions.get(name))) for name in study.conditions},
    }
    if study.rig:
        found |= _of_rig(study.rig) | {
            "worlds": study.shown.worlds,
            "fixed_eye": sorted(study.shown.fixed_eye),
            "verdict": check.get("verdict"),
            "lagged": study.delivery.most_added_lag_s > 0,
            "exact": study.simulated and study.rig.simulation.eye_source == "truth",
        }
        found |= {f"check_{unit}": check.get(f"error_{unit}") for unit in ("mm", "deg")}
        if (source := study.rig.cameras.external_tracker) and not animal:
            # The rig's calibration file need not describe that tracker's cameras.
            name = _TRACKERS.get(source.kind, "another program")
            found |= {"tracker": name, "cameras": None, "images": None, "water": None}
    return found


def _of_rig(rig: Rig) -> dict[str, Any]:
    x_m, y_m, z_m = (f"{size_m:.4g}" for size_m in rig.arena.size_m)
    flat = not rig.arena.size_m[2]
    arena = {
        "box": f"an area of {x_m} × {y_m} m" if flat else f"a box of {x_m} × {y_m} × {z_m} m",
        "cylinder": f"a cylinder {x_m} m wide and {z_m} m high",
        "bowl": f"a bowl {x_m} m wide and {z_m} m deep",
    }[rig.arena.shape]
    sizes = {"{1} × {0}".format(*each.weight.shape) for each in projector_maps(rig).values()}
    return {
        "arena": f"a circle {x_m} m wide" if flat and rig.arena.shape != "box" else arena,
        "space": "in 3D" if rig.tracker.plane_z_m is None else "on a plane",
        "screen": _screens(rig),
        "displays": len(rig.displays),
        "pixels": listed(sorted(sizes)),
        "refresh_hz": listed(sorted({f"{display.refresh_hz:g}" for display in rig.displays})),
        "freedom": "were tethered" if rig.rendering.tethered else "moved freely",
    }


def _screens(rig: Rig) -> str:
    monitors, parts = sum(bool(display.monitor) for display in rig.displays), []
    if rig.screen and rig.screen.rectangles:
        parts.append(counted(len(rig.screen.rectangles), "flat screen"))
    elif monitors < len(rig.displays):
        shapes = {"cylinder": "cylindrical", "sphere": "spherical", "rectangle": "flat"}
        parts.append(f"a {shapes.get(rig.screen.shape if rig.screen else '', 'shaped')} screen")
        if rig.screen and rig.screen.radius_m:
            parts[0] += f" of radius {rig.screen.radius_m:g} m"
    parts += [counted(monitors, "monitor")] * bool(monitors)
    return listed(parts) + ", allowing for refraction at the tank's walls," * bool(rig.tank)


def text(recordings: Sequence[Particulars], analysis: str) -> str:
    """`analysis` says what was excluded, and by what statistics the rest was summed up."""
    all_ = _Together(recordings)
    cited = _CITED + _NEUROMECHFLY * ("neuromechfly" in all_["animal"])
    parts = [*_setting(all_), *_accuracy(all_)], list(_stimuli(all_)), [analysis], [cited]
    return "\n\n".join(filter(None, map(" ".join, parts)))


def uncounted(trials: pd.DataFrame) -> str:
    """Follows "Of so many trials,"."""
    count = int((~trials.counted).sum())
    return f"{count or 'none'} went uncounted as too short, failed or broken off. {STOPPED_RULE}"


class _Together:
    """What several recordings say, as a range or as a choice."""

    def __init__(self, recordings: Sequence[Particulars]) -> None:
        self.recordings = recordings

    def values(self, key: str) -> list[Any]:
        given = (each.get(key) for each in self.recordings)
        return [value for value in given if value is not None and value == value]

    def __getitem__(self, key: str) -> str:
        values = self.values(key)
        if not values or isinstance(values[0], str):
            return " or ".join(dict.fromkeys(values))
        whole = all(math.isfinite(value) and value == round(value) for value in values)
        ends = (f"{end:g}" if whole else number(end) for end in (min(values), max(values)))
        return " to ".join(dict.fromkeys(ends))

    def where(self, key: str, value: Any = True) -> str:
        """Empty if in none. Otherwise the end of a sentence, which says in how many."""
        count = sum(
            bool(each.get(key)) if value is True else each.get(key) == value
            for each in self.recordings
        )
        return f"{self._among(count)}." if count else ""

    def told(self, key: str) -> str:
        """Empty if all give a value. Otherwise it says how many do."""
        return self._among(len(self.values(key)))

    def _among(self, count: int) -> str:
        total = len(self.recordings)
        return f" in {count} of the {total} recordings" * (count < total)

    def described(self, *path: str) -> str:
        """The settings under these keys, in brackets."""
        values: Values = {}
        parts = list(self.recordings)
        for key in path:
            parts = [part[key] for part in parts if part.get(key)]
        for name in dict.fromkeys(name for part in parts for name in part):
            for texts in (part.get(name, "not set") for part in parts):
                add_values(
                    values, ((name, t) for t in ([texts] if isinstance(texts, str) else texts))
                )
        return f" ({describe_values(values)})" if values else ""


def _setting(all_: _Together) -> Iterator[str]:
    if end := all_.where("animal"):
        animal = f"{all_['animal']}{all_.described('animal_settings')}"
        yield f"The animal was simulated, by the model {animal}{end}"
    if end := all_.where("quick"):
        yield f"Detections were modelled, and no image was made{end}"
    if end := all_.where("exact"):
        yield f"The cameras and the tracker were bypassed, and its true position was used{end}"
    subjects = _Together(all_.values("subject"))
    facts = "; ".join(
        f"{key} {subjects[key]}{subjects.told(key)}" for key in _ANIMAL_FACTS if subjects[key]
    )
    who = f"Animals ({facts})" if facts else "Animals"
    if all_["arena"]:
        yield f"{who} {all_['freedom']} in {all_['arena']}{all_.told('arena')}."
        who = "They"
    cameras = f"{all_['cameras']} camera{'s' * (all_['cameras'] != '1')}"
    own = [f"{cameras} of {all_['images']} pixels"] * bool(all_["cameras"])
    trackers = " or ".join(dict.fromkeys([*own, *all_.values("tracker")]))
    yield (
        f"{who} were tracked {all_['space']} by {trackers} at {all_['frame_rate_hz']} frames a "
        f"second, and recorded with FreemoVR {all_['version']}."
    )
    if end := all_.where("water"):
        yield f"Tracking allowed for refraction where light left the water{end}"
    if end := all_.where("repaired"):
        yield f"The calibration was corrected during the run, from the animals' own tracks{end}"
    if end := all_.where("retracked"):
        yield f"The analysis used tracks that were made again after the experiment{end}"
    if end := all_.where("smoothed"):
        yield f"For analysis, tracks were smoothed with both earlier and later frames{end}"
    if all_["screen"]:
        displays = f"{all_['displays']} display{'s' * (all_['displays'] != '1')}"
        yield (
            f"The world was drawn in perspective for the animal's predicted eye, and shown on "
            f"{all_['screen']} by {displays} of {all_['pixels']} pixels at {all_['refresh_hz']} Hz"
            f"{all_.told('screen')}."
        )
    if fixed := sorted({name for own in all_.values("fixed_eye") for name in own}):
        yield f"In {listed(fixed, _MAX_CONDITIONS)}, it was drawn for a fixed point instead."
    if any(all_.values("no_head_percent")):
        yield (
            f"For want of a head, the tracked point stood in for the eye in "
            f"{all_['no_head_percent']}% of frames{all_.told('no_head_percent')}."
        )


def _accuracy(all_: _Together) -> Iterator[str]:
    if latency := all_["latency_median_ms"]:
        basis, told = all_["latency_basis"], all_.told("latency_median_ms")
        yield f"The median latency from exposure to light was {latency} ms ({basis}){told}."
    if error := all_["eye_error_p95_mm"]:
        track = "smoothed" if all(all_.values("smoothed")) else "tracked"
        yield (
            f"In 95% of frames, the eye was drawn within {error} mm of its {track} position, "
            f"which displaces objects by at most {all_['eye_error_p95_deg']}°"
            f"{all_.told('eye_error_p95_mm')}."
        )
    if true := all_["true_eye_error_p95_deg"]:
        yield (
            f"Against the simulation's truth, with calibration included, that error was {true}°"
            f"{all_.told('true_eye_error_p95_deg')}."
        )
    if any(all_.values("lagged")):
        yield "These figures leave out the lag that the experiment added on purpose."
    if deg := all_["check_deg"]:
        error = f"{all_['check_mm']} mm ({deg}°){all_.told('check_deg')}"
        yield f"The calibration's last check found an error of {error}."
    if end := all_.where("verdict", "fail"):
        yield f"The rig had failed that check{end}"
    if end := all_.where("verdict", "unverified"):
        yield f"The calibration had not been verified{end}"


def _stimuli(all_: _Together) -> Iterator[str]:
    if not all_["experiment"]:
        return
    yield f"The experiment was {all_['experiment']}{all_.described('settings')}."
    conditions = list(dict.fromkeys(name for own in all_.values("conditions") for name in own))
    for name in [*conditions[:_MAX_CONDITIONS], BETWEEN_TRIALS]:
        worlds = dict.fromkeys(
            world for own in all_.values("worlds") for world in own.get(name, ())
        )
        shown = listed([f"{world}{all_.described('worlds', name, world)}" for world in worlds])
        what = f"the world {shown}" if shown else "a plain background"
        if name == BETWEEN_TRIALS:
            yield f"Between trials, it showed {what}."
        else:
            yield f"The condition {name}{all_.described('conditions', name)} showed {what}."
    if len(conditions) > _MAX_CONDITIONS:
        yield f"There were {len(conditions) - _MAX_CONDITIONS} more conditions."
