"""A whole scan, decoded."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from freemovr.errors import InputError
from freemovr.projection import ProjectorMap
from freemovr.rig import Rig
from freemovr_calibration.common.current import geometry_maps
from freemovr_calibration.scanning.decoding import Decoded, complaint, decode
from freemovr_calibration.scanning.folder import read_scan
from freemovr_calibration.scanning.sequence import Patterns

_THREADS = 4


class ExtraCamera(NamedTuple):
    """What it takes to locate the views of a camera that is moved about."""

    lenses: Path
    survey: Path | None = None
    """The places of its AprilTags, if the tracking cameras do not measure them."""


@dataclass(frozen=True)
class DecodedScan:
    folder: Path
    sequences: dict[str, Patterns]
    viewports: dict[tuple[str, int], list[Decoded]]
    """By display and viewport: one for each view."""
    monitors: frozenset[str] = frozenset()

    @property
    def all(self) -> list[Decoded]:
        return [each for decoded in self.viewports.values() for each in decoded]

    @property
    def complaints(self) -> list[str]:
        """None of a monitor, which tracking cameras mostly see from its edge."""
        projected = (each for each in self.all if each.display not in self.monitors)
        return list(dict.fromkeys(filter(None, map(complaint, projected))))


def read_decoded(
    folder: Path,
    rig: Rig,
    display: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
    *,
    monitors: bool = True,
) -> DecodedScan:
    takes = [take for each in read_scan(folder, rig, display).values() for take in each]
    panels = frozenset(each.name for each in rig.displays if each.monitor)
    takes = [take for take in takes if monitors or take.display not in panels]
    scan = DecodedScan(folder, {take.display: take.sequence for take in takes}, {}, panels)
    with ThreadPoolExecutor(_THREADS) as pool:
        for done, decoded in enumerate(pool.map(decode, takes), 1):
            for each in decoded:
                scan.viewports.setdefault((each.display, each.viewport), []).append(each)
            progress(done / len(takes))
    return scan


def scanned_maps(rig: Rig, scan: DecodedScan) -> dict[str, ProjectorMap]:
    """The maps of all displays, which the scan must hold at their calibrated size."""
    maps = geometry_maps(rig)
    for name, one in maps.items():
        if name not in scan.sequences:
            raise InputError(f"{scan.folder}: it lacks display {name}. Scan all displays.")
        if (size := scan.sequences[name].size_px) != (one.width, one.height):
            raise InputError(
                f"{scan.folder}: {name} was scanned at {size[0]} x {size[1]} pixels, but is "
                f"calibrated at {one.width} x {one.height}. Run `calibrate projectors` first."
            )
    return maps
