"""The real firmware and driver. The chip's cycles are the clock, and its pins the truth."""

import math
import random
from itertools import pairwise

import numpy as np
import pytest
from serial import SerialTimeoutException

from freemovr.errors import InputError
from freemovr.rig.wiring import DIGITAL_PINS
from freemovr_experiment.board import InputPin, OutputPin
from support.simavr import OLD_BOOTLOADER, OPTIBOOT, SteppedBench

INF = math.inf
VALVE, LASER, LICK = OutputPin("9"), OutputPin("5"), InputPin("2", pull_up=True)


def of(events, pin):
    return [(event.time_s, event.value) for event in events if event.pin == pin]


def hold(board, pin, limit_s=INF, intensity=1.0):
    board.drive(pin, INF, INF, 1, intensity, limit_s)


def sentences(bench):
    return " ".join(sentence for *_, sentence in bench.complaints)


@pytest.mark.parametrize(("error", "hold_s"), [(0, 0.001), (0.005, 0.016), (-0.005, 0.004)])
def test_the_first_pulse_and_the_first_input_are_right_whatever_the_resonator(error, hold_s):
    with SteppedBench(error=error, hold_s=hold_s) as bench:
        board = bench.connect([VALVE], [LICK])
        board.drive("9", 0.04, INF, 1, 1, INF)
        touched_s = bench.set_pin("2", 0)
        events = bench.read(board, 0.1)
        ((start_s, end_s),) = bench.pulses("9")
        assert end_s - start_s == pytest.approx(0.04, abs=5e-5)
        assert np.allclose(of(events, "9"), [(start_s, 1), (end_s, 0)], rtol=0, atol=2e-4)
        (_, first), (time_s, second) = of(events, "2")
        assert (first, second) == (1, 0)
        assert time_s == pytest.approx(touched_s, abs=2e-4)
        assert bench.complaints == []


@pytest.mark.parametrize("frame_s", [0, 0.001])
def test_stamps_follow_a_warming_resonator_through_the_wrap_and_a_step_of_the_clock(frame_s):
    """The counter wraps after 4 s. The rate changes by 100 ppm in a minute."""
    step_s, errors_s = 1.7e9, []
    with SteppedBench(error=0.003, frame_s=frame_s, hold_s=0.016) as bench:
        board = bench.connect([], [LICK], now=lambda: bench.now() + step_s)
        bench.read(board, 0.05)
        for turn in range(60):
            bench.set_error(0.003 + turn / 60 * 1e-4)
            step_s += {20: -3600, 40: 0.004}.get(turn, 0)
            true_s = bench.set_pin("2", turn % 2) + step_s
            ((time_s, _),) = of(bench.read(board, 1), "2")
            errors_s.append(time_s - true_s)
        assert np.abs(errors_s).max() < 3e-4
        assert bench.complaints == []


@pytest.mark.parametrize("width_s", [20, pytest.param(2200, marks=pytest.mark.slow)])
def test_a_pulse_may_outlast_the_counters(width_s):
    with SteppedBench(error=-0.005) as bench:
        board = bench.connect([VALVE])
        bench.read(board, 10)
        board.drive("9", width_s, INF, 1, 1, INF)
        events = bench.read(board, width_s * 1.001)
        ((start_s, end_s),) = bench.pulses("9")
        assert end_s - start_s == pytest.approx(width_s, rel=5e-5)
        assert np.allclose(of(events, "9"), [(start_s, 1), (end_s, 0)], rtol=0, atol=2e-4)


def test_two_fastest_trains_keep_time_beside_the_most_samples_and_no_short_input_is_missed():
    with SteppedBench(error=0.005, hold_s=0.016) as bench:
        inputs = [InputPin("A5"), InputPin("A0", rate_hz=750), InputPin("A7", rate_hz=250)]
        board = bench.connect([VALVE, OutputPin("A1", invert=True)], inputs)
        bench.longest_deaf_s()
        board.drive("9", 0.0002, 0.002, 500, 1, INF)
        board.drive("A1", 0.00181, 0.00201, 500, 1, INF)
        starts_s = bench.now() + 0.01037 * np.arange(1, 90)
        for start_s in starts_s:
            bench.set_pin("A5", 1, start_s), bench.set_pin("A5", 0, start_s + 1e-4)
        events = bench.read(board, 1.1)
        for pin, level, width_s, period_s in ("9", 1, 0.0002, 0.002), ("A1", 0, 0.00181, 0.00201):
            pulses = np.array(bench.pulses(pin, level))
            assert np.diff(pulses).ravel() == pytest.approx([width_s] * 500, abs=1e-4)
            assert pulses[-1, 0] - pulses[0, 0] == pytest.approx(499 * period_s, rel=3e-4)
            assert np.array(of(events, pin))[:, 0] == pytest.approx(pulses.ravel(), abs=2e-4)
        seen_s = np.array(of(events, "A5")[1:])[:, 0].reshape(-1, 2)
        assert seen_s == pytest.approx(np.c_[starts_s, starts_s + 1e-4], abs=2e-4)
        for pin, rate_hz in ("A0", 750), ("A7", 250):
            assert np.diff(np.array(of(events, pin))[:, 0]).mean() == pytest.approx(
                1 / rate_hz, rel=1e-3
            )
        assert bench.longest_deaf_s() < 2e-5  # the receiver holds two bytes, which take 80 us
        assert bench.complaints == []


def test_fast_samples_come_several_at_once_and_an_edge_waits_for_none():
    with SteppedBench() as bench:
        board = bench.connect([], [InputPin("A0", rate_hz=1000), LICK])
        bench.read(board, 0.05)
        assert {len(board.read(1)) for _ in range(20)} <= {5, 6}
        touched_s = bench.set_pin("2", 0)
        assert of(board.read(1), "2") and bench.now() - touched_s < 0.003


@pytest.mark.parametrize(("pin", "invert"), [("3", 0), ("5", 1), ("6", 0), ("11", 1)])
def test_a_dimmed_pulse_has_its_share_of_light_and_two_edges(pin, invert):
    with SteppedBench() as bench:
        board = bench.connect([OutputPin(pin, invert)])
        board.drive(pin, 0.02, INF, 1, 0.25, INF)
        events = bench.read(board, 0.05)
        cycles = np.array(bench.pulses(pin, 1 - invert))
        assert len(cycles) == pytest.approx(0.02 * 16e6 / 8 / 256, abs=1)
        assert np.diff(cycles).sum() == pytest.approx(0.005, rel=0.02)
        assert np.allclose(of(events, pin), [(cycles[0, 0], 1), (cycles[-1, 1], 0)], atol=3e-4)
        assert bench.level(pin) == invert


def test_dimming_one_pin_leaves_the_other_on_its_timer_alone():
    with SteppedBench() as bench:
        board = bench.connect([LASER, OutputPin("6")])
        board.drive("5", 0.03, INF, 1, 0.5, INF)
        board.drive("6", 0.002, 0.004, 3, 0.1, INF)
        bench.read(board, 0.05)
        assert np.diff(bench.pulses("5")).sum() == pytest.approx(0.015, rel=0.02)
        assert np.diff(bench.pulses("6")).sum() == pytest.approx(0.0006, rel=0.2)


def test_a_new_command_replaces_the_old_with_no_gap_and_the_limit_ends_anything():
    with SteppedBench() as bench:
        board = bench.connect([VALVE, LASER, OutputPin("4")])
        board.drive("9", 0.05, 0.06, 100, 1, INF)
        board.drive("5", 0.01, 0.02, 1_000_000, 1, 0.045)
        board.drive("4", 0.01, 0.02, 1_000_000, 1, 0.04)
        events = bench.read(board, 0.03)
        renewed_s = bench.now()
        hold(board, "9", limit_s=0.1)
        events += bench.read(board, 0.3)
        ((_, end_s),) = bench.pulses("9")
        assert end_s == pytest.approx(renewed_s + 0.1, abs=0.002)
        assert [value for _, value in of(events, "9")] == [1, 0]
        assert np.diff(bench.pulses("5")).ravel() == pytest.approx([0.01, 0.01, 0.005], abs=1e-4)
        assert len(bench.pulses("4")) == 2


def test_off_and_close_switch_off_and_tell_when():
    with SteppedBench(hold_s=0.016) as bench:
        board = bench.connect([VALVE, OutputPin("5", invert=True)])
        hold(board, "9"), hold(board, "5"), board.off("9"), board.off("9")
        events = board.close()
        assert [event[1:] for event in events] == [("9", 1), ("5", 1), ("9", 0), ("5", 0)]
        assert [edge.level for edge in bench.edges("5")] == [1, 0, 1]
        assert board.close() == []
        with pytest.raises(OSError, match="closed"):
            hold(board, "9")


def test_a_bouncing_contact_is_one_edge_at_its_first_touch_and_a_spike_is_none():
    rng = random.Random(0)
    with SteppedBench() as bench:
        board = bench.connect([], [LICK._replace(debounce_s=0.005), InputPin("3")])
        touched_s = bench.now() + 0.01
        for start_s, level in (touched_s, 0), (touched_s + 0.05, 1):
            times_s = start_s + np.cumsum([0] + [rng.uniform(5e-6, 4e-5) for _ in range(200)])
            for bounce, time_s in enumerate(times_s):
                bench.set_pin("2", (level + bounce) % 2, time_s)
        bench.set_pin("3", 1, touched_s + 0.001), bench.set_pin("3", 0, touched_s + 0.0011)
        bench.set_pin("2", 0, touched_s + 0.1), bench.set_pin("2", 1, touched_s + 0.104)
        events = bench.read(board, 0.2)
        expected = [(touched_s, 0), (touched_s + 0.05, 1)]
        assert np.allclose(of(events, "2")[1:], expected, rtol=0, atol=2e-4)
        assert [value for _, value in of(events, "3")] == [0, 1, 0]
        assert bench.complaints == []


def test_each_pin_is_the_one_that_the_board_labels_so():
    with SteppedBench(resets=False) as bench:
        board = bench.connect([OutputPin(pin) for pin in DIGITAL_PINS])
        for pin in DIGITAL_PINS:
            board.drive(pin, 0.001, INF, 1, 1, INF)
        bench.read(board, 0.05), board.close()
        assert tuple(edge.pin for edge in bench.edges() if edge.level) == DIGITAL_PINS

        board = bench.connect([], [InputPin(pin, pull_up=True) for pin in DIGITAL_PINS])
        assert {bench.level(pin) for pin in DIGITAL_PINS} == {None}
        assert [event[1:] for event in bench.read(board, 0.05)] == [
            (pin, 1) for pin in DIGITAL_PINS
        ]
        for pin in DIGITAL_PINS:
            bench.set_pin(pin, 0)
            assert [event[1:] for event in bench.read(board, 0.01)] == [(pin, 0)]
        board.close()

        volts = {f"A{number}": 0.3 + 0.6 * number for number in range(8)}
        for pin in volts:
            bench.set_volts(pin, volts[pin])
        board = bench.connect([], [InputPin(pin, rate_hz=125) for pin in volts])
        read = {event.pin: event.value for event in bench.read(board, 0.05)}
        assert read == pytest.approx(volts, abs=0.01)


def test_everything_goes_off_when_the_computer_goes_quiet_though_garbage_goes_on():
    rng = random.Random(0)
    with SteppedBench(error=-0.005) as bench:
        board = bench.connect([VALVE, LASER, OutputPin("4", invert=True)], [LICK])
        hold(board, "5", intensity=0.5), hold(board, "4"), board.drive("9", 0.01, 0.02, 999, 1, INF)
        bench.read(board, 0.5)
        bench.idle(0.002)
        heard_s = bench.last_heard_s()
        touched_s = bench.set_pin("2", 0, heard_s + 0.4)
        for baud, garbage in (250_000, rng.randbytes(12_000)), (115_200, b"AT\r+++ATZ\r" * 300):
            bench.baudrate = baud
            bench.send(garbage), bench.idle(0.5)
        bench.baudrate = 250_000
        assert 0.23 < bench.edges()[-1].time_s - heard_s < 0.25
        assert [bench.level(pin) for pin in "954"] == [0, 0, 1]

        events = bench.read(board, 0.1)
        off_s = bench.edges("4")[-1].time_s
        assert np.allclose(
            of(events, "4") + of(events, "2"), [(off_s, 0), (touched_s, 0)], atol=5e-4
        )
        start_s, end_s, sentence = bench.complaints[0]
        assert start_s == pytest.approx(off_s, abs=0.001) and end_s > heard_s + 1
        assert "switched its outputs off" in sentence
        hold(board, "9"), bench.read(board, 0.01)
        assert bench.level("9") == 1


def test_a_pause_with_nothing_on_is_no_trouble_unless_it_outlasts_the_counter():
    with SteppedBench() as bench:
        board = bench.connect([VALVE])
        bench.idle(3), bench.read(board, 0.5)
        assert bench.complaints == []
        bench.idle(601)
        with pytest.raises(OSError, match="too long"):
            board.read(0.1)


def test_no_damaged_command_switches_anything_on():
    with SteppedBench() as bench:
        board, frames = bench.connect([VALVE, OutputPin("8")]), []
        bench.to_board = lambda data: frames.append(data) or b""
        hold(board, "9")
        (frame,) = frames
        for bit in range(8, 8 * len(frame) - 8):
            bench.send((int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame)))
        for end in range(len(frame) - 1):
            bench.send(frame[:end] + frame[-1:])
        bench.idle(0.1)
        assert not any(edge.level for edge in bench.edges())
        bench.send(frame), bench.idle(0.01)
        assert bench.level("9") == 1


def test_a_missed_command_is_told_and_its_pin_goes_off_but_a_missed_answer_stops_nothing():
    with SteppedBench() as bench:
        board = bench.connect([VALVE, LASER])
        hold(board, "9"), bench.read(board, 0.1)
        bench.to_board, asked_s = lambda data: data[:3] + data[4:], bench.now()
        board.off("9")
        bench.to_board = bytes
        bench.read(board, 0.06)
        assert bench.level("9") == 0
        ((start_s, _, sentence),) = bench.complaints
        assert start_s == pytest.approx(asked_s, abs=0.001)
        assert "missed a command for pin 9" in sentence

        bench.to_computer = lambda data: data[1:]
        hold(board, "5"), bench.read(board, 0.01)
        bench.to_computer = bytes
        assert [value for _, value in of(bench.read(board, 0.2), "5")] == [1]
        assert bench.level("5") == 1
        start_s, end_s, sentence = bench.complaints[1]
        assert start_s < bench.edges("5")[-1].time_s < end_s and "lost messages" in sentence


def test_a_thread_that_is_held_up_as_it_writes_does_not_lose_the_board():
    def held_up(data):
        bench.send(data), bench.idle(0.1)
        raise SerialTimeoutException("Write timeout")

    with SteppedBench() as bench:
        board = bench.connect([VALVE])
        bench.to_board = held_up
        hold(board, "9")
        bench.to_board = bytes
        assert len(bench.read(board, 0.1)) == 1 and bench.complaints == []


def test_a_flood_of_commands_is_obeyed_in_order():
    with SteppedBench() as bench:
        board = bench.connect([VALVE])
        for _ in range(300):
            hold(board, "9"), board.off("9")
        assert len(bench.read(board, 0.5)) == 600
        assert bench.complaints == []


@pytest.mark.parametrize("half_period_s", [5e-6, 1e-4])
def test_an_input_that_oscillates_is_told_of_and_keeps_no_output_on(half_period_s):
    with SteppedBench() as bench:
        board = bench.connect([VALVE], [InputPin("2")])
        board.drive("9", 0.04, INF, 1, 1, INF)
        began_s, edges = bench.now() + 0.03, round(0.03 / half_period_s) | 1
        for edge in range(edges):
            bench.set_pin("2", 1 - edge % 2, began_s + edge * half_period_s)
        events = bench.read(board, 0.3) + board.close()
        assert np.diff(bench.pulses("9")) == pytest.approx(0.04, abs=0.001)
        assert of(events, "2")[-1][1] == 1 and of(events, "9")[-1][1] == 0
        assert all(a <= b for (a, _), (b, _) in pairwise(of(events, "2")))
        assert "more events than it can send" in sentences(bench) and len(bench.complaints) <= 2
        assert began_s < bench.complaints[0][0] < began_s + 0.03 < bench.complaints[-1][1]


def test_more_trains_than_it_can_report_are_told_of_and_still_go_off():
    with SteppedBench() as bench:
        board = bench.connect([OutputPin(pin) for pin in DIGITAL_PINS])
        for pin in DIGITAL_PINS:
            board.drive(pin, 0.001, 0.002, 10**6, 1, INF)
        bench.read(board, 0.1), bench.idle(0.3)
        assert "more events than it can send" in sentences(bench)
        assert not any(bench.level(pin) for pin in DIGITAL_PINS)


@pytest.mark.parametrize("bootloader", [OPTIBOOT, OLD_BOOTLOADER], ids=["optiboot", "old"])
def test_a_hung_firmware_lets_go_of_its_pins_and_starts_again_behind_each_bootloader(bootloader):
    with SteppedBench(bootloader=bootloader, resets=False) as bench:
        bench.press_reset()
        board = bench.connect([LASER])
        assert {edge.pin for edge in bench.edges()} == {"13", "5"}
        hold(board, "5", intensity=0.5), bench.read(board, 0.01)
        bench.hang()
        hung_s = bench.now()
        with pytest.raises(OSError, match="restarted"):
            bench.read(board, 0.2)
        assert bench.level("5") is None and bench.edges()[-1].time_s < hung_s + 0.07
        board.close()
        hold(bench.connect([LASER]), "5"), bench.idle(0.01)
        assert bench.level("5") == 1


@pytest.mark.parametrize(
    ("mishap", "words"),
    [
        (SteppedBench.unplug, "Input/output"),
        (SteppedBench.press_reset, "restarted"),
        (lambda bench: setattr(bench, "to_computer", lambda data: b""), "stopped answering"),
    ],
)
def test_a_lost_board_raises_from_then_on_and_its_outputs_are_not_kept_on(mishap, words):
    with SteppedBench() as bench:
        board = bench.connect([VALVE])
        hold(board, "9"), bench.read(board, 0.1), mishap(bench)
        for use in (lambda: bench.read(board, 3), lambda: board.read(0), lambda: board.off("9")):
            with pytest.raises(OSError, match=words):
                use()
        assert board.close() == []
        bench.idle(0.25)
        assert not bench.level("9")


def test_a_board_that_is_lost_as_it_is_closed_is_told_of():
    with SteppedBench() as bench:
        board = bench.connect([VALVE])
        bench.unplug()
        assert board.close() == [] and "last events are missing" in sentences(bench)


def test_a_restart_whose_greeting_was_lost_shows_in_the_clock():
    with SteppedBench() as bench:
        board = bench.connect([VALVE])
        bench.to_computer = lambda data: b""
        bench.press_reset(), bench.read(board, 0.02)
        bench.to_computer = bytes
        with pytest.raises(OSError, match="restarted"):
            bench.read(board, 0.1)


def test_what_the_board_cannot_do_is_refused():
    with SteppedBench() as bench:
        for outputs, inputs, words in [
            ([OutputPin("13")], [], "cannot be an output"),
            ([], [InputPin("A6")], "cannot be a digital input"),
            ([], [InputPin("2", rate_hz=1)], "cannot be an analogue"),
            ([VALVE], [InputPin("9")], "used twice"),
            ([], [InputPin("A0", rate_hz=600), InputPin("A1", rate_hz=600)], "1000 samples"),
        ]:
            with pytest.raises(InputError, match=words):
                bench.connect(outputs, inputs)
        board = bench.connect([VALVE])
        for command, words in [
            (("8", 1, 2, 1, 1, INF), "not an output"),
            (("9", 1, 2, 1, 0.5, INF), "intensity"),
            (("9", 1, 1, 2, 1, INF), "no gap"),
            (("9", math.nan, 1, 1, 1, INF), "cannot give"),
            (("9", 1e6, INF, 1, 1, INF), "48 hours"),
        ]:
            with pytest.raises(InputError, match=words):
                board.drive(*command)
        board.drive("9", 1, 2, 1, 0, INF), hold(board, "9", limit_s=0), bench.read(board, 0.01)
        assert [edge.level for edge in bench.edges()] == [0]
