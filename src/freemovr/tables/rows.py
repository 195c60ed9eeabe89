"""Finds the complete rows in a table's file, however its writing ended."""

import io
import sys
import zlib
from collections.abc import Generator, Iterator
from itertools import repeat
from typing import IO

import numpy as np
from isal import isal_zlib

BLOCK_BYTES = 4 * 2**20
MAX_ROW_BYTES = 64 * 2**20
GZIP_END_BYTES = 10
"""An empty last block, the checksum and the length."""
_GZIP_START = b"\x1f\x8b"
_FLUSHED_AND_ENDED = b"\0\0\xff\xff\x03\0"
_MOST_ZEROS_ENDING_GZIP = 9


def whole_rows(
    file: IO[bytes], *, compressed: bool, size: int = sys.maxsize
) -> Generator[bytes, None, bool]:
    """Blocks of complete CSV rows from the first `size` bytes. Returns False if it was cut off."""
    rest, ended = b"", not compressed
    blocks = _read(file, size)
    for block, ends in _inflate(blocks) if compressed else zip(blocks, repeat(True)):
        end, ended = block.rfind(b"\n") + 1, ends
        quotes = _quotes(rest, len(rest)) + _quotes(block, end)
        while end and quotes % 2:  # that line feed is inside a quoted cell
            previous = block.rfind(b"\n", 0, end - 1) + 1
            quotes -= block.count(b'"', previous, end)
            end = previous
        rows = b"".join((rest, memoryview(block)[:end])) if end else b""
        rest = block[end:] if end else rest + block
        if len(rest) > MAX_ROW_BYTES:
            raise ValueError(f"a row is longer than {MAX_ROW_BYTES >> 20} MiB")
        if rows:
            yield rows
    return ended and not rest


def _quotes(text: bytes, end: int) -> int:
    """Several times faster than `bytes.count`."""
    return (
        int(np.count_nonzero(np.frombuffer(text, np.uint8, end) == ord('"'))) if b'"' in text else 0
    )


def _read(file: IO[bytes], size: int) -> Iterator[bytes]:
    while data := file.read(min(BLOCK_BYTES // 2, size)):
        size -= len(data)
        yield data


def _inflate(blocks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """With each piece, whether a gzip member ends there."""
    stream, data, start = isal_zlib.decompressobj(wbits=31), b"", b""
    try:
        while data := data or next(blocks, b""):
            start += data[: len(_GZIP_START) - len(start)]
            if len(start) == len(_GZIP_START) and start != _GZIP_START:
                raise zlib.error("incorrect header check")  # ISA-L would wait for ten bytes
            yield stream.decompress(data, BLOCK_BYTES), stream.eof
            data = stream.unconsumed_tail
            if stream.eof:
                stream, data, start = isal_zlib.decompressobj(wbits=31), stream.unused_data, b""
        if rest := stream.flush():
            yield rest, stream.eof
    except isal_zlib.error as error:  # type: ignore[misc]
        raise zlib.error(error) from None


def written_bytes(file: IO[bytes]) -> int:
    """The size, less the zeros that a power cut leaves in place of the last writes."""
    size = end = file.seek(0, io.SEEK_END)
    while end:
        start = file.seek(max(end - 2**16, 0))
        end = start + len(file.read(end - start).rstrip(b"\0"))
        if end > start:
            break
    file.seek(0)
    return end if size - end > _MOST_ZEROS_ENDING_GZIP else size


def ends_after_flush(file: IO[bytes], size: int) -> bool:
    """Whether a gzip file ends as `TableFile` leaves it."""
    file.seek(max(size - GZIP_END_BYTES - 4, 0))
    end = file.read(GZIP_END_BYTES + 5)
    file.seek(0)
    return len(end) == GZIP_END_BYTES + 4 and end.startswith(_FLUSHED_AND_ENDED)
