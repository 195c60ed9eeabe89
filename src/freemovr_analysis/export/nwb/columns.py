"""Turns rows into the columns of an NWB table, each with its meaning and unit."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import h5py
import numpy as np
import pandas as pd
from hdmf.common import ElementIdentifiers, VectorData
from hdmf.data_utils import GenericDataChunkIterator
from pynwb import H5DataIO
from pynwb.epoch import TimeIntervals

from freemovr.tables.table import Column
from freemovr_analysis.export.nwb.draft import CHUNK_ROWS, Draft, append, free_name

_NWB_NAMES = {*dir(TimeIntervals), "id", "description", "columns", "colnames", "namespace"}
_NWB_NAMES |= {"tags", "tags_index", "timeseries", "timeseries_index"}
_DTYPES = {int: np.int64, float: np.float64, bool: np.bool_, str: h5py.string_dtype()}
_GLANCE_ROWS = 200
"""From so many, nwbinspector decides that a column of 0 and 1 should take one byte."""


def label(name: str, prefix: str, taken: Iterable[str]) -> str:
    """A column's name in NWB: with the prefix if its own is NWB's or another column's."""
    taken = {*_NWB_NAMES, *taken}
    return free_name(prefix * (free_name(name) in taken) + name, taken)


def is_json(column: Column) -> bool:
    return column.kind is str and "JSON" in column.meaning


def unpacked(value: Any, longest: int = 0, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """`{"light": {"place_m": [1, 2]}}` has `light.place_m.0` and `light.place_m.1`.

    A list longer than `longest` stays whole, unless it holds a dictionary.
    """
    if isinstance(value, list) and (0 < len(value) <= longest or _has_dictionary(value)):
        value = dict(enumerate(value))
    if isinstance(value, dict) and (value or not path):
        for key, inner in value.items():
            yield from unpacked(inner, longest, (*path, str(key)))
    else:
        yield ".".join(path), value


def _has_dictionary(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_has_dictionary, value)))


def table_parts(
    draft: Draft, meaning: str, columns: Sequence[Column], chunks: Iterable[pd.DataFrame]
) -> dict[str, Any] | None:
    """The arguments of a DynamicTable, or None without rows.

    The chunks' columns are taken in order, and their `id` is their place. DANDI wants no column
    that is all NaN, so a file for it only names those, in the description.
    """
    arrays, ids = [draft.array(_DTYPES[c.kind]) for c in columns], draft.array(np.int64)
    empty = np.array([draft.dandi and c.kind is float for c in columns])
    for rows in chunks:
        append(ids, len(ids) + np.arange(len(rows)))
        for place, array in enumerate(arrays):
            append(array, rows.iloc[:, place].to_numpy(array.dtype))
        empty &= rows.isna().all().to_numpy()
    if not len(ids):
        return None
    vectors = [
        VectorData(name=c.name, description=_described(c), data=_data(draft, c, array))
        for c, array, blank in zip(columns, arrays, empty, strict=True)
        if not blank
    ]
    if blanks := ", ".join(c.name for c, blank in zip(columns, empty, strict=True) if blank):
        meaning += f" Not stored, being NaN in every row: {blanks}."
    return {
        "description": meaning,
        "columns": vectors,
        "id": ElementIdentifiers(name="id", data=ids),
    }


def _described(column: Column) -> str:
    return (column.meaning or column.name) + f" ({column.unit})" * bool(column.unit)


class _Texts(GenericDataChunkIterator):
    """hdmf would read a plain dataset of text one row at a time."""

    def __init__(self, array: h5py.Dataset) -> None:
        self._array, shape = array, (min(len(array), CHUNK_ROWS),)
        super().__init__(buffer_shape=shape, chunk_shape=shape)

    def _get_maxshape(self) -> tuple[int, ...]:
        return self._array.shape

    def _get_dtype(self) -> np.dtype:
        return self._array.dtype

    def _get_data(self, selection: tuple[slice, ...]) -> np.ndarray:
        return self._array.asstr()[selection]


def _data(draft: Draft, column: Column, array: h5py.Dataset) -> Any:
    if column.kind is str:
        return H5DataIO(_Texts(array), compression="gzip", compression_opts=1)
    fixed = column.name in ("start_time", "stop_time")
    return _narrowed(draft, array) if draft.dandi and not fixed else array


def _narrowed(draft: Draft, array: h5py.Dataset) -> h5py.Dataset:
    """Only if that changes no value."""
    if array.dtype.kind not in "if" or set(array[:_GLANCE_ROWS]) != {0, 1}:
        return array
    narrow = draft.array(np.int8)
    for start in range(0, len(array), CHUNK_ROWS):
        values = array[start : start + CHUNK_ROWS]
        if not np.isin(values, range(-128, 128)).all():
            return array
        append(narrow, values.astype(np.int8))
    return narrow
