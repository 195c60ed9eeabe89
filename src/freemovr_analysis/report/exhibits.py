"""The sections that the experiment's and the simulated animal's own `report` methods fill."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from freemovr import Experiment, exhibits
from freemovr.animal import Animal
from freemovr.errors import FreemoVRError, InputError
from freemovr.formats.pictures import data_uri, write_webm
from freemovr.plugins import explain
from freemovr_analysis.report import plots
from freemovr_analysis.report.blocks import Chart, Section, Text, Visual
from freemovr_analysis.sources import Sources
from freemovr_analysis.study import Study

MAX_EXHIBITS = 50
MAX_VIDEO_FRAMES = 1800
_TITLES = {"experiment": "The experiment's own", "animal": "The simulated animal"}


def from_plugin(study: Study, role: str, *, trusted: bool, own: Iterable[Path]) -> Section:
    """`role` is "experiment" or "animal". A plugin that fails costs only its own section."""
    section, manifest = Section(_TITLES[role]), study.recording.manifest
    choice = manifest.get("plan", {}).get(role)
    if not choice:
        return section
    try:
        kind = Experiment if role == "experiment" else Animal
        plugin = Sources(study.recording, trusted=trusted, own=own).find(kind, choice["name"])
    except FreemoVRError:
        plugin = None
    try:
        if plugin is None and manifest.get(role, {}).get("reports"):
            raise InputError(
                "Its code is not installed. Give its file with --plugins, or pass "
                "--trust-plugins to run the recording's copy."
            )
        report = getattr(plugin, "report", None)
        with plots.style():
            for exhibit in islice(report(study.recording) or () if report else (), MAX_EXHIBITS):
                section.blocks += _blocks(exhibit)
    except (Exception, SystemExit) as error:
        note = f"The {role} {choice['name']!r} did not add its part. {explain(error)}"
        section.blocks.append(Text(note, "fair"))
        section.summary["notes"] = [note]
    return section


def _blocks(exhibit: exhibits.Exhibit) -> list[Text | Visual | Chart]:
    match exhibit:
        case exhibits.Note():
            return [Text(str(exhibit.text))]
        case exhibits.Plot():
            caption = str(exhibit.caption)
            drawn = plots.finish(exhibit.figure, _numbers_in(exhibit.figure))
            return [Chart(" ".join(caption.split()[:5]), caption, lambda: drawn)]
        case exhibits.Video():
            with TemporaryDirectory(prefix="freemovr-") as folder:
                path = Path(folder) / "video.webm"
                if not write_webm(path, islice(exhibit.frames, MAX_VIDEO_FRAMES), exhibit.fps):
                    return []
                return [Visual(data_uri("video/webm", path.read_bytes()), str(exhibit.caption))]
    raise InputError(f"Its `report` gave {exhibit!r:.80}. Yield a Note, a Plot or a Video.")


def _numbers_in(figure: Figure) -> pd.DataFrame:
    """Read back from what was drawn, since a plugin hands over only its figure."""
    tables = [
        pd.DataFrame({"panel": axes.get_title() or place, "series": name, **columns})
        for place, axes in enumerate(figure.axes, start=1)
        for name, columns in _series_in(axes)
    ]
    return pd.concat(tables) if tables else pd.DataFrame(columns=["panel", "series", "x", "y"])


def _series_in(axes: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, item in enumerate([*axes.lines, *axes.collections, *axes.patches, *axes.images]):
        name = str(item.get_label())
        name = name if name and name[0] != "_" else f"{type(item).__name__} {place + 1}"
        if item in axes.images or isinstance(item, QuadMesh):
            if (values := np.ma.filled(item.get_array().astype(float), np.nan)).ndim == 2:
                y, x = np.indices(values.shape).reshape(2, -1)
                yield name, {"x": x, "y": y, "value": values.ravel()}
            continue
        if isinstance(item, Rectangle):
            points = item.get_corners()
        elif item in axes.lines:
            in_3d = hasattr(item, "get_data_3d")
            points = np.column_stack(item.get_data_3d()) if in_3d else item.get_xydata()
        elif isinstance(item, PathCollection):
            points = np.asarray(item.get_offsets())
        elif item in axes.collections:
            points = np.concatenate([np.empty((0, 2)), *(p.vertices for p in item.get_paths())])
        else:
            points = item.get_patch_transform().transform(item.get_path().vertices)
        yield name, dict(zip("xyz", points.T, strict=False))
