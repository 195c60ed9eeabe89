"""Reads one shape from an SVG drawing, as a line of points."""

import io
import math
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import tostring

import numpy as np

from freemovr.arrays import Floats
from freemovr.errors import InputError, suggestion
from freemovr.plumbing.textfiles import read_text

MAX_CHARACTERS = 2**22
MAX_ELEMENTS = 5000
MAX_NUMBERS = 50_000
MAX_SEGMENTS = 5000
POINTS_PER_CURVE = 64
MAX_POINTS = 20_000


def read_outline(path: Path, shape_id: str | None) -> Floats:
    """In page widths from the middle of the page, with y up. Transforms are applied."""
    import svgelements

    drawing = _parse(path)
    shapes = [element for element in drawing.elements() if isinstance(element, svgelements.Shape)]
    ids = [shape.id for shape in shapes if shape.id]
    if shape_id is not None:
        shapes = [shape for shape in shapes if shape.id == shape_id]
        if not shapes:
            raise InputError(f"{path} has no shape {shape_id!r}. {suggestion(shape_id, ids)}")
    if len(shapes) != 1:
        remedy = f"Choose one with `svg_id`: {', '.join(ids[:20])}" if ids else "Draw just one"
        raise InputError(f"{path} has {len(shapes)} shapes. {remedy}")
    try:
        # svgelements distorts an arc when it shears one, so the points are transformed instead.
        m = shapes[0].transform
        points = _points(path, list(shapes[0].segments(transformed=False)))
        with np.errstate(all="ignore"):
            points = points @ [[m.a, m.b], [m.c, m.d]] + [float(m.e), float(m.f)]
        width, height = float(drawing.width), float(drawing.height)
    except TypeError:
        raise InputError(f"{path}: the shape's numbers are incomplete. Save it again") from None
    if not (np.isfinite(points).all() and 0 < width < math.inf and 0 < height < math.inf):
        raise InputError(f"{path}: its sizes are not all finite. Save it again")
    return (points - (width / 2, height / 2)) * (1, -1) / width


def read_tree(path: Path) -> Any:
    """The drawing's root element."""
    from defusedxml import ElementTree

    text = re.sub(r"^\s*<\?xml[^>]*>", "", read_text(path))  # it is decoded already
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} is over {MAX_CHARACTERS >> 20} MiB. Remove its images")
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path} is not plain SVG ({error}). Save it as that") from None
    if root.tag.rpartition("}")[2] != "svg":
        raise InputError(f"{path} is not an SVG drawing. Is it the right file?")
    return root


def _parse(path: Path) -> Any:
    import svgelements

    root = read_tree(path)
    sizes = [root.get(side, "100%") for side in ("width", "height")]
    if "viewBox" not in root.attrib and any("%" in size for size in sizes):
        raise InputError(f"{path} has no page size. Give it a viewBox, or a width and height")
    if any(element.tag.rpartition("}")[2] == "use" for element in root.iter()):
        raise InputError(f"{path} has clones (`use`). Unlink them")  # they can nest without bound
    elements = list(root.iter())
    outlines = " ".join(element.get(key, "") for element in elements for key in ("d", "points"))
    if (
        len(elements) > MAX_ELEMENTS
        or len(re.findall(r"\d+\.?\d*|\.\d+|[zZ]", outlines)) > MAX_NUMBERS
    ):
        raise InputError(f"{path} is too detailed. Save the one shape alone, or simplify it")
    try:
        text = io.StringIO(tostring(root, "unicode"))
        return svgelements.SVG.parse(text, reify=False, on_error="raise")
    except (ValueError, TypeError, IndexError, AttributeError, ArithmeticError, RecursionError):
        raise InputError(f"{path}: a shape in it is malformed. Save it as plain SVG") from None


def _points(path: Path, segments: list[Any]) -> Floats:
    import svgelements

    if not 1 < len(segments) <= MAX_SEGMENTS:
        raise InputError(
            f"{path}: its shape has {max(len(segments) - 1, 0)} segments. "
            f"Draw from 1 to {MAX_SEGMENTS - 1}"
        )
    if any(isinstance(segment, svgelements.Move) for segment in segments[1:]):
        raise InputError(f"{path}: its shape is in separate pieces. Join them into one line")
    along = np.linspace(0, 1, min(POINTS_PER_CURVE, MAX_POINTS // len(segments)) + 1)[1:]
    pieces = [
        segment.npoint(along) if isinstance(segment, svgelements.Curve) else [tuple(segment.end)]
        for segment in segments
    ]
    return np.vstack([np.asarray(piece, float) for piece in pieces])
