"""Says whether the tracks that are exported were smoothed."""

from freemovr_analysis.study import Study


def tracks_are(study: Study) -> str:
    next(study.smoothed())  # only trying tells
    if study.unsmoothed:
        return "live, unsmoothed"
    exact = study.simulated and study.rig and study.rig.simulation.eye_source == "truth"
    return "exact, simulated" if exact and not study.recording.is_smoothed else "smoothed"


def unsmoothed_notes(study: Study) -> list[str]:
    note = f"These are the live tracks, which could not be smoothed. {study.unsmoothed}"
    return [note] if study.unsmoothed else []
