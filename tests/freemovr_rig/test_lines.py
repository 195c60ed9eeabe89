"""A whole run, with the I/O board's firmware in simavr, a serial lamp and a topic."""

import os
import signal
import time

import numpy as np
import pytest

from support.live_rig import LiveRig, wait_until
from support.ros import own_network, stop
from support.simavr import Bench, sketch
from support.wired_rig import MAX_ON_S, Lamp, light_up, publish_door, wired_night, wiring

pytestmark = pytest.mark.ros


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    with wired_night(tmp_path_factory.mktemp("night")) as rig:
        yield rig


def readings(rig, name, after_s=0):
    return rig.table("inputs").query("name == @name and time_s > @after_s")


def marks(rig, after_s):
    return "\n".join(rig.table("disturbances").query("end_s > @after_s").reason)


def lick(rig):
    """Returns its recorded time, once the plugin has had it."""
    start_s = rig.board.set_pin("2", 0, time.time() + 0.05)
    rig.board.set_pin("2", 1, start_s + 0.002)
    wait_until(lambda: len(readings(rig, "lick", start_s - 0.05).query("value >= 0")) == 2)
    rise, fall = readings(rig, "lick", start_s - 0.05).dropna().itertuples()
    assert (rise.value, fall.value) == (1, 0)
    assert fall.time_s - rise.time_s == pytest.approx(0.002, abs=0.001)
    assert rise.time_s == pytest.approx(start_s, abs=0.05)
    return rise.time_s


def test_inputs_reach_the_recording_and_the_plugin(night):
    lick_s = lick(night)
    (night.folder / "door").write_text("1")
    wait_until(lambda: {"lick", "door"} <= set(night.table("trial_values").name))
    values = night.table("trial_values").set_index("name").value
    assert readings(night, "door").value.tolist() == [0, 1]
    assert (values["lick"], values["door"]) == (lick_s, readings(night, "door").time_s.max())


def test_the_recorded_sync_pulses_are_those_on_the_pin(night):
    wait_until(lambda: len(night.table("sync_pulses")) > 3)
    recorded_s = night.table("sync_pulses").time_s.to_numpy()
    true_s = [edge.time_s for edge in night.board.edges("12") if edge.level][: len(recorded_s)]
    assert np.abs(recorded_s - true_s).max() < 0.05


def test_a_hung_plugin_stops_neither_max_on_s_nor_the_inputs(night):
    light_up(night)
    (night.folder / "stuck").touch()
    try:
        wait_until(lambda: not night.lamp.on)
        lick_s = lick(night)
        wait_until(lambda: night.table("sync_pulses").time_s.max() > lick_s)
        on, off = night.table("outputs").query("name == 'lamp'").tail(2).itertuples()
    finally:
        (night.folder / "stuck").unlink()
    assert (on.on, off.on) == (True, False)
    assert "max_on_s" in night.events(on.time_s) or "fell silent" in night.events(on.time_s)


def test_a_frozen_experiment_has_everything_switched_off(night):
    light_up(night)
    frozen_s, pid = time.time(), night.node("experiment")
    keeper = night.pids("__name:=experiment ")[0]
    for each in (keeper, pid):  # or the keeper would end the freeze
        os.kill(each, signal.SIGSTOP)
    try:
        wait_until(lambda: not night.lamp.on and not night.board.level("9"))
        wait_until(lambda: "the experiment fell silent" in marks(night, frozen_s - MAX_ON_S))
    finally:
        for each in (pid, keeper):
            os.kill(each, signal.SIGCONT)


def test_a_board_that_is_unplugged_marks_the_trials_and_is_reopened(night):
    light_up(night)
    lost_s = time.time()
    night.board.unplug()
    wait_until(lambda: "error" in set(night.table("trials").query(f"end_s > {lost_s}").reason))
    assert not night.table("outputs").query("name == 'laser'").on.iloc[-1]
    assert np.isnan(readings(night, "lick").value.iloc[-1])
    night.board.plug()
    night.board.set_pin("2", 1)
    wait_until(lambda: "is open again" in night.events(lost_s))
    light_up(night)
    assert lick(night) > lost_s
    assert night.events(lost_s).count("did not switch on") <= 2
    assert "(outputs.laser, inputs.lick, sync_pulses) was lost" in marks(night, lost_s)


def test_an_input_whose_publisher_goes_marks_the_trials(night):
    lost_s = time.time()
    stop(night.door)
    wait_until(lambda: "door (inputs.door) had no publisher" in marks(night, lost_s))
    assert np.isnan(readings(night, "door").value.iloc[-1])


def test_a_killed_node_leaves_nothing_on_and_the_run_ends_with_all_off(night):
    light_up(night)
    killed_s = time.time()
    os.kill(night.node("io"), signal.SIGKILL)
    wait_until(lambda: "Node io" in night.events(killed_s))
    light_up(night)
    stop(night.process)
    assert not (night.lamp.on or night.board.level("9"))
    assert not night.table("outputs").groupby("name").on.last().any()


def test_a_resumed_run_records_as_off_what_a_kill_left_on(tmp_path):
    lamp, options = Lamp(), ("--dashboard", "off", "--experiment", "lit")
    outputs = {name: {"port": lamp.port, "on": "1", "off": "0"} for name in ("laser", "lamp")}
    inputs = {name: {"port": lamp.port, "on": name} for name in ("lick", "door")}
    with own_network(), LiveRig(tmp_path, outputs=outputs, inputs=inputs) as rig:
        (tmp_path / "hold").touch(), (tmp_path / "light").touch()
        rig.run(*options)
        rig.film("a", "b", "c")
        wait_until(lambda: len(rig.table("outputs")))
        rig.kill_everything()
        killed_s = time.time()
        rig.run(*options, "--resume")
        wait_until(lambda: len(rig.table("outputs").query(f"time_s > {killed_s}")) == 2)
        assert not (lamp.on or rig.table("outputs").groupby("name").on.last().any())


@pytest.mark.parametrize(
    ("fault", "told"),
    [("missing", "Plug it in"), ("firmware", "freemovr flash"), ("type", "std_msgs/String")],
)
def test_what_cannot_work_stops_the_run_before_its_first_trial(tmp_path, fault, told):
    program = sketch(tmp_path, "int main(void) { for (;;); }") if fault == "firmware" else None
    with own_network(), Bench(tmp_path, program=program) as board:
        port = str(tmp_path / "absent") if fault == "missing" else board.port
        with LiveRig(tmp_path, **wiring(port, Lamp())) as rig:
            if fault == "missing":
                with pytest.raises(AssertionError, match=told):
                    rig.run("--dashboard", "off", "--experiment", "lit")
                assert not rig.out.exists()
                return
            rig.run("--dashboard", "off", "--experiment", "lit")
            publish_door(rig, "String" if fault == "type" else "Bool")
            assert rig.process.wait(90) == 1
            assert told in (said := rig.screen.read_text()) and "Traceback" not in said
    assert not (rig.out / "trial_starts.csv").exists()
