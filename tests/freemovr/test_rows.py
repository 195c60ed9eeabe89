"""Whole rows of gzip files that end badly, against the standard library's zlib."""

import gzip
import io
import zlib

import pytest

from freemovr.tables import rows

LINES = [b'%d,"%s"\n' % (n, b'two\n""lines""' * (n % 7)) for n in range(300)]
TEXT = b"".join(LINES)


def read(data):
    blocks, found = rows.whole_rows(io.BytesIO(data), compressed=True), []
    while True:
        try:
            found.append(next(blocks))
        except StopIteration as end:
            return found, end.value


@pytest.fixture(autouse=True, params=[16, 1000, 2**22])
def block_bytes(request, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_BYTES", request.param)


def test_every_member_is_read_and_no_block_ends_inside_a_cell():
    blocks, whole = read(gzip.compress(TEXT) * 3)
    assert whole and b"".join(blocks) == TEXT * 3
    assert all(block.count(b'"') % 2 == 0 and block.endswith(b"\n") for block in blocks)


def test_a_growing_file_gives_every_row_that_was_flushed():
    stream, data = zlib.compressobj(wbits=31), b""
    for count, line in enumerate(LINES[:40], 1):
        data += stream.compress(line) + stream.flush(zlib.Z_SYNC_FLUSH)
        blocks, whole = read(data)
        assert not whole and b"".join(blocks) == b"".join(LINES[:count])


def test_a_file_cut_anywhere_gives_only_true_rows_and_says_so():
    data = gzip.compress(TEXT)
    for size in range(0, len(data), 7):
        blocks, whole = read(data[:size])
        text, there = b"".join(blocks), zlib.decompressobj(wbits=31).decompress(data[:size])
        assert not whole and there.startswith(text)
        assert len(there) - len(text) < 2 * max(map(len, LINES))


@pytest.mark.parametrize(
    "spoil",
    [lambda data: data + b"junk", lambda data: b"x,y\n", lambda data: data[:-8] + bytes(8)],
    ids=["something after the end", "not packed", "wrong checksum"],
)
def test_damage_is_an_error(spoil):
    with pytest.raises(zlib.error):
        read(spoil(gzip.compress(TEXT)))
