"""Opens the 2D detections of any recording, to be tracked frame by frame."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError
from freemovr.formats import frame_order
from freemovr.formats.bundles import Bundle, StampWatch, measured_rate_hz
from freemovr.formats.facing import facing_the_scene
from freemovr.formats.flytrax import FlytraxFile
from freemovr.formats.frame_block import FrameBlock, places_within
from freemovr.formats.frame_order import CAMERA, COLUMNS, EXPOSURE, FRAME, INDEX, RECEIVED, X, Y
from freemovr.formats.point_details import PointDetails
from freemovr.formats.tracker_files import TrackerFile, open_tracker_file
from freemovr.geometry.camera import CameraSystem
from freemovr.observations import POINT, SHAPE
from freemovr.tables.tracking_tables import SHAPE_FIELDS

_RATE_FRAMES = 100
_SAME_IMAGE_S = 0.5


class DetectionSource:
    """Iterate over it, as often as you like, for Bundles in rising frame order."""

    steps_per_period = 1
    """Frame numbers from one image to the next."""

    def __init__(
        self, file: TrackerFile, cameras: CameraSystem | None, frame_rate_hz: float | None
    ) -> None:
        self.path, self._details = file.path, PointDetails(str(file.path))
        blocks, names = file.detection_rows(self._details), file.camera_names()
        cameras, frame_rate_hz = cameras or file.cameras(), frame_rate_hz or file.frame_rate_hz()
        self.clock, self.keypoint_names = file.clock(), file.keypoint_names()
        self.free_running = False
        """Set it if the cameras did not expose together, so that their stamps may differ."""
        self.notes: list[str] = []
        """What was left out, or looks wrong. Show these to the user after iterating."""
        self._numbers: set[float] = set()
        self._unnumbered = 0
        self._rows = frame_order.SortedRows(map(self._usable, blocks))
        self.frame_count = self._rows.last_frame - self._rows.first_frame + 1
        """From the first frame to the last, counting any that are missing."""
        if self._unnumbered:
            self.notes.append(f"Left out {self._unnumbered:,} rows without a frame number.")
        self.camera_names = self._number_cameras(names, cameras)
        self.frame_rate_hz = self._settle_rate(frame_rate_hz)
        frames = (bundle.detections for bundle in self._unwatched())
        self.cameras = cameras and facing_the_scene(cameras, frames)
        self.notes += file.notes

    def _usable(self, rows: Floats) -> Floats:
        numbered = (rows[:, FRAME] >= 0) & (rows[:, FRAME] < 2**53) & (rows[:, CAMERA] >= 0)
        self._unnumbered += len(rows) - int(numbered.sum())
        rows = rows.compress(numbered, 0)
        self._numbers.update(np.unique(rows[:, CAMERA]).tolist())
        # Braid has no trigger time until its clock model has settled.
        unknown = ~np.isfinite(rows[:, EXPOSURE])
        rows[unknown, EXPOSURE] = rows[unknown, RECEIVED]
        return rows

    def _number_cameras(
        self, names: Mapping[int, str], cameras: CameraSystem | None
    ) -> tuple[str, ...]:
        if not self._numbers:
            raise InputError(f"{self.path}: it holds no 2D detections. Is it the right file?")
        if unlisted := self._numbers - set(names):
            raise InputError(
                f"{self.path}: camn {min(unlisted):g} has detections but is not in cam_info. "
                "Restore the recording from a copy."
            )
        used = {number: name for number, name in names.items() if number in self._numbers}
        known = cameras.names if cameras else tuple(dict.fromkeys(used.values()))
        matched = match_names(used.values(), known, str(self.path), self.notes)
        self._file_numbers = np.array(sorted(used))
        self._camera_indices = np.array(
            [known.index(matched[used[n]]) if used[n] in matched else -1 for n in sorted(used)]
        )
        return known

    def _settle_rate(self, declared_hz: float | None) -> float:
        self.frame_rate_hz = declared_hz or np.nan
        measured_hz = measured_rate_hz([b[:2] for b in islice(self._unwatched(), _RATE_FRAMES)])
        if declared_hz and measured_hz and abs(measured_hz / declared_hz - 1) > 0.1:
            self.notes.append(
                f"Tracked at {declared_hz:g} frames a second, as declared, "
                f"but the time stamps give {measured_hz:g}."
            )
        if rate_hz := declared_hz or measured_hz:
            return rate_hz
        raise InputError(
            f"{self.path}: it declares no frame rate, and has too few time stamps to measure one. "
            "Give the frame rate."
        )

    def __iter__(self) -> Iterator[Bundle]:
        return chain.from_iterable(self.blocks())

    def blocks(self) -> Iterator[FrameBlock]:
        """The same frames, many at a time."""
        watch = StampWatch(self.frame_rate_hz, free_running=self.free_running)
        for block in self._unwatched_blocks():
            offs = abs(block.leads_s) > watch.tolerance_s
            for row, off in enumerate(
                offs.any(1).tolist() if watch.suspicious or offs.any() else ()
            ):
                if off or watch.suspicious:
                    complaints = watch.check(block.bundle(row))
                    self.notes += [each for each in complaints if each not in self.notes]
            yield block

    def positions(self) -> Iterator[tuple[float, Floats]]:
        """Each block's last frame, and its points' frame, camera, index, exposure, x and y."""
        for rows in self._ordered():
            starts, is_point, counts = self._images(rows)
            points = rows.compress(is_point, 0)[:, [FRAME, CAMERA, INDEX, EXPOSURE, X, Y]]
            points[:, INDEX] = places_within(counts)
            points[:, EXPOSURE] = rows[:, EXPOSURE][starts].repeat(counts)
            yield rows[-1, FRAME], points

    def _unwatched(self) -> Iterator[Bundle]:
        return chain.from_iterable(self._unwatched_blocks())

    def _unwatched_blocks(self) -> Iterator[FrameBlock]:
        return map(self._block, self._ordered())

    def _ordered(self) -> Iterator[Floats]:
        for rows in self._details.widen(self._rows):
            rows[:, CAMERA] = self._camera_indices[self._file_numbers.searchsorted(rows[:, CAMERA])]
            rows = rows.compress(rows[:, CAMERA] >= 0, 0)
            if len(rows):
                yield frame_order.in_order(rows, by=(FRAME, CAMERA))

    def _images(self, rows: Floats) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each image starts, which rows are points, and how many each image has.

        It fills in the stamps that are missing.
        """
        unknown = ~np.isfinite(rows[:, EXPOSURE])
        rows[unknown, EXPOSURE] = rows[unknown, FRAME] / self.frame_rate_hz
        unknown = ~np.isfinite(rows[:, RECEIVED])  # which Braid's reader would refuse
        rows[unknown, RECEIVED] = rows[unknown, EXPOSURE]
        same_image = _as_above(rows, FRAME, CAMERA)
        restarted = same_image & (abs(np.diff(rows[:, EXPOSURE])) > _SAME_IMAGE_S)
        if restarted.any():
            raise InputError(
                f"{self.path}: frame {rows[restarted.argmax(), FRAME]:.0f} occurs at two times, so "
                "the numbering restarted. Split the recording there and track each part."
            )
        repeated = same_image & _as_above(rows, INDEX, X, Y)
        is_point = np.isfinite(rows[:, X] + rows[:, Y]) & np.r_[True, ~repeated]
        starts = np.flatnonzero(np.r_[True, ~same_image])
        return starts, is_point, np.add.reduceat(is_point, starts, dtype=np.int64)

    def _block(self, rows: Floats) -> FrameBlock:
        starts, is_point, counts = self._images(rows)
        fields, details = np.hsplit(rows.compress(is_point, 0)[:, X:], [COLUMNS - X])
        points = np.full((len(fields), COLUMNS - X), np.nan)  # for fields that were not read
        points[:, : fields.shape[1]] = fields
        images = rows.take(starts, 0)[:, [FRAME, CAMERA, EXPOSURE, RECEIVED]]
        shapes, keypoints = np.hsplit(details, [len(SHAPE_FIELDS)])
        return FrameBlock.of_images(
            *(self.camera_names, self.clock, images, counts, points.view(POINT)[:, 0]),
            None if np.isnan(shapes).all() else np.ascontiguousarray(shapes).view(SHAPE)[:, 0],
            None if np.isnan(keypoints).all() else keypoints.reshape(len(points), -1, 3),
        )


def _as_above(rows: Floats, *columns: int) -> np.ndarray:
    """For each row but the first, whether these columns repeat those of the row before."""
    return np.all([rows[1:, column] == rows[:-1, column] for column in columns], axis=0)


def match_names(
    recorded: Iterable[str], calibrated: Sequence[str], source: str, notes: list[str]
) -> dict[str, str]:
    """The calibrated name of each recorded camera that has one; `notes` is told of the others.

    Old files spell `Basler-123` as `Basler_123`, which ROS allows.
    """
    recorded = list(dict.fromkeys(recorded))
    spare = {ros_safe(name): name for name in calibrated if name not in recorded}
    found = {name: name if name in calibrated else spare.get(ros_safe(name)) for name in recorded}
    matched = {name: match for name, match in found.items() if match is not None}
    if not matched:
        raise InputError(
            f"{source}: its cameras ({', '.join(recorded)}) are not in the calibration "
            f"({', '.join(calibrated)}). Give the calibration of these cameras, or rename them."
        )
    notes += [f"Left out camera {n!r}: it is not calibrated." for n in recorded if n not in matched]
    return matched


def ros_safe(name: str) -> str:
    """A camera's name as it can stand in a ROS topic."""
    return re.sub(r"\W", "_", unicodedata.normalize("NFC", name), flags=re.ASCII)


def open_detections(
    path: str | Path, cameras: CameraSystem | None = None, frame_rate_hz: float | None = None
) -> DetectionSource:
    """Opens a recording, `.braid`, `.braidz`, Flydra `.h5`, bag, or Strand Camera's CSV.

    `cameras` and `frame_rate_hz` replace the file's own.
    """
    path = Path(path)
    file = open_tracker_file(path)
    if file is None and path.suffix.lower() == ".csv" and not path.is_dir():
        file = FlytraxFile(path)
    if file is None:
        raise InputError(
            f"{path}: it holds no detections that we can read. Give a recording, a .braid folder, "
            "a .braidz, a Flydra .h5, a bag, or movies."
        )
    return DetectionSource(file, cameras, frame_rate_hz)
