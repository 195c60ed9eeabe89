"""Starts the recording of a run with all that is needed to redo it."""

import os
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from freemovr.errors import FreemoVRError
from freemovr.plan import Plan
from freemovr.plugins import Plugins
from freemovr.plumbing.drafts import empty, writing
from freemovr.recording import assets
from freemovr.recording.calibration_check import after_repair, calibration_hashes, last_check
from freemovr.recording.reader import RIG_FOLDER
from freemovr.recording.rig_copy import copy_rig
from freemovr.recording.writer import RecordingWriter
from freemovr.rig import Rig
from freemovr.rig.displays import soft_warp_allowed
from freemovr.tables.log import Rows
from freemovr.tables.table import Table
from freemovr.tables.tracking_tables import CALIBRATIONS

_LIBRARIES = (
    "numpy",
    "scipy",
    "pydantic",
    "opencv-python-headless",
    "trimesh",
    "mujoco",
    "flygym",
    "onnxruntime",
)


def start_recording(
    folder: Path,
    plan: Plan,
    rig: Rig,
    *,
    tracking_params: Mapping[str, Any],
    experiment: Mapping[str, Any],
    plugin_sources: Iterable[Path] = (),
    manifest: Mapping[str, Any] | None = None,
    live: bool = False,
) -> RecordingWriter:
    """Use the result in a `with` block.

    `experiment` is from `describe_experiment`. `plugin_sources` are kept beside the plan's own
    plugin files, and `manifest` adds entries to the manifest. For `live`, see RecordingWriter.
    """
    sources = dict.fromkeys(
        [*Plugins(plan.plugins).files, *(path.resolve() for path in plugin_sources)]
    )
    writer = _AssetKeeper(
        folder,
        cameras=rig.camera_system,
        frame_rate_hz=rig.steady_frame_rate_hz,
        clock=plan.clock,
        tracking_params=tracking_params,
        live=live,
        manifest={
            "plan": plan.model_dump(mode="json"),
            "experiment": dict(experiment),
            "plugins": {str(path): assets.file_sha256(path) for path in sources},
            "rig_files": calibration_hashes(rig),
            "calibration_check": last_check(plan.rig, rig),
            "working_folder": str(Path.cwd()),
            "computer": {"name": platform.node(), "system": platform.platform()},
            "versions": _versions(),
            "soft_warp": soft_warp_allowed(),
            **({"keypoints": list(finder.keypoints)} if (finder := rig.detector.finder) else {}),
            **(manifest or {}),
        },
    )
    with _undone_on_failure(writer):
        copy_rig(rig, folder / RIG_FOLDER)
        for path in sources:
            assets.keep_copy(folder, path)
        settings = [experiment.get("settings"), plan.animal.settings if plan.animal else None]
        named = [text for text in assets.leaves_of(settings, str) if text.startswith("/")]
        assets.log_assets(writer, map(Path, filter(os.path.isfile, named)))
    return writer


@contextmanager
def _undone_on_failure(writer: RecordingWriter) -> Iterator[None]:
    """It holds no data yet, and would stand in the way of another try."""
    with writing(writer.folder):
        try:
            yield
        except OSError:
            with suppress(FreemoVRError):
                writer.close(complete=False)
            empty(writer.folder)
            raise


def resume_recording(folder: Path) -> RecordingWriter:
    """Carries on what `start_recording` began, after a crash or a clean stop. It is live."""
    return _AssetKeeper.reopen(folder)


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


class _AssetKeeper(RecordingWriter):
    """Lists each asset once, whichever displays report it, and copies the small ones.

    It also takes back the manifest's word that the calibration was checked, once that is repaired.
    """

    def _start(self, folder: Path, manifest: dict[str, Any], *, live: bool) -> None:
        self._assets: set[tuple[Any, ...]] = set()
        self._room_bytes = assets.MAX_ALL_COPIES_BYTES
        super()._start(folder, manifest, live=live)

    def _write(self, table: Table, rows: Rows) -> None:
        if table == assets.ASSETS:
            rows = [row for row in dict.fromkeys(map(tuple, rows)) if row not in self._assets]
            for path, size, sha256 in rows:
                self._assets.add((path, size, sha256))
                self._copy(Path(path), sha256)
        elif table == CALIBRATIONS:
            rows, check = list(rows), self.manifest.get("calibration_check", {})
            if any(version for version, *_ in rows):
                self.update_manifest(calibration_check=after_repair(check))
        super()._write(table, rows)

    def _copy(self, path: Path, sha256: str) -> None:
        # A display on another computer may name a file that is absent here, or different.
        with suppress(OSError):
            size = path.stat().st_size
            fits = path.is_file() and size <= min(assets.MAX_COPY_BYTES, self._room_bytes)
            if fits and assets.file_sha256(path) == sha256:
                assets.keep_copy(self.folder, path)
                self._room_bytes -= size
