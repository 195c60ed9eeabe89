"""The pages of a PNG, JPEG, TIFF, BMP or PGM file, as 8- or 16-bit grey levels."""

import json
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from typing import IO

import numpy as np
from PIL import Image as Pillow
from PIL import TiffImagePlugin as Tiff

from freemovr.errors import InputError
from freemovr.formats.pixels import open_picture, require_sensible_size

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "PPM")
_DAMAGE = (OSError, ValueError, SyntaxError, TypeError, LookupError, struct.error)
_SUBFILE_TYPE, _X_POSITION, _Y_POSITION, _MICRO_MANAGER = 254, 286, 287, 51123
_THUMBNAIL = 1


class Still:
    """An open file. Only a TIFF has more than one page."""

    def __init__(self, file: IO[bytes], source: str) -> None:
        self._file, self._source = file, source
        self._file_bytes = file.seek(0, os.SEEK_END)
        with self._reading(0):
            self._image = open_picture(file, source, _FORMATS)
        require_sensible_size(*self._image.size, source)
        self._tags = dict(getattr(self._image, "tag_v2", {}))
        """Of a TIFF's first page."""
        self._imagej = dict(re.findall(r"(?m)^(\w+)=(\d+)$", self._imagej_description()))
        if int(self._imagej.get("channels", 1)) > 1:
            raise InputError(f"{source}: its pages mix several channels. Save one of them alone.")

    def _imagej_description(self) -> str:
        description = str(self._tags.get(Tiff.IMAGEDESCRIPTION, ""))
        return description if description.startswith("ImageJ=") else ""

    @contextmanager
    def _reading(self, page: int) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (*_DAMAGE, EOFError, Pillow.DecompressionBombError) as error:
            what = f"page {page + 1:,} is damaged" if page else "not a whole image"
            raise InputError(f"{self._source}: {what}. Restore it from a copy.") from error

    def survey(self) -> tuple[list[int], bool]:
        """The pages that are whole images, and whether the file ends where it should."""
        if not isinstance(self._image, Tiff.TiffImageFile):
            return [0], True
        declared = int(self._imagej.get("images", 1))
        if self._run:
            start, page_bytes = self._run
            whole = min((self._file_bytes - start) // page_bytes, declared)
            return list(range(whole)), whole == declared
        pages, tags = [0], self._image.tag_v2
        for page in count(1):
            # Pillow only warns of a list of tags that is cut short, and keeps the link to it.
            try:
                self._image.seek(page)
                if tags.next == tags.offset or self._end_of_pixels(tags) > self._file_bytes:
                    break
                if not tags.get(_SUBFILE_TYPE, 0) & _THUMBNAIL:
                    pages.append(page)
            except EOFError:
                return pages, tags.next == 0 and len(pages) >= declared
            except _DAMAGE:
                break
        return pages, False

    @staticmethod
    def _end_of_pixels(tags: Tiff.ImageFileDirectory_v2) -> int:
        starts = tags.get(Tiff.STRIPOFFSETS) or tags[Tiff.TILEOFFSETS]
        sizes = tags.get(Tiff.STRIPBYTECOUNTS) or tags[Tiff.TILEBYTECOUNTS]
        return int(starts[-1] + sizes[-1])

    @cached_property
    def _run(self) -> tuple[int, int] | None:
        """Where ImageJ's pages start, and their size, if only the first one's tags are there.

        It writes the others' tags after all the pixels, and past 4 GB not at all.
        """
        if int(self._imagej.get("images", 1)) < 2 or self._tags.get(Tiff.COMPRESSION, 1) != 1:
            return None
        assert isinstance(self._image, Tiff.TiffImageFile)
        with self._reading(0):
            self._image.seek(0)
            start = self._tags[Tiff.STRIPOFFSETS][0]
            size, following = sum(self._tags[Tiff.STRIPBYTECOUNTS]), self._image.tag_v2.next
        elsewhere = following == 0 or following >= start + size * int(self._imagej["images"])
        return (start, size) if elsewhere and size else None

    @property
    def holds_floats(self) -> bool:
        return self._image.mode == "F"

    def levels(self, page: int = 0) -> np.ndarray:
        """As the sensor had them."""
        with self._reading(page):
            image = self._page(page)
            require_sensible_size(*image.size, self._source)
            if image.mode.startswith(("I", "F")):  # `convert` would clip these to 255
                return self._sixteen_bits(np.asarray(image))
            if self._is_deep_colour:
                return self._deep_colour(page)
            return np.asarray(image.convert("L"))

    def _page(self, page: int) -> Pillow.Image:
        if not self._run:
            self._image.seek(page)
            return self._image
        start, page_bytes = self._run
        self._file.seek(start + page * page_bytes)
        pixels, layout = self._file.read(page_bytes), self._image.tile[0].args
        assert isinstance(layout, tuple)
        return Pillow.frombytes(self._image.mode, self._image.size, pixels, "raw", layout[0])

    def _sixteen_bits(self, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind != "u":
            values = np.nan_to_num(values).clip(0).round()
            if values.max() >= 2**16:
                raise InputError(f"{self._source}: its levels pass 65,535. Save it with 16 bits.")
        return values.astype(np.uint16, copy=False)

    @cached_property
    def _is_deep_colour(self) -> bool:
        return any(";16" in str(tile.args) for tile in self._image.tile) and (
            self._image.format != "BMP"  # whose 16 bits are those of a whole pixel
        )

    def _deep_colour(self, page: int) -> np.ndarray:
        """Pillow would keep only the upper byte, in which a 12-bit image is nearly black."""
        import cv2

        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
        return np.asarray(cv2.imdecodemulti(self._bytes, flags, range=(page, page + 1))[1][0])

    @cached_property
    def _bytes(self) -> np.ndarray:
        self._file.seek(0)
        return np.frombuffer(self._file.read(), np.uint8)

    def offset_px(self) -> tuple[int, int] | None:
        """Where the file says that its corner lies in a larger image. Cameras write 0 unasked."""
        try:
            offset = self._png_offset() if self._image.format == "PNG" else self._tiff_offset()
        except (ValueError, TypeError, AttributeError):  # another program's use of these tags
            return None
        whole = all(0 <= value <= 2**16 and abs(value - round(value)) < 0.05 for value in offset)
        return (round(offset[0]), round(offset[1])) if whole and any(offset) else None

    def _png_offset(self) -> tuple[float, float]:
        self._file.seek(0)
        header = self._file.read(self._image.tile[0].offset)
        found = re.search(rb"(?s)\x00\x00\x00\x09oFFs(.{8})\x00", header)  # unit 0 is the pixel
        return struct.unpack(">ii", found[1]) if found else (0, 0)

    def _tiff_offset(self) -> tuple[float, float]:
        tags = self._tags
        if _MICRO_MANAGER in tags:
            about = json.loads(tags[_MICRO_MANAGER])
            found = re.fullmatch(r"(\d+)-(\d+)-\d+-\d+", str(about.get("ROI")))
            unbinned = str(about.get("Binning", 1)) in ("1", "1x1")
            return (int(found[1]), int(found[2])) if found and unbinned else (0, 0)
        return (
            float(tags.get(_X_POSITION, 0)) * float(tags.get(Tiff.X_RESOLUTION, 0)),
            float(tags.get(_Y_POSITION, 0)) * float(tags.get(Tiff.Y_RESOLUTION, 0)),
        )
