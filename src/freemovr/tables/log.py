"""Where a part of the loop sends its rows, whether to a folder, over ROS or nowhere."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from freemovr.observations import Detections, Tracks
from freemovr.tables import braid_tables, link_tables, loop_tables, tracking_tables, trial_tables
from freemovr.tables.table import Table
from freemovr.world_state import FrameRecord, WorldState

Rows = Iterable[Sequence[Any]]
Level = Literal["info", "warning", "error"]


class Log:
    """Discards everything; subclasses override `add`.

    Rows may be formatted later, on another thread, so do not change what you hand over.
    """

    def add(self, table: Table, rows: Rows) -> None:
        """Appends rows, each in the order of the table's columns."""

    def add_detections(self, camn: int, detections: Detections) -> None:
        """`camn` is the camera's index in the CameraSystem."""
        self.add(braid_tables.DETECTIONS, braid_tables.detection_rows(camn, detections))
        if detections.shapes is not None and (rows := tracking_tables.shape_rows(camn, detections)):
            self.add(tracking_tables.SHAPES, rows)
        if detections.keypoints is not None and len(detections.points):
            rows = tracking_tables.keypoint_2d_rows(camn, detections)
            self.add(tracking_tables.KEYPOINTS_2D, rows)

    def add_tracks(self, tracks: Tracks) -> None:
        """Writes Braid's estimates and associations, and our orientations and heads."""
        if len(tracks.estimates):
            self.add(braid_tables.ESTIMATES, braid_tables.estimate_rows(tracks))
            self.add(braid_tables.ASSOCIATIONS, braid_tables.association_rows(tracks))
            self.add(tracking_tables.ORIENTATIONS, tracking_tables.orientation_rows(tracks))
        if len(tracks.heads):
            self.add(tracking_tables.HEADS, tracking_tables.head_rows(tracks))

    def add_world_state(self, state: WorldState) -> None:
        self.add(loop_tables.WORLD_STATES, map(loop_tables.world_state_row, [state]))

    def add_frame(self, frame: FrameRecord) -> None:
        self.add(loop_tables.FRAMES, map(loop_tables.frame_row, [frame]))
        if frame.partners:
            self.add(link_tables.PARTNERS_SHOWN, link_tables.partner_rows(frame))

    def add_event(self, time_s: float, source: str, level: Level, message: str) -> None:
        self.add(loop_tables.EVENTS, [(time_s, source, level, message)])

    def add_disturbance(self, start_s: float, end_s: float, reason: str) -> None:
        """The report marks every trial that overlaps this time, and gives the reason."""
        self.add(trial_tables.DISTURBANCES, [(start_s, end_s, reason)])


class MemoryLog(Log):
    """Keeps rows as dictionaries, by table name: `log.rows["events"][0]["message"]`."""

    def __init__(self) -> None:
        self.rows: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)

    def add(self, table: Table, rows: Rows) -> None:
        self.rows[table.name] += [dict(zip(table.column_names, row, strict=True)) for row in rows]


class HeldLog(Log):
    """Holds rows until there is somewhere to send them."""

    def __init__(self) -> None:
        self._held: list[tuple[Table, Rows]] = []
        self._target: Log | None = None

    def add(self, table: Table, rows: Rows) -> None:
        if self._target:
            self._target.add(table, rows)
        else:
            self._held.append((table, rows))

    def release_to(self, target: Log) -> None:
        self._target = target
        while self._held:
            target.add(*self._held.pop(0))
