"""Reads a recording's video back, with each picture's frame number, time and place."""

import shlex
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from freemovr.arrays import Image
from freemovr.errors import InputError, suggestion
from freemovr.formats.manifest import MANIFEST_FILE
from freemovr.recording import Recording
from freemovr.tables.braid_tables import DETECTIONS
from freemovr.tables.video_tables import VIDEO_FILES, VIDEO_FOLDER
from freemovr.video.layout import INDEX_SUFFIX, SUFFIX, index_table, parse_name
from freemovr.world_state import NO_FRAME

if TYPE_CHECKING:
    from pandas import DataFrame

_LOST_TO_A_KILL = 1
"""A table may list so many more pictures than its video holds."""
_CHUNK_HEADER_BYTES = 8


class SavedImage(NamedTuple):
    frame: int
    exposure_s: float
    received_s: float
    parts: list[tuple[int, int, Image]]
    """The whole image, or each crop: its left and top in the calibrated image, and its pixels."""


def saved_video(paths: Sequence[Path]) -> "SavedVideo | None":
    """If they are a recording's folder of video, or files in it, or links to those."""
    return _saved_at([p.absolute() for p in paths]) or _saved_at([p.resolve() for p in paths])


def has_its_table(path: Path) -> bool:
    """Whether it is a file of some recording's video, wherever it lies now."""
    header = ",".join(index_table(0).column_names).encode()
    if parse_name(path):
        with suppress(OSError), path.with_suffix(INDEX_SUFFIX).open("rb") as file:
            return file.read(len(header)) == header
    return False


def _saved_at(paths: Sequence[Path]) -> "SavedVideo | None":
    whole = len(paths) == 1 and paths[0].name == VIDEO_FOLDER
    folder = paths[0] if whole else paths[0].parent
    signs = (folder.parent / name for name in (MANIFEST_FILE, VIDEO_FILES.file))
    if folder.name != VIDEO_FOLDER or not any(map(Path.is_file, signs)):
        return None
    if whole:
        return SavedVideo(Recording(folder.parent))
    ours = all(
        p.parent == folder and p.exists() and parse_name(p.with_suffix(SUFFIX)) for p in paths
    )
    return SavedVideo(Recording(folder.parent), {path.stem for path in paths}) if ours else None


class SavedVideo:
    """`for image in SavedVideo(Recording("run.braid")).images("cam1"): ...`"""

    def __init__(self, recording: Recording, only: Collection[str] = ()) -> None:
        """`only` names the files to read, without their suffixes."""
        self.recording, self.folder = recording, recording.folder / VIDEO_FOLDER
        self.files: dict[str, list[Path]] = {}
        """By camera, in order."""
        self._noted: dict[str, None] = {}
        for path in sorted(self.folder.glob(f"*{SUFFIX}")):
            named = parse_name(path)
            if named and named[0] in recording.cameras.names and (not only or path.stem in only):
                self.files.setdefault(named[0], []).append(path)

    @property
    def notes(self) -> list[str]:
        """What is missing, or could not be read. Show these after reading."""
        return [*self._absences, *self._noted]

    @cached_property
    def _absences(self) -> list[str]:
        if self.folder.is_symlink() and not self.folder.exists():
            return [
                f"{self.folder} is a link to {self.folder.readlink()}, which is gone. If that was "
                f"moved, run: ln -sfn NEW_PLACE {shlex.quote(str(self.folder))}"
            ]
        listed = self.recording[VIDEO_FILES]
        absent = listed[[not (self.folder / Path(path).name).exists() for path in listed.path]]
        notes = []
        for computer, paths in absent.groupby("computer").path if len(absent) else ():
            if computer:
                places = sorted({f"{computer}:{Path(path).parent}/" for path in paths})
                notes.append(
                    f"{len(paths):,} files of video are still on computer {computer}. Fetch them "
                    f"with: {shlex.join(['rsync', '-a', *places, f'{self.folder}/'])}"
                )
            else:
                notes.append(
                    f"{len(paths):,} files of video are missing, such as {paths.iloc[0]}. Restore "
                    "them from a copy."
                )
        return notes

    def count(self, camera: str) -> int:
        """Of the images that its tables list."""
        return sum(map(self._listed, self._of(camera)))

    def images(self, camera: str, start_s: float = -np.inf) -> Iterator[SavedImage]:
        """In order, from the last one exposed by that time."""
        files = self._of(camera)
        starts_s = [named[1] for named in map(parse_name, files) if named]
        for path in files[max(bisect_right(starts_s, start_s) - 1, 0) :]:
            yield from self._read(camera, path, start_s)

    def exposures_s(self, camera: str, path: Path) -> np.ndarray:
        """Of the pictures that the table of one of that camera's files lists."""
        lines = self._index_text(path).splitlines()[1:]
        try:
            rows = np.array([line.split(b",")[:3] for line in lines], float).reshape(len(lines), 3)
        except ValueError:
            self._note_table(path, "is damaged")
            return np.empty(0)
        if lines and rows[0, 0] == NO_FRAME:
            self._number(camera, rows)
        return rows[:, 1]

    def _of(self, camera: str) -> list[Path]:
        if camera not in self.files:
            known = suggestion(camera, self.files)
            raise InputError(f"{self.folder} holds no video of camera {camera!r}. {known}")
        return self.files[camera]

    def _listed(self, path: Path) -> int:
        return max(self._index_text(path).count(b"\n") - 1, 0)

    def _index_text(self, path: Path) -> bytes:
        """Less a row that a power cut tore."""
        try:
            text = path.with_suffix(INDEX_SUFFIX).read_bytes()
        except OSError as error:
            self._note_table(path, f"cannot be read ({error.strerror})")
            return b""
        return text[: text.rfind(b"\n") + 1]

    def _note_table(self, path: Path, problem: str) -> None:
        self._note(
            f"{path.with_suffix(INDEX_SUFFIX)} {problem}. Images whose times it should hold were "
            "left out. Restore it from a copy."
        )

    def _read(self, camera: str, path: Path, start_s: float) -> Iterator[SavedImage]:
        from freemovr.formats.movies.video import VideoMovie

        lines = self._index_text(path).splitlines()[1:]
        if not lines:
            begun = path.stat().st_size and path.with_suffix(INDEX_SUFFIX).exists()
            if begun and not self._listed(path):  # a row is written before its picture
                self._note_table(path, "is cut short")
            return
        try:
            rows = np.loadtxt(lines, delimiter=",", ndmin=2)
            first = max(int(np.searchsorted(rows[:, 1], start_s, "right")) - 1, 0)
            corners = rows[:, 3:].astype(int).reshape(len(rows), -1, 2).tolist()
        except (ValueError, IndexError):
            self._note_table(path, "is damaged")
            return
        if rows[0, 0] == NO_FRAME:
            self._number(camera, rows)
        read = 0
        try:
            movie = VideoMovie(path)
            if movie.frame_count > self._listed(path):  # counted afresh, since both may be growing
                self._note_table(path, "is cut short")
            placed_truly = len(rows) if movie.frame_count >= len(rows) else _before_a_hole(path)
            for place, picture in movie.placed(first):
                if place < placed_truly:
                    read += 1
                    frame, exposure_s, received_s = rows[place, :3].tolist()
                    own = corners[place] or [(0, 0)]
                    parts = zip(own, np.hsplit(picture, len(own)), strict=True)
                    if frame != NO_FRAME:
                        placed = [(left, top, part) for (left, top), part in parts]
                        yield SavedImage(int(frame), exposure_s, received_s, placed)
        except InputError:  # such as a file that a kill left without a picture
            pass
        if (lost := len(rows) - first - read) > _LOST_TO_A_KILL:
            self._note(f"{path} is damaged: {lost:,} images were left out. Restore it from a copy.")

    def _number(self, camera: str, rows: np.ndarray) -> None:
        """Only the tracker knows the frames of another computer's images, and their exposures."""
        seen = self._remote_images
        own = seen[seen.camn == self.recording.cameras.names.index(camera)]
        found = own.set_index("cam_received_timestamp").reindex(rows[:, 2])
        known = found.frame.notna().to_numpy()
        rows[known, :2] = found[["frame", "timestamp"]].to_numpy()[known]
        if not known.all():
            self._note(
                f"Some images of camera {camera!r} never reached the tracker, so they have no "
                "frame number, and were left out."
            )

    @cached_property
    def _remote_images(self) -> "DataFrame":
        import pandas as pd

        listed, names = self.recording[VIDEO_FILES], self.recording.cameras.names
        local = {names.index(name) for name in listed.camera[listed.computer == ""]}
        columns = ["camn", "cam_received_timestamp", "frame", "timestamp"]
        chunks = self.recording.chunks(DETECTIONS, columns)
        parts = [chunk[~chunk.camn.isin(local)].drop_duplicates() for chunk in chunks]
        return pd.concat(parts).drop_duplicates(columns[:2])

    def _note(self, note: str) -> None:
        self._noted[note] = None


def _before_a_hole(path: Path) -> int:
    """How many pictures lie before any damage that took some away.

    FFmpeg passes over it and counts on, so each later picture would get an earlier one's row.
    """
    import av

    chunks = list[tuple[int, int]]()
    with suppress(av.FFmpegError), av.open(str(path.absolute())) as container:
        for packet in filter(lambda packet: packet.size, container.demux(video=0)):
            start = (packet.pos or 0) - _CHUNK_HEADER_BYTES * (packet.dts or 0)  # a chunk a period
            chunks.append((start, start + packet.size + packet.size % 2))
    holes = (place for place, (one, later) in enumerate(pairwise(chunks)) if one[1] != later[0])
    return next(holes, len(chunks))
