import fcntl
import os
import select
import struct
import termios

import pytest

from freemovr import Experiment, InputError, load_rig
from freemovr.errors import SetupError
from freemovr_experiment import open_outputs
from support.experiments import Bench


class Lights(Experiment):
    outputs = ["opto", "reward"]
    trial_s = 0.3
    repeats = 1
    fail: bool = False

    def step(self, trial, animal):
        trial.output("opto", trial.elapsed_s >= 0.1)
        if trial.elapsed_s == 0.25:
            trial.pulse("reward", 0.2)
        assert not (self.fail and trial.elapsed_s > 0.26)


def rig_with(port="/dev/null/absent", **opto):
    outputs = {
        "opto": {"port": port, "on": "L1\n", "off": "L0\n", **opto},
        "reward": {"port": port, "on": "\xff", "off": "\x00"},
    }
    return load_rig("flycave").changed(outputs=outputs)


def switches(bench):
    return [(row["time_s"], row["name"], row["on"]) for row in bench.log.rows["outputs"]]


@pytest.fixture
def terminal():
    device, port = os.openpty()

    def read(count):
        data = b""
        while len(data) < count and select.select([device], [], [], 5)[0]:
            data += os.read(device, count - len(data))
        return data

    yield os.ttyname(port), read
    os.close(port)
    os.close(device)


def test_the_bytes_reach_a_serial_port(terminal):
    port, read = terminal
    rig = rig_with(port)
    with open_outputs(rig) as outputs:
        assert read(4) == b"L0\n\x00"
        bench = Bench(Lights(), rig=rig, outputs=outputs).run(1)
        assert read(8) == b"L1\n\xffL0\n\x00"
        with pytest.raises(SetupError, match="Another program"), open_outputs(rig):
            pass
    assert read(4) == b"\x00L0\n"
    assert switches(bench) == [
        (0.1, "opto", True),
        (0.25, "reward", True),
        (0.3, "opto", False),
        (0.45, "reward", False),
    ]


@pytest.mark.parametrize(("invert", "levels"), [(False, "1 0 1 1"), (True, "0 1 0 0")])
def test_a_ttl_adapters_pin_is_low_while_its_line_is_asserted(
    terminal, monkeypatch, invert, levels
):
    """Linux asserts DTR on opening, and releases it on closing while HUPCL is set."""
    port, ioctl, asserted = terminal[0], fcntl.ioctl, [True]

    def adapter(file, request, *rest):
        if request not in (termios.TIOCMBIS, termios.TIOCMBIC):
            return ioctl(file, request, *rest)
        if struct.unpack("I", rest[0])[0] & termios.TIOCM_DTR:
            asserted.append(request == termios.TIOCMBIS)
        return rest[0]

    monkeypatch.setattr(fcntl, "ioctl", adapter)
    rig = load_rig("flycave").changed(
        outputs={"opto": {"port": port, "line": "dtr", "invert": invert}}
    )
    with open(port) as device:  # noqa: PTH123
        modes = termios.tcgetattr(device)
        modes[2] |= termios.HUPCL
        termios.tcsetattr(device, termios.TCSANOW, modes)
        with open_outputs(rig) as outputs:
            assert set(asserted[1:]) == {invert}
            seen = asserted[-1:]
            outputs["opto"](True)
            seen.append(asserted[-1])
        seen += [asserted[-1], asserted[-1] and not termios.tcgetattr(device)[2] & termios.HUPCL]
    assert " ".join(str(int(not each)) for each in seen) == levels


def test_a_topic_gets_its_switch_from_the_caller():
    sent = []
    rig = load_rig("flycave").changed(outputs={"opto": {"topic": "a"}, "reward": {"topic": "b"}})
    with open_outputs(rig, ros=lambda topic: lambda on: sent.append((topic, on))) as outputs:
        Bench(Lights(), rig=rig, outputs=outputs).run(1)
    assert [on for topic, on in sent if topic == "a"] == [False, True, False, False]


def test_without_ports_switches_are_only_logged():
    assert len(switches(Bench(Lights(), rig=rig_with()).run(1))) == 4
    with (
        pytest.raises(SetupError, match=r"outputs.opto.port: Cannot open"),
        open_outputs(rig_with()),
    ):
        pass


def test_a_failure_switches_everything_off():
    bench = Bench(Lights(fail=True), rig=rig_with()).run(0.3)
    assert switches(bench)[2:] == [(0.27, "opto", False), (0.27, "reward", False)]


def test_the_rig_limits_the_time_on():
    bench = Bench(Lights(), rig=rig_with(max_on_s=0.05)).run(1)
    assert [s for s in switches(bench) if "opto" in s] == [(0.1, "opto", 1), (0.15, "opto", 0)]
    assert "max_on_s" in bench.events("warning")[0]


def test_a_line_that_fails_spoils_its_trial_and_is_switched_off_once_it_is_back():
    sent = []

    def unplugged(on):
        if 0.2 < bench.now_s < 0.9:
            raise OSError("unplugged")
        sent.append(on)

    bench = Bench(Lights(rest_s=5), rig=rig_with(), outputs={"opto": unplugged}).run(0)
    bench.run(2)
    assert sent == [True, False]
    assert "may be on" in bench.events("error")[0]

    bench = Bench(Lights(), rig=rig_with(), outputs={"reward": unplugged})
    assert bench.run(0.3).trials[0].reason == "error"
    assert "output reward did not switch on" in bench.events("error")[0]


def test_an_output_that_the_rig_lacks_is_refused():
    with pytest.raises(InputError, match="output 'opto', which rig flycave lacks"):
        Bench(Lights())


@pytest.mark.parametrize(
    "output",
    [
        {},
        {"port": "p"},
        {"port": "p", "topic": "t"},
        {"port": "p", "on": "1", "off": "1"},
        {"port": "p", "on": "€", "off": "0"},
        {"port": "p", "line": "dtr", "on": "1"},
        {"topic": "a b"},
        {"topic": "a", "invert": True},
        {"topic": "a", "pin": 9},
        {"port": "p", "pin": 13},
        {"port": "p", "pin": 1},
        {"port": "p", "pin": "A6"},
        {"port": "p", "pin": 9, "line": "dtr"},
        {"port": "p", "pin": 9, "baud": 9600},
    ],
)
def test_bad_settings_name_the_output(output):
    with pytest.raises(InputError, match=r"outputs\.opto"):
        load_rig("flycave").changed(outputs={"opto": output})
