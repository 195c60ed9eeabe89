"""The same sample numbers and seconds, as labs' programs save them."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from freemovr import InputError
from freemovr.formats.pulse_times import read_pulse_times

SECONDS = [0.512367, 1.25, 1.901333, 1002.4]
SAMPLES = [15371, 37500, 57040, 30072000]


def lines(values, form="{}", end="\n"):
    return "".join(form.format(value, n) + end for n, value in enumerate(values))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (lines(SECONDS, "{:.6f}", "\r\n"), SECONDS),  # CatGT
        (lines(SECONDS, "   {:.7e}"), SECONDS),  # MATLAB's save -ascii
        (lines(SECONDS, "   {:.7e}", ""), SECONDS),
        (",".join(map(str, SECONDS)), SECONDS),  # its writematrix
        (",".join(map(str, SAMPLES)), SAMPLES),
        ("edges\t" + "\t".join(map(str, SAMPLES)), SAMPLES),
        ("# from the rig\ntime (s)\n" + lines(SECONDS) + "\n", SECONDS),
        ("\ufeffMaus 7;;\n;;\nZeit;;\n" + lines(SECONDS, "{};;").replace(".", ","), SECONDS),
        ("Zeit\n" + lines(SECONDS).replace(".", ","), SECONDS),
        ("sample\n" + lines(SAMPLES, '"{:,}"'), SAMPLES),
        (pd.Series(SECONDS).to_csv(), SECONDS),
        (pd.Series(SAMPLES).to_csv(), SAMPLES),
        (lines(SAMPLES, ",{}"), SAMPLES),
        (pd.DataFrame({"sample": SAMPLES}).to_csv(), SAMPLES),
        ('"","x"\n' + lines(SECONDS, '"{1}",{0}'), SECONDS),  # R's write.csv
        ('"x"\n' + lines(SECONDS, '"{1}" {0}'), SECONDS),  # and its write.table
        ("event,time\n" + lines(SECONDS, "rise,{}"), SECONDS),
    ],
)
def test_text(tmp_path, text, expected):
    (tmp_path / "times.csv").write_text(text, "utf-8", newline="")
    assert read_pulse_times(tmp_path / "times.csv").tolist() == expected


def test_arrays(tmp_path):
    for shape in ((4,), (4, 1), (1, 4)):
        np.save(tmp_path / "a.npy", np.array(SAMPLES, ">u8").reshape(shape))
        savemat(tmp_path / "a.mat", {"edges": np.reshape(SAMPLES, shape), "fs": 3e4, "id": "m7"})
        assert [read_pulse_times(tmp_path / f).tolist() for f in ("a.npy", "a.mat")] == [
            SAMPLES
        ] * 2


def test_open_ephys_gives_one_lines_rising_edges(tmp_path):
    path = tmp_path / "sample_numbers.npy"
    np.save(path, [5, 10, 12, 14, 20, 30, 40])
    np.save(tmp_path / "states.npy", np.int16([-2, 2, 1, -1, -2, 2, -2]))
    assert read_pulse_times(path, "2").tolist() == [10, 30]
    with pytest.raises(InputError, match=r"Give --column. Choose from: 1, 2"):
        read_pulse_times(path)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.csv", "n,sample\n" + lines(SAMPLES, "{1},{0}"), "Choose from: n, sample"),
        ("a.csv", lines(SECONDS, "{0},{0}"), "Choose from: 1, 2"),
        ("a.csv", "1.5\n2.5\n3.5\n4..5\n5.5\n", "line 4"),
        ("a.csv", "0\n0\n1\n0\n", "time 4 goes back"),
        ("a.csv", "time\n", "no numbers"),
        ("a.csv", "", "no numbers"),
        ("a.npy", "1.5\n", "NumPy"),
        ("a.mat", "1.5\n", "-v7"),
    ],
)
def test_mistakes(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=words):
        read_pulse_times(tmp_path / name)
