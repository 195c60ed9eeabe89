"""What the report says at its top, the files of its plots, and how it prints and fits a phone."""

import base64
import json
import re
import shutil
from datetime import datetime

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from matplotlib.figure import Figure

from freemovr import Recording, load_rig
from freemovr.rig import find_rig
from freemovr_analysis import Cohort, Study, write_report, write_study
from freemovr_analysis.report import animation, exhibits, plots
from freemovr_analysis.report.maps import Ground
from freemovr_cli.plan_options import make_plan
from freemovr_sim import simulate
from support.made_up_recording import make_up

POST_M = (0.2, -0.1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Two whole trials, the second with a stall, and a third that the run's end cuts off."""
    folder = tmp_path_factory.mktemp("pages")
    rig = shutil.copytree(find_rig("flycave").parent, folder / "rig")
    with (rig / "rig.yaml").open("a") as file:
        file.write("simulation: {stalls: [{at_s: 1.5, duration_s: 0.2}]}\n")
    settings = ["trial_s=1", "rest_s=0", "order=sequential", f"place_m={list(POST_M)}"]
    plan = make_plan(
        rig / "rig.yaml", "virtual_post", animal="wanderer", seconds=2.25, seed=0, settings=settings
    )
    simulate(plan, folder / "run", quick=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(animation, "STEPS", 2)
        return folder / "run", write_report(folder / "run")


def test_it_says_what_happened_and_what_to_exclude(run):
    folder, summary = run
    trials = Recording(folder)["trials"]
    assert trials.reason.tolist() == ["timeout", "timeout", "stopped"]
    assert trials.counted.tolist() == [True, True, False]
    assert "1 track gave 3 trials, of which 2 counted" in summary["in_short"]
    assert "Exclude trial 1, graded poor. In trial 1: stall of" in summary["in_short"]
    assert summary["trials_to_exclude"] == [1]
    assert all(each["verdict"] and each["tone"] for each in summary["headlines"])
    page = (folder / "report.html").read_text()
    assert "it ran for its full time" in page and "{&#34;" not in page
    methods = summary["methods"]["text"]
    assert "x_m 0.2, y_m -0.1" in methods and "colour black" in methods and "23.0 ms" in methods


def test_a_brief_last_trial_of_an_older_recording_is_not_counted(run, tmp_path):
    folder = shutil.copytree(run[0], tmp_path / "old")
    text = (folder / "trials.csv").read_text()
    (folder / "trials.csv").write_text(text.replace("stopped,0", "stopped,1"))
    assert Recording(folder)["trials"].counted.all()
    with Study(folder) as study:
        assert study.graded_trials().counted.tolist() == [True, True, False]


def test_every_plot_is_a_file_with_its_data_and_paths_show_the_post(run):
    folder, summary = run
    page, figures = (folder / "report.html").read_text(), folder / "report-figures"
    links = re.findall(r'href="report-figures/(.+?)"', page)
    assert len(links) == 3 * page.count("data:image/svg") == 3 * len(summary["figures"])
    assert {*links, ".written"} == {path.name for path in figures.iterdir()}
    assert (
        "x (m)"
        in pypdfium2.PdfDocument(figures / "paths-post.pdf")[0].get_textpage().get_text_range()
    )
    drawn = pd.read_csv(figures / "paths-post.csv").groupby("what")
    outline_m = drawn.get_group("stimulus")[["x", "y"]].to_numpy() - POST_M
    assert np.linalg.norm(outline_m, axis=1) == pytest.approx(0.025, abs=1e-5)
    path, truth = drawn.get_group("path"), Recording(folder)["truth"]
    true_m = truth.loc[(100 * path.time_s).round(), ["x", "y", "z"]].to_numpy()
    assert path[["x", "y", "z"]].to_numpy() == pytest.approx(true_m, abs=1e-3)
    assert set(pd.read_csv(figures / "paths-none.csv").what) == {"path"}


@pytest.mark.parametrize("rig", ["flycave", "fishvr", "mousemaze"])
def test_the_labels_of_paths_in_3d_are_on_the_paper(rig):
    arena = load_rig(rig).arena
    ground = Ground(arena, np.array(arena.lower_m), np.array(arena.upper_m))
    with plots.style():
        drawn = ground.paths_3d({"a": {0: np.zeros((2, 4))}}, {"a": "red"}, [])
    picture = np.asarray(pypdfium2.PdfDocument(drawn.pdf)[0].render(scale=2).to_pil())
    assert picture[:, -1].min() == 255


def test_the_numbers_of_a_plugins_plot_are_read_from_it():
    line, bars, dots, image = (figure := Figure()).subplots(4)
    line.plot([1, 2], [3, 4], label="mine")
    bars.bar([5], [6], width=2)
    dots.scatter([7], [8])
    image.imshow([[9, 10]])
    found = exhibits._numbers_in(figure).groupby("panel")
    assert found.get_group(1)[["series", "x", "y"]].to_numpy().tolist() == [
        ["mine", 1, 3],
        ["mine", 2, 4],
    ]
    assert found.get_group(2)[["x", "y"]].max().tolist() == [6, 6]
    assert found.get_group(3)[["x", "y"]].to_numpy().tolist() == [[7, 8]]
    assert found.get_group(4).value.tolist() == [9, 10]


@pytest.mark.parametrize(
    ("verdict", "error_deg", "grade"),
    [("pass", 0.2, "good"), ("fail", 0.6, "fair"), ("pass", 32, "poor")],
)
def test_the_calibrations_known_error_reaches_the_grades(tmp_path, verdict, error_deg, grade):
    folder = make_up(tmp_path / "run", 1)
    check = {"verdict": verdict, "date": str(datetime.now().astimezone()), "error_mm": 1}
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["calibration_check"] = check | {"error_deg": error_deg}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with Study(folder) as study:
        assert study.graded_trials().grade.tolist() == [grade]


def test_a_large_animal_whose_head_was_never_seen_is_not_graded_good(tmp_path):
    rig = make_up(tmp_path / "run", 1) / "rig/rig.yaml"
    rig.write_text(rig.read_text().replace("body_length_m: 0.003", "body_length_m: 0.1"))
    with Study(tmp_path / "run") as study:
        [trial] = study.graded_trials().itertuples()
    assert trial.no_head_deg == pytest.approx(np.degrees(np.arctan(0.05 / 0.5)))
    assert trial.grade == "poor" and "no head" in trial.marks


def test_printed_and_on_a_phone(run, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    folder, _ = run
    write_study(Cohort([folder]), tmp_path / "study")
    pages = {
        folder / "report.html": ("Grade", "Why", "stall of", "No head", "inactive_within_m"),
        tmp_path / "study/study.html": ("unit of replication", "Warnings", "Kept", "Stowers"),
    }
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        for path, words in pages.items():
            page.set_viewport_size({"width": 390, "height": 800})
            page.goto(path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") == 390
            sentences = "all => all.filter(e => e.textContent.length > 30).map(e => e.clientWidth)"
            assert min(page.locator("td:visible").evaluate_all(sentences), default=390) > 150
            shown = "images => images.map(image => [image.src, image.clientWidth])"
            for source, width_px in page.locator(".chart img").evaluate_all(shown):
                svg = base64.b64decode(source.partition(",")[2]).decode()
                least = min(map(float, re.findall(r"font(?:-size)?:[^;]*?([\d.]+)px", svg)))
                assert least * width_px / float(re.search(r'width="([\d.]+)pt', svg)[1]) >= 10
            texts = []
            for sheet in pypdfium2.PdfDocument(page.pdf(format="A4")):
                text = sheet.get_textpage()
                right = max(text.get_rect(n)[2] for n in range(text.count_rects()))
                assert right < sheet.get_width() - 35
                texts.append(" ".join(text.get_text_range().split()))
            assert not [each for each in words if each not in " ".join(texts)]
