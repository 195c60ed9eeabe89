"""Packs a recording into a `.braidz` that Braid's tools open."""

import gzip
import shutil
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import IO

from freemovr.errors import InputError
from freemovr.formats.braid import BraidArchive
from freemovr.formats.flydra_xml import format_flydra_xml
from freemovr.plumbing.drafts import drafted
from freemovr.tables.rows import whole_rows
from freemovr.tables.video_tables import VIDEO_FOLDER

_FIRST_LINE = b"BRAIDZ file. A ZIP archive of tracking data, in the layout of Braid.\n"
_README = "Tracking data in the layout of Braid, written by FreemoVR. The tables are CSV files.\n"


def write_braidz(
    folder: str | Path,
    path: str | Path,
    *,
    whole: Collection[str] = (),
    left_out: Collection[str] = (),
) -> list[str]:
    """Returns notes on what Braid will read differently.

    Mends tables that a crash cut short. Files that are known to be `whole` keep every byte.
    """
    folder, path = Path(folder), Path(path)
    archive = BraidArchive(folder)
    if not (folder.is_dir() and archive.has("cam_info") and archive.has("data2d_distorted")):
        raise InputError(f"{folder} is not a recording. Give the folder that --out named.")
    cameras, readme = archive.cameras(), folder / "README.md"
    video = folder / VIDEO_FOLDER
    files = sorted(file for file in folder.rglob("*") if file.is_file() and file.parent != video)
    with drafted(path) as draft, draft.open("wb") as stream:
        stream.write(_FIRST_LINE)
        with zipfile.ZipFile(stream, "w") as packed:
            packed.writestr(readme.name, readme.read_bytes() if readme in files else _README)
            for file in files:
                if file != readme and (name := str(file.relative_to(folder))) not in left_out:
                    info = zipfile.ZipInfo.from_file(file, name, strict_timestamps=False)
                    with packed.open(info, "w", force_zip64=True) as entry:
                        _copy(file, entry, name in whole)
    notes = format_flydra_xml(cameras)[1] if cameras else []
    return [*notes, f"{video} was left out. Copy it by itself."] if video.is_dir() else notes


def _copy(file: Path, entry: IO[bytes], as_it_is: bool) -> None:
    with file.open("rb") as source:
        if as_it_is or not file.name.endswith(".csv.gz"):
            shutil.copyfileobj(source, entry)
            return
        # Braid reads one gzip member, which must be whole.
        try:
            with gzip.GzipFile("", "wb", 4, entry, mtime=0) as whole:
                whole.writelines(whole_rows(source, compressed=True))
        except (zlib.error, ValueError) as error:
            raise InputError(f"{file} is damaged ({error}). Restore it from a copy.") from None
