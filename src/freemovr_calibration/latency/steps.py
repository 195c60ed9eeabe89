"""What `freemovr latency` does, in each of its ways."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from flydra_tracker.cameras.drivers import RosOpener
from freemovr.errors import InputError, suggestion
from freemovr.recording import MemoryLog
from freemovr.rig import Rig
from freemovr.tables.loop_tables import EVENTS
from freemovr_calibration.common.rig_change import RigChange, publish_change
from freemovr_calibration.common.rig_edits import save_delays
from freemovr_calibration.latency.filming import Filming, cameras_here
from freemovr_calibration.latency.flashing import as_shown, flash_live
from freemovr_calibration.latency.logs import read_log, write_flashes
from freemovr_calibration.latency.simulated import simulate
from freemovr_calibration.latency.verdict import Verdict

Progress = Callable[[float], None]


def displays_here(rig: Rig, computer: str | None, chosen: Sequence[str]) -> list[str]:
    listed = rig.network.computers if rig.network else {}
    if computer and computer not in listed:
        raise InputError(
            f"Rig {rig.name} has no computer {computer!r}. {suggestion(computer, listed)}"
        )
    here = [display.name for display in rig.displays if display.computer == computer]
    for name in chosen or ([] if here else [rig.displays[0].name]):
        if (there := rig.display(name).computer) != computer:
            how = f"on computer {there}, with --computer {there}" if there else "without --computer"
            raise InputError(f"Display {name} is not on this computer. Measure it {how}.")
    return list(dict.fromkeys(chosen)) or here


def only_one(names: Sequence[str]) -> str:
    if len(names) != 1:
        raise InputError(f"A photodiode sees one display. Give --display: {', '.join(names)}.")
    return names[0]


def by_camera(
    rig: Rig,
    displays: Sequence[str],
    cameras: Sequence[str],
    flashes: int,
    open_ros: RosOpener,
    progress: Progress,
) -> Verdict:
    verdict, log = Verdict(rig), MemoryLog()
    with Filming(rig, log) as filming:
        filming.start(cameras_here(rig, rig.display(displays[0]).computer, cameras), open_ros)
        for index, name in enumerate(displays):

            def on_frame(white: bool, share: float, done: int = index) -> None:
                progress((done + share) / len(displays))

            frames, warnings = flash_live(rig, name, flashes, on_frame)
            verdict.add_filmed(name, frames, filming.take())
            verdict.outcome.warnings += warnings
    verdict.outcome.warnings += [event["message"] for event in log.rows[EVENTS.name]]
    return verdict


def in_simulation(
    rig: Rig, displays: Sequence[str], true_delay_s: float, flashes: int, seed: int
) -> Verdict:
    verdict = Verdict(rig)
    verdict.outcome.figures["simulated_delay_ms"] = 1e3 * true_delay_s
    for index, name in enumerate(displays):
        frames, film = simulate(rig, name, true_delay_s, flashes, seed + index)
        verdict.add_filmed(name, frames, {"simulation": film})
    return verdict


def by_photodiode(rig: Rig, display: str, log: Path, shown: Path | None, inverted: bool) -> Verdict:
    verdict, name = Verdict(rig), rig.display(display).name
    verdict.add_logged(name, *read_log(log, shown, name, inverted=inverted))
    verdict.outcome.inputs = [log, shown] if shown and shown.is_file() else [log]
    return verdict


def flash_only(
    rig: Rig, display: str, flashes: int, out: Path, sync: str | None, progress: Progress
) -> dict[str, Any]:
    """For a photodiode. The output `sync` is on from each swap to white until the next to black."""
    from freemovr_experiment import open_outputs

    if sync is not None and sync not in rig.outputs:
        raise InputError(f"Rig {rig.name} has no output {sync!r}. {suggestion(sync, rig.outputs)}")
    if out.exists() or not out.absolute().parent.is_dir():
        raise InputError(f"--flash-only {out}: give a new file, in a folder that exists.")
    with ExitStack() as stack:
        # All on its port, since a board's pins float unless they are set up.
        port = sync and rig.outputs[sync].port
        near = {
            n: line for n, line in rig.outputs.items() if n == sync or (port and line.port == port)
        }
        wired = rig.changed(outputs=near, simulation=rig.simulation.changed(inputs={}))
        opened, was_white = stack.enter_context(open_outputs(wired)), False
        switches = [opened[sync]] if sync else []

        def on_frame(white: bool, share: float) -> None:
            nonlocal was_white
            for switch in switches if white != was_white else ():
                switch(white)
            was_white = white
            progress(share)

        try:
            frames, warnings = flash_live(rig, display, flashes, on_frame)
            write_flashes(out, display, as_shown(frames))
        except OSError as error:
            raise InputError(f"{error}. Check {out} and any --sync device.") from None
    return {"display": display, "flashes": flashes, "file": str(out), "warnings": warnings}


def conclude(verdict: Verdict, rig_file: Path | None) -> dict[str, Any]:
    """Given the rig file, it keeps the evidence beside it and, on a pass, sets the delays."""
    outcome = verdict.outcome
    saved = {"saved": bool(rig_file and outcome.passed)}
    if rig_file is None:
        said = {"problems": outcome.problems, "warnings": outcome.warnings}
        return {"verdict": outcome.verdict, **outcome.figures, **said, **saved}
    verdict.draw_pictures()
    result = publish_change(outcome, rig_file, RigChange())
    if outcome.passed:
        save_delays(rig_file, verdict.delays_s)
    return {key: value for key, value in result.items() if key != "files"} | saved
