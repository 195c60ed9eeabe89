"""The tables that say which video was saved, and which was not."""

from freemovr.tables.table import Column, Table

VIDEO_FOLDER = "video"
_CAMERA = Column("camera", str, "", "camera name")

VIDEO_FILES = Table(
    "video_files.csv",
    "Every file of video, as it was begun.",
    (
        Column("time_s", float, "s", "exposure of its first image"),
        _CAMERA,
        Column("computer", str, "", "the computer that wrote it; empty for the main one"),
        Column("path", str, "", "within the recording, or else on that computer"),
    ),
)
VIDEO_DROPS = Table(
    "video_drops.csv",
    "Images that were to be saved, and were not.",
    (
        Column("start_s", float, "s", "exposure of the first"),
        Column("end_s", float, "s", "exposure of the last"),
        _CAMERA,
        Column("images", int, "", "how many; others between them may have been saved"),
        Column("reason", str, "", "`slow`, `full` or `failed`"),
    ),
)
