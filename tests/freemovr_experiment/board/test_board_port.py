"""The driver and `freemovr flash` on a real port, with the firmware in simavr behind it."""

import errno
import json
import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest
import serial

from freemovr.errors import SetupError
from freemovr_experiment.board import InputPin, IoBoard, OutputPin, flashing, greeting
from support.simavr import (
    HOLDS_PIN_5_ON,
    OLD_BOOTLOADER,
    OPTIBOOT,
    Bench,
    SteppedBench,
    firmware,
    sketch,
)
from support.trigger_box import BoxStandIn, SimulatedBox
from support.waiting import wait_until

SILENT = "int main(void) { for (;;); }"
CHATTY = """
#include <avr/io.h>
int main(void) {
  UBRR0 = 103;
  UCSR0B = _BV(TXEN0);
  for (char letter = 0;; UDR0 = letter++) while (!(UCSR0A & 32));
}
"""


def test_outputs_go_off_when_the_process_is_stopped(tmp_path):
    with Bench(tmp_path, error=-0.005) as bench:
        child = subprocess.Popen([sys.executable, "-c", HOLDS_PIN_5_ON, bench.port])

        def stopped_while_on():
            child.send_signal(signal.SIGCONT)
            wait_until(lambda: bench.level("5"))
            child.send_signal(signal.SIGSTOP)
            os.waitpid(child.pid, os.WUNTRACED)
            stopped_s = bench.now()
            return bench.level("5") and stopped_s

        try:
            stopped_s = wait_until(stopped_while_on)
            wait_until(lambda: bench.now() > stopped_s + 0.5)
            last = bench.edges("5")[-1]
            assert last.level == 0
            assert last.time_s - stopped_s < 0.3 and last.time_s - bench.last_heard_s() < 0.25
        finally:
            child.kill(), child.wait()


def test_a_port_that_is_busy_is_unplugged_and_comes_back(tmp_path):
    def connect():
        return closing(IoBoard(bench.port, [OutputPin("9")], [InputPin("2")], complain=print))

    with Bench(tmp_path) as bench:
        with connect() as board:
            with pytest.raises(SetupError, match="Another program is using it"):
                connect()
            bench.unplug()
            with pytest.raises(OSError):
                wait_until(lambda: board.read(0.1) and False)
        with pytest.raises(SetupError, match="no such port"):
            connect()
        bench.plug()
        bench.set_pin("2", 1)
        with connect() as board:
            assert [event[1:] for event in wait_until(lambda: board.read(0.1))] == [("2", 1)]


def test_a_port_that_we_may_not_use_names_the_group(monkeypatch):
    """Root may open anything, so the refusal is the system call's."""

    def refuse(*arguments):
        raise PermissionError(errno.EACCES, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(SetupError, match=r"adduser \$USER dialout"):
        patch.setattr(os, "open", refuse)
        IoBoard("/dev/ttyACM0", [], [])


def test_each_wrong_firmware_has_its_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(greeting, "_TRIGGER_BOX_BOOT_S", 0.2)
    monkeypatch.setattr(greeting, "_BOOT_S", 0.4)
    for make, words in [
        (lambda: firmware(version=0), "has version 0 .* Run `freemovr flash bench`"),
        (lambda: sketch(tmp_path, SILENT), "does not have .* run `freemovr flash bench`"),
        (lambda: sketch(tmp_path, CHATTY), "does not have .* run `freemovr flash bench`"),
    ]:
        with SteppedBench(program=make()) as bench, pytest.raises(SetupError, match=words):
            bench.connect([OutputPin("9")])


@pytest.mark.parametrize("model", ["arduino", "pico"])
def test_a_trigger_box_is_known_though_it_is_slow_to_wake(model, monkeypatch):
    box = SimulatedBox(model)
    box.plug_in()
    box.awake_s += 1.4  # its bootloader's
    monkeypatch.setattr(serial, "Serial", box.open)
    with pytest.raises(SetupError, match="is the cameras' trigger box"):
        IoBoard(box.port, [], [], monotonic=box.now, wait=lambda _, s: box.wait(None, s))


def test_flash_leaves_a_trigger_box_alone_and_names_what_is_missing(monkeypatch, tmp_path):
    monkeypatch.setattr(greeting, "_BOOT_S", 0.0)
    with BoxStandIn() as box, pytest.raises(SetupError, match=r"trigger box, and is left.*--force"):
        flashing.flash(box.port)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match="apt-get install gcc-avr avr-libc avrdude"):
        flashing.flash(box.port)


@pytest.mark.parametrize(
    ("bootloader", "before", "options", "name"),
    [
        (OPTIBOOT, SILENT, ["--force"], "Uno or new Nano"),
        pytest.param(OPTIBOOT, CHATTY, [], "Uno or new Nano", marks=pytest.mark.slow),
        pytest.param(OLD_BOOTLOADER, CHATTY, [], "old Nano", marks=pytest.mark.slow),
        pytest.param(OLD_BOOTLOADER, None, [], "old Nano", marks=pytest.mark.slow),
    ],
    ids=["uno", "chatty uno", "chatty old nano", "outdated old nano"],
)
def test_flash_writes_through_a_real_bootloader(
    freemovr, tmp_path, bootloader, before, options, name
):
    program = sketch(tmp_path, before) if before else firmware(version=0)
    with Bench(tmp_path, program=program, bootloader=bootloader) as bench:
        result = json.loads(freemovr("flash", bench.port, "--json", *options).stdout)
        assert result == {"port": bench.port, "version": 1, "bootloader": name}
        assert {edge.pin for edge in bench.edges()} == {"13"}


@pytest.mark.slow
def test_flash_says_so_if_no_bootloader_answers(freemovr, tmp_path):
    with Bench(tmp_path) as bench:
        assert "Nothing could be written" in freemovr("flash", bench.port, fails=True).stderr
