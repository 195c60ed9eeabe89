"""The rig file that a rehearsal starts from: the design, with files of its own to replace."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from freemovr.formats.cameras import write_cameras
from freemovr.rig import Rig

CAMERAS_FILE = "cameras.xml"


def write_starting_rig(design: Rig, path: Path) -> None:
    copies: dict[Path, str] = {}
    cameras = replace(design.camera_system, water=None) if design.tank else design.camera_system
    write_cameras(cameras, path.with_name(CAMERAS_FILE))

    def with_copies(data: Any) -> Any:
        if isinstance(data, dict):
            return {key: with_copies(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return [with_copies(value) for value in data]
        if isinstance(data, Path) and data not in copies:
            name = f"design/{len(copies)}-{data.name}"
            (path.parent / name).parent.mkdir(exist_ok=True)
            (shutil.copytree if data.is_dir() else shutil.copyfile)(data, path.parent / name)
            copies[data] = name
        return copies[data] if isinstance(data, Path) else data

    values = design.model_dump(exclude_unset=True)
    values["cameras"]["calibration"] = CAMERAS_FILE
    data = to_jsonable_python(with_copies(values))
    path.write_text(yaml.safe_dump(data, sort_keys=False, default_flow_style=None), "utf-8")
