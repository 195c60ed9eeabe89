"""Each kind of table that users type reads the same, however a spreadsheet has saved it."""

import numpy as np
import pytest

from freemovr.formats.foreign_cameras.dlt import _coefficients
from freemovr.formats.gamma_table import read_gamma_readings
from freemovr.formats.pulse_times import read_pulse_times
from freemovr_calibration.placing.survey import read_survey
from freemovr_calibration.projectors.correspondences import WHOLE_IMAGE, read_correspondences

POINTS = [[0.5, 0.25, 1.5], [1.25, 2.5, 3.75], [0.75, 0.5, 0.25]]
PIXELS = [[10.5, 20.5], [30.5, 40.5], [50.5, 60.5]]
LEVELS = [[level, 0.5 + level] for level in range(0, 256, 15)]
COEFFICIENTS = (np.arange(22).reshape(11, 2) + 0.5).tolist()
KINDS = {
    "survey": (
        "name,x,y,z",
        [[f"#{number}", *point] for number, point in enumerate(POINTS)],
        lambda path: list(read_survey(path).values()),
        POINTS,
    ),
    "matches": (
        "x,y,z,column,row",
        np.hstack([POINTS, PIXELS]).tolist(),
        lambda path: read_correspondences(path).viewports[WHOLE_IMAGE].pixels,
        PIXELS,
    ),
    "gamma": ("level,light", LEVELS, lambda p: read_gamma_readings(p)[1], np.array(LEVELS)[:, 1:]),
    "pulses": ("n,time", PIXELS, lambda path: read_pulse_times(path, "time"), [20.5, 40.5, 60.5]),
    "dlt": ("left,right", COEFFICIENTS, _coefficients, np.transpose(COEFFICIENTS)),
}
VARIANTS = {
    "plain": str.encode,
    "tabs": lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "semicolons": lambda text: text.replace(",", ";").encode("utf-8-sig"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "capitals": lambda text: text.upper().encode(),
    "empty rows": lambda text: f"\n{text}".replace("\n", "\n,\n\n").encode(),
    "title": lambda text: f"Mesuré le 3 mai,\n\n{text}".encode("cp1252"),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_table_reads_as_it_was_typed(tmp_path, kind, variant):
    header, rows, read, expected = KINDS[kind]
    text = "\n".join([header, *(",".join(map(str, row)) for row in rows)])
    (tmp_path / "a.csv").write_bytes(VARIANTS[variant](text))
    np.testing.assert_array_equal(read(tmp_path / "a.csv"), expected)
