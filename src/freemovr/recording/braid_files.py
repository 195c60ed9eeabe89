"""The files that Braid's readers expect to find in a recording from its start."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from freemovr.geometry.camera import CameraSystem
from freemovr.recording.table_file import TableFile
from freemovr.tables import braid_tables
from freemovr.tables.table import Table
from freemovr.version import VERSION

METADATA_FILE, _SIGNATURE = "braid_metadata.yml", "saving_program_name: freemovr\n"


def is_freemovrs(folder: Path) -> bool:
    """Tells one of our recordings from Braid's, even without its manifest."""
    path = folder / METADATA_FILE
    return path.is_file() and path.read_bytes().endswith(_SIGNATURE.encode())


def write_braid_files(
    folder: Path,
    manifest: Mapping[str, Any],
    cameras: CameraSystem,
    tracking_params: Mapping[str, Any],
) -> None:
    from freemovr.formats.cameras import write_cameras

    write_cameras(cameras, folder / "calibration.xml")
    (folder / METADATA_FILE).write_text(
        f'schema: 3\ngit_revision: "{VERSION}"\n'
        f'original_recording_time: "{manifest["created"]}"\n'
        f"save_empty_data2d: true\n{_SIGNATURE}"
    )
    messages = (
        f"MainBrain running at {manifest['frame_rate_hz']} fps, (flydra_version 2.0.0, "
        f"git_revision {VERSION}, time_tzname0 {time.tzname[0]})",
        json.dumps({"tracking_params": dict(tracking_params), "git_revision": VERSION}),
    )
    now_s = time.time()
    first_rows: dict[Table, list[tuple[Any, ...]]] = {
        braid_tables.TEXTLOG: [(now_s, "mainbrain", now_s, text) for text in messages],
        braid_tables.CAM_INFO: list(enumerate(cameras.names)),
        braid_tables.DETECTIONS: [],
        braid_tables.ESTIMATES: [],
        braid_tables.ASSOCIATIONS: [],
    }
    for table, rows in first_rows.items():
        file = TableFile(folder, table)
        file.write(table.format(rows))
        file.close()
