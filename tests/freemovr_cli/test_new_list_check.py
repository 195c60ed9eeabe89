import json
import subprocess
import sys
from pathlib import Path

import pytest

from freemovr import InputError, load_rig
from freemovr_cli.commands import new
from freemovr_experiment import load_experiment
from freemovr_plugins.experiments import FigureEight
from support.experiments import Bench
from support.in_process import freemovr_here

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_new_world_passes_its_own_test():
    assert "freemovr check orbit_2d/orbit_2d.py" in freemovr_here("new", "world", "Orbit-2d").stdout
    result = subprocess.run([sys.executable, "-m", "pytest", "orbit_2d"], capture_output=True)
    assert b"2 passed" in result.stdout, result.stdout


def test_new_files_pass_check_and_mistakes_in_them_do_not(freemovr):
    new.command("rig", "null", out=Path("my rig"), like="walking")
    new.command("experiment", "choice")
    assert load_rig("my rig").name == "null"
    checks = json.loads(freemovr("check", "my rig", "choice", "--json").stdout)["checks"]
    assert [check["what"] for check in checks] == [
        "rig my rig",
        "world choice_world",
        "experiment choice",
    ]
    plugin = Path("choice/choice.py")
    plugin.write_text(plugin.read_text().replace("animal.distance_m", "animal.distance"))
    Path("bad.yaml").write_text("experiment: looming\nrest: 1")
    errors = freemovr("check", plugin, "bad.yaml", "loming", fails=True).stderr
    assert "choice.py, line 30: AttributeError" in errors
    assert "bad.yaml: unknown key 'rest'. Did you mean 'rest_s'" in errors
    assert "Did you mean 'looming'" in errors


@pytest.mark.parametrize(
    "name", ["looming", "class", "random", "numpy", "cylinder", "none", "2d", "../up", "é", ""]
)
def test_a_name_that_would_not_work_is_refused(name):
    with pytest.raises(InputError, match=r"is taken|cannot be a name"):
        new.command("experiment", name)
    assert not list(Path().iterdir())


def test_nothing_is_overwritten():
    new.command("experiment", "mine")
    Path("mine/mine.py").write_text("edited")
    with pytest.raises(InputError, match="exists already"):
        new.command("experiment", "mine")
    assert Path("mine/mine.py").read_text() == "edited"


def test_list():
    found = json.loads(freemovr_here("list", "--plugins", EXAMPLES, "--json").stdout)
    assert {"virtual_post", "staircase"} <= found["experiments"].keys()
    assert "flycave" in found["rigs"] and "post" in found["worlds"] and "fly" in found["animals"]
    Path("eight.yaml").write_text(freemovr_here("list", "figure_eight").stdout)
    assert load_experiment("eight.yaml")[0] == FigureEight()


@pytest.mark.parametrize(
    "file", sorted([*EXAMPLES.glob("*.py"), *EXAMPLES.glob("*.yaml")]), ids=lambda f: f.name
)
def test_the_examples_run(file):
    if file.stem == "linked_bowls":
        pytest.skip("it needs two rigs, which tests/freemovr_sim/test_linking.py gives it")
    experiment, plugins = load_experiment(
        str(file), settings=["trial_s=0.3", "min_trial_s=0", "rest_s=0"]
    )
    outputs = {name: {"topic": name} for name in ("opto", "valve")}
    rig = load_rig("flycave").changed(outputs=outputs, inputs={"lick": {"topic": "lick"}}, sound={})
    bench = Bench(experiment, rig=rig, plugins=plugins).run(2, lambda t: {0: (0.1 * t, 0, 0.5)})
    assert {trial.condition for trial in bench.trials if trial.counted} == set(
        experiment.conditions
    )
    assert not bench.events("error")
