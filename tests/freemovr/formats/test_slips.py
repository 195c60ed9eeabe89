"""Ordinary files that could be misread without a word, and huge ones."""

import tracemalloc

import numpy as np
import pytest
import yaml
from PIL import Image

from flydra_tracker.masks import read_picture
from freemovr import InputError, Settings, Texture
from freemovr.formats.cameras import read_cameras
from freemovr.formats.pulse_times import read_pulse_times
from freemovr.formats.stills import Still
from freemovr.plumbing.textfiles import parse_json, parse_yaml
from freemovr.recording import Recording
from freemovr_calibration.placing.survey import read_survey
from freemovr_calibration.projectors.correspondences import read_correspondences
from freemovr_experiment import load_experiment
from freemovr_plugins.animals.paths import read_path
from support.in_process import freemovr_here

NAMES = ["1.1", "1.10", "1", "1.0", "true", "1e3", "1000", "1_000", "0x10", "+1", "null"]


@pytest.fixture
def saved(tmp_path):
    def save(text, name="a.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def test_conditions_are_named_as_typed(saved):
    lines = "".join(f"  {name}: {{contrast: {n / 20}}}\n" for n, name in enumerate(NAMES))
    text = f"experiment: figure_eight\nconditions:\n{lines}  again: {{replay_of: 1.10}}"
    conditions = load_experiment(str(saved(text, "c.yaml")))[0].conditions
    assert list(conditions) == [*NAMES, "again"]
    assert (conditions["again"].replay_of, conditions["again"].contrast) == ("1.10", 0.05)


def test_a_recording_keeps_such_names_apart(saved, tmp_path):
    text = "experiment: looming\nconditions: {1.1: , 1.10: }\nstart_zone:\ntrial_s: 0.1\nrest_s: 0"
    file = saved(f"{text}\nmin_trial_s: 0", "c.yaml")
    options = "--animal", "wanderer", "--seconds", "0.6", "--out", tmp_path / "out"
    freemovr_here("simulate", "walking", "--experiment", file, *options)
    assert set(Recording(tmp_path / "out")["trials"].condition) == {"1.1", "1.10"}


def test_a_number_is_text_as_typed_only_where_text_is_wanted():
    class Both(Settings):
        names: list[str]
        numbers: list[int | float]

    typed = parse_yaml("[1.10, 12_3, 2E10, 0x10]", "a")
    both = Both(names=typed, numbers=typed)
    assert both.names == ["1.10", "12_3", "2E10", "0x10"]
    assert yaml.safe_load(yaml.safe_dump(typed)) == both.numbers == [1.1, 123, 2e10, 16]
    assert list(map(str, both.numbers)) == ["1.1", "123", "20000000000.0", "16"]


def path_with(title, headings):
    return f"time,x,y,{title}\n" + "".join(f"{n},0,0,{h}\n" for n, h in enumerate(headings))


@pytest.mark.parametrize("headings", [(90, 90.25, 90.5), (0, 4, 8), (-20, "", -21)])
def test_headings_past_a_turn_need_a_unit(saved, headings):
    with pytest.raises(InputError, match="degrees"):
        read_path(saved(path_with("heading", headings)), None, None)


@pytest.mark.parametrize(
    ("title", "quarter"),
    [
        *[("heading (deg)", 90), ("heading_deg", 90), ("heading", np.pi / 2)],
        *[("heading (rad)", 4.5 * np.pi), ("heading_rad", 4.5 * np.pi)],
    ],
)
def test_headings_are_read_in_their_unit(saved, title, quarter):
    path = read_path(saved(path_with(title, [quarter] * 2)), None, None)
    assert path.orientations_xyzw[0] == pytest.approx([0, 0, 0.5**0.5, 0.5**0.5])


@pytest.mark.parametrize("title", ["name", "Point #", "#", "No.", "marker"])
def test_points_may_be_numbered_with_a_hash(saved, title):
    text = f"{title},x,y,z\n#1,0,0,1\n# a remark, 1, 2\n#2,1,2,3\n#checked\nc,1,1,1\nTotal,2,3,5\n"
    survey = read_survey(saved(text))
    assert [point.tolist() for point in survey.values()] == [[0, 0, 1], [1, 2, 3], [1, 1, 1]]
    assert title != "name" or list(survey) == ["#1", "#2", "c"]


@pytest.mark.parametrize("total", ["Total", "Total (m)", "Sum of points", "Avg", "Totale"])
@pytest.mark.parametrize("layout", ["{},{}", "{1},{0}"])
def test_a_total_is_no_point_wherever_the_names_stand(saved, layout, total):
    rows = [("name", "x,y,z"), ("summit", "0,0,1"), ("b", "1,2,3"), (total, "1,2,4")]
    text = "\n".join(layout.format(*row) for row in rows)
    assert list(read_survey(saved(text))) == ["summit", "b"]


def test_a_row_that_may_be_struck_out_is_refused(saved):
    with pytest.raises(InputError, match=r"line 3: .* a name or a comment"):
        read_survey(saved("name,x,y,z\na,0,0,1\n#post,1,2,3"))


@pytest.mark.parametrize(
    "text", ["x,y,z\n1,2,3\n#4,5,6", "id,x,y,z\n1,0,0,1\n#2,1,2,3", "t,x,y,z\n.5,0,0,1\n#.6,1,2,3"]
)
def test_a_row_of_numbers_can_be_struck_out(saved, text):
    assert list(read_survey(saved(text))) == ["1"]


def test_a_total_is_no_pulse(saved):
    assert read_pulse_times(saved("what,time\na,1.5\nb,2.5\nc,4\nSum:,8\n")).tolist() == [
        1.5,
        2.5,
        4,
    ]


@pytest.mark.parametrize("read", [read_survey, read_correspondences])
@pytest.mark.parametrize(("rows", "message"), [(300_000, "10,000 rows"), (3 * 10**6, "4 MiB")])
def test_a_huge_table_of_points_is_refused_unread(saved, read, rows, message):
    path = saved("x,y,z,column,row\n" + "1,2,3,4,5\n" * rows)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 25 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("use", ["*a", "{*a : 1}"])
def test_aliases_of_a_long_text_are_refused(use):
    with pytest.raises(InputError, match="fewer aliases"):
        parse_yaml(f"a: &a {'x' * 10_000}\nb: [{', '.join([use] * 1000)}]", "a")


@pytest.mark.parametrize("digits", [400, 5000])
@pytest.mark.parametrize("parse", [parse_json, parse_yaml])
def test_an_endless_number_is_refused(parse, digits):
    with pytest.raises(InputError, match=f"{digits:,} digits"):
        parse(f'{{"a": {"7" * digits}}}', "a")


def test_an_endless_number_in_toml_is_refused(saved):
    with pytest.raises(InputError, match="digits"):
        read_cameras(saved(f'[cam_0]\nname = "a"\nmatrix = [{"7" * 5000}]\n', "a.toml"))


@pytest.mark.parametrize("side_px", [12_000, 16_000])
def test_a_huge_picture_is_told_our_own_limit(tmp_path, side_px):
    Image.new("1", (side_px, side_px)).save(path := tmp_path / "a.png")
    with path.open("rb") as file:
        for read in (
            Texture,
            lambda p: read_picture(p, "L", (1, 1), "", ""),
            lambda _: Still(file, "a"),
        ):
            with pytest.raises(InputError, match="134,217,728"):
                read(path)


@pytest.mark.parametrize("slip", ["#DIV/0!", "inf", "about 0.5"])
@pytest.mark.parametrize("more", ["", ",1"])
def test_a_spoilt_first_pulse_is_not_taken_for_the_header(saved, slip, more):
    rows = "".join(f"{cell}{more}\n" for cell in (slip, 1.5, 2.5, 4))
    with pytest.raises(InputError, match="line 2: time is"):
        read_pulse_times(saved(f"time{more and ',line'}\n{rows}"), "time")


def test_a_column_of_pulses_is_chosen_in_any_letter_case(saved):
    path = saved("TIME,LINE\nNaN,1\n1.5,1\n2.5,1\n4,1\n")
    assert read_pulse_times(path, "time").tolist() == [1.5, 2.5, 4]


def test_a_no_break_space_does_not_make_another_name(saved):
    assert list(read_survey(saved("name,x,y,z\npost\xa0a,1,2,3\n"))) == ["post a"]
