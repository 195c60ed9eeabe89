"""Compiles the firmware, and writes it to a board through its bootloader."""

import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from freemovr.errors import SetupError
from freemovr_experiment.board.greeting import await_bytes, is_trigger_box, open_board, our_version
from freemovr_experiment.board.protocol import BAUD, VERSION

_SOURCES = Path(__file__).parent / "data"
_INSTALL = "Run `sudo apt-get install gcc-avr avr-libc avrdude`."
_BOOTLOADERS = {"Uno or new Nano": 115200, "old Nano": 57600}
_AVRDUDE_S = 20
"""It waits for silence, so for ever if a sketch that chatters has started."""


class Flashed(NamedTuple):
    port: str
    version: int
    bootloader: str


def compile_firmware(folder: Path, version: int = VERSION) -> Path:
    """Returns an Intel hex file."""
    program, image = folder / "board.elf", folder / "board.hex"
    options = ["-mmcu=atmega328p", "-std=gnu11", "-O2", f"-DVERSION={version}", f"-DBAUD={BAUD}"]
    for command in (
        ["avr-gcc", *options, "-o", str(program), *map(str, sorted(_SOURCES.glob("*.c")))],
        ["avr-objcopy", "-O", "ihex", "-j", ".text", "-j", ".data", str(program), str(image)],
    ):
        _require(command[0])
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise SetupError(f"The firmware did not compile:\n{done.stderr[-600:]}\n{_INSTALL}")
    return image


def flash(port: str, *, force: bool = False, say: Callable[[str], object] = print) -> Flashed:
    """Without `force`, it first makes sure that the board is no trigger box."""
    _require("avrdude")
    with tempfile.TemporaryDirectory() as folder:
        image = compile_firmware(Path(folder))
        try:
            with closing(open_board(port)) as board:
                if not force:
                    say("Finding out what the board runs now, which may take 10 s.")
                    ours = our_version(board, time.monotonic, await_bytes) is not None
                    if not ours and is_trigger_box(board, time.monotonic):
                        raise SetupError(
                            f"{port} is the cameras' trigger box, and is left as it is. Give "
                            "another board's port, or add --force to replace its firmware."
                        )
            bootloader = _write(port, image, say)
            with closing(open_board(port)) as board:
                version = our_version(board, time.monotonic, await_bytes)
        except OSError as error:
            raise SetupError(f"The board at {port} is gone ({error}). Check its cable.") from None
    if version != VERSION:
        raise SetupError(
            f"The firmware was written to {port}, but does not answer. It needs an ATmega328P at "
            "16 MHz, with nothing on pins 0 and 1."
        )
    return Flashed(port, version, bootloader)


def _write(port: str, image: Path, say: Callable[[str], object]) -> str:
    """avrdude checks the chip's signature first, and reads back all that it has written."""
    said = {}
    for name, baud in 2 * list(_BOOTLOADERS.items()):
        say(f"Writing through the bootloader of the {name}.")
        command = ["avrdude", "-q", "-patmega328p", "-carduino", "-xattempts=1", "-D", f"-b{baud}"]
        command += ["-P", str(Path(port).absolute()), f"-Uflash:w:{image.name}:i"]
        try:
            done = subprocess.run(
                command, cwd=image.parent, capture_output=True, text=True, timeout=_AVRDUDE_S
            )
        except subprocess.TimeoutExpired:
            said[name] = "no answer"
            continue
        if not done.returncode:
            return name
        said[name] = "; ".join(re.findall(r"(?:error|warning): (?!ioctl)(.*)", done.stderr))
    details = "".join(f"\n  As the {name}: {words[-300:]}" for name, words in said.items())
    raise SetupError(
        f"Nothing could be written to {port}. It must be an Uno R3 or a classic Nano, with an "
        f"ATmega328P, and with nothing on pins 0, 1 and RESET.{details}"
    )


def _require(program: str) -> None:
    if not shutil.which(program):
        raise SetupError(f"Flashing needs {program}, which is not installed. {_INSTALL}")
