"""Finds what this computer lacks for a rig. It must work when anything else does not."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection

from freemovr.errors import FreemoVRError
from freemovr_rig.doctor import cameras, computer, graphics, software, sound
from freemovr_rig.doctor.findings import Finding, Patient
from freemovr_rig.keeper import describe_exit
from freemovr_rig.processes import die_with_parent

__all__ = ["CHECKS", "Finding", "Patient", "examine"]

PATIENCE_S = 90.0

Check = Callable[[Patient], Iterable[Finding]]

CHECKS: dict[str, Check] = {
    "software": software.check_software,
    "ros": software.check_ros,
    "opengl": graphics.check_opengl,
    "cuda": graphics.check_cuda,
    "cameras": cameras.check_cameras,
    "bandwidth": cameras.check_bandwidth,
    "sound": sound.check_sound,
    "clocks": computer.check_clocks,
    "disk": computer.check_disk,
}


def examine(check: Check, patient: Patient, patience_s: float = PATIENCE_S) -> Iterator[Finding]:
    """In a process of its own, since a broken driver crashes or hangs whoever calls it."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_report, args=(check, patient, theirs))
    child.start()
    theirs.close()
    deadline_s = time.monotonic() + patience_s
    fix = "Restart the computer. If it happens again, reinstall the driver that it concerns."
    try:
        while ours.poll(max(deadline_s - time.monotonic(), 0)):
            if (finding := ours.recv()) is None:
                return
            yield finding
        yield Finding("error", f"This check hung for {patience_s:g} s.", fix)
    except EOFError:
        child.join()
        yield Finding("error", f"This check {describe_exit(child.exitcode or 0)}.", fix)
    finally:
        child.kill()
        child.join()
        ours.close()


def _report(check: Check, patient: Patient, connection: Connection) -> None:
    die_with_parent()
    os.dup2(2, 1)  # what a library prints is no part of the result
    try:
        for finding in check(patient):
            connection.send(finding)
    except FreemoVRError as error:
        connection.send(Finding("error", str(error)))
    except Exception as error:
        connection.send(software.broken(error))
    connection.send(None)
