"""A trial of the whole rig at full rate, with no animal."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from freemovr import disk
from freemovr.errors import FreemoVRError, InputError
from freemovr.formats.manifest import MANIFEST_FILE
from freemovr.plan import Choice, Plan
from freemovr.plugins import Plugins
from freemovr.recording import Recording
from freemovr_rig.doctor.findings import Finding, Patient
from freemovr_rig.doctor.load import experiment, links, verdicts
from freemovr_rig.doctor.load.evidence import Evidence, Verdict
from freemovr_rig.graph import RunOptions
from freemovr_rig.launcher import run_rig
from freemovr_rig.load_notes import LONGEST_START_S, LoadNotes

__all__ = ["Verdict", "try_load"]

_JUDGES = (
    *(verdicts.images, links.bandwidth, verdicts.refreshes),
    *(verdicts.clocks, verdicts.writing, verdicts.events),
)


def try_load(
    patient: Patient, rig_file: Path, plugins: Sequence[Path], options: RunOptions
) -> list[Verdict]:
    """It records where `options.out` would be, and deletes that. Call it from the main thread."""
    shared = tuple(Plugins(plugins).files)
    plan = Plan(
        rig=rig_file,
        experiment=Choice.of(experiment.LoadTrial()),
        plugins=(*shared, Path(experiment.__file__)),
        seconds=options.load_s + 2 * LONGEST_START_S,
    )
    place = disk.nearest_existing(options.out.resolve())
    try:
        folder = tempfile.TemporaryDirectory(prefix="freemovr-load-", dir=place)
    except OSError as error:
        raise InputError(
            f"{place} cannot be written ({error.strerror}). Give another --out."
        ) from None
    with folder:
        out, failure = Path(folder.name) / "trial.braid", None
        try:
            run_rig(plan, replace(options, out=out), patient.master, shared_plugins=shared)
        except FreemoVRError as error:
            failure = str(error)
        notes = None if failure else LoadNotes.read(out)
        if notes is None:
            return list(_unfinished(out, failure))
        evidence = Evidence(patient, Recording(out), notes)
        return [verdict for judge in _JUDGES for verdict in judge(evidence)]


def _unfinished(out: Path, failure: str | None) -> Iterator[Verdict]:
    if (out / MANIFEST_FILE).exists():
        for message in Recording(out)["events"].query("level == 'error'").message.unique():
            yield Verdict("load", Finding("error", message))
    if failure:
        finding = Finding("error", f"The rig did not run, so nothing was measured. {failure}")
    else:
        message = "The trial was stopped before its end, so nothing was measured."
        finding = Finding("error", message, "Let it finish, or give fewer --seconds.")
    yield Verdict("load", finding)
