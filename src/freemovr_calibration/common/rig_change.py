"""How a step changes a rig: new files in a numbered folder, and the rig file pointed at them.

Nothing is overwritten, and the rig changes in one move. So `rig.previous.yaml` undoes a step.
"""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from freemovr.errors import InputError
from freemovr.plumbing.drafts import filling, writing
from freemovr.plumbing.textfiles import read_text
from freemovr.projection import read_display_config
from freemovr.rig import Rig, built_in_rigs, find_rig, load_rig
from freemovr.rig.displays import DisplaySettings
from freemovr.surfaces import CylinderSurface, RectangleSurface, SphereSurface
from freemovr_calibration.common.outcome import Outcome, publish
from freemovr_calibration.common.rig_edits import (
    Keys,
    Place,
    display_values,
    save_rig_text,
    with_values,
)

RESULTS_FOLDER = "calibration"
_REPLACED_BY_A_MAP = ("viewports", "original_config", "node", "p2g_blend_gamma", "blend")
_SHAPES = {CylinderSurface: "cylinder", SphereSurface: "sphere", RectangleSurface: "rectangle"}


@dataclass
class RigChange:
    files: dict[Path, Callable[[Path], object]] = field(default_factory=dict)
    """What writes each, by its name."""
    displays: dict[str, Keys] = field(default_factory=dict)
    screen: Keys | None = None
    """Replaces the whole section."""
    values: dict[Place, Any] = field(default_factory=dict)
    """Any others, by their keys from the top of the file down."""

    def add_point_map(self, display: DisplaySettings, write: Callable[[Path], object]) -> None:
        """Points a display at a new map, and keeps the response that its old files implied."""
        refuse_monitor(display)
        file = file_name(display.name, ".npz")
        keys: Keys = {"calibration": file, **dict.fromkeys(_REPLACED_BY_A_MAP)}
        gamma = display.p2g_blend_gamma
        if display.original_config:
            response = read_display_config(display.original_config, display.node).response
            gamma = gamma or (response.gamma[0] if response.gamma[0] != 1 else None)
            if display.red_max is None and response.red_max:
                keys["red_max"] = True
        if gamma and not (display.gamma or display.gamma_table):
            keys["gamma"] = gamma
        self.files[file], self.displays[display.name] = write, keys


def refuse_monitor(display: DisplaySettings) -> None:
    if display.monitor:
        raise InputError(
            f"Display {display.name} is a monitor, which its corners place. It needs no map: "
            "correct `monitor` in the rig file, and check it with `calibrate verify`."
        )


def own_rig_file(rig: str | Path) -> Path:
    path = find_rig(rig)
    if path.resolve() in built_in_rigs().values():
        raise InputError(
            f"{rig} is built in, and calibration changes a rig's file. Make a copy with "
            "`freemovr new rig`, or try the steps out with `freemovr calibrate rehearse`."
        )
    return path


def file_name(display: str, suffix: str) -> Path:
    return Path(display.replace("%", "%25").replace("/", "%2F") + suffix)


def publish_change(outcome: Outcome, rig_file: Path, change: RigChange) -> dict[str, Any]:
    """A failure's files are kept to look at, but the rig stays as it was."""
    change.screen = change.screen or _screen_to_keep(load_rig(rig_file, tuned=False), change)
    with writing(rig_file):
        folder = new_folder(rig_file, outcome.step + ("" if outcome.passed else "-rejected"))
    with filling(folder):
        for name, write in change.files.items():
            write(folder / name)
        outcome.figures = {"files": [folder / name for name in change.files], **outcome.figures}
        result = publish(outcome, folder / "result", None)
        if outcome.passed and (change.displays or change.screen or change.values):
            _update(rig_file, change, folder)
    return result


def _screen_to_keep(rig: Rig, change: RigChange) -> Keys | None:
    """A rig may know its screen only from an original config that the change replaces."""
    replaced = [
        rig.display(name) for name, keys in change.displays.items() if "calibration" in keys
    ]
    if rig.screen or not any(display.original_config for display in replaced):
        return None
    if (shape := _SHAPES.get(type(rig.surface))) is None:
        raise InputError(f"Rig {rig.name}: name its original config's mesh under `screen` first.")
    sizes = {key: value for key, value in vars(rig.surface).items() if key.endswith("_m")}
    given = {k: v for k, v in sizes.items() if v is not None and not k.startswith("_")}
    return {"shape": shape, **json.loads(json.dumps(given))}


def new_folder(rig_file: Path, label: str) -> Path:
    home = rig_file.parent / RESULTS_FOLDER
    home.mkdir(exist_ok=True)
    numbers = [int(found[0]) for name in home.iterdir() if (found := re.match(r"\d+", name.name))]
    return home / f"{max(numbers, default=0) + 1:03}-{label}"


def _update(rig_file: Path, change: RigChange, folder: Path) -> None:
    def located(keys: dict[Any, Any]) -> dict[Any, Any]:
        home = Path(os.path.relpath(folder, rig_file.parent))
        return {k: str(home / v) if isinstance(v, Path) else v for k, v in keys.items()}

    text = read_text(rig_file)
    values = display_values(text, change.displays) | change.values
    if change.screen:
        values["screen",] = located(change.screen)
    text = with_values(text, located(values))
    save_rig_text(rig_file, text, load_rig)
