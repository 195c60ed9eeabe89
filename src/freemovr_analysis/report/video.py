"""The section on the cameras' video: what was saved, and what was not."""

from freemovr.tables.trial_tables import CLIPS
from freemovr.tables.video_tables import VIDEO_DROPS
from freemovr.video.drops import REASONS
from freemovr.video.reader import SavedVideo
from freemovr_analysis.report.blocks import Grid, Section, counted
from freemovr_analysis.study import Study

MAX_LISTED_TRIALS = 20


def video(study: Study) -> Section:
    recording, section = study.recording, Section("Video")
    saved, drops, clips = SavedVideo(recording), recording[VIDEO_DROPS], recording[CLIPS]
    counts = {name: saved.count(name) for name in saved.files}  # which notes any lost table
    section.alerts += saved.notes
    if len(clips) and not (saved.files or saved.notes):
        section.alerts.append(f"No video was saved, though {CLIPS.file} asks for it.")
    for reason, own in drops.groupby("reason"):
        alert = f"The video lacks {counted(own.images.sum(), 'image')}: {REASONS[str(reason)]}."
        hit = [
            str(trial.trial)
            for trial in study.trials.itertuples()
            if ((own.start_s <= trial.end_s) & (own.end_s >= trial.start_s)).any()
        ]
        listed = ", ".join(hit[:MAX_LISTED_TRIALS]) + " and more" * (len(hit) > MAX_LISTED_TRIALS)
        trials = f"trial{'s' * (len(hit) > 1)} {listed}" if hit else "no trial"
        section.alerts.append(f"{alert} This affects {trials}.")
    if not (saved.files or len(drops)):
        return section
    rows = []
    for name in recording.cameras.names:
        files, dropped = saved.files.get(name, []), int(drops.images[drops.camera == name].sum())
        size_mb = sum(file.stat().st_size for file in files) / 1e6
        rows.append((name, len(files), size_mb, counts.get(name, 0), dropped))
    header = ("Camera", "Files", "Size (MB)", "Images saved", "Images dropped")
    note = f"Clips asked for: {len(clips):,}." if len(clips) else ""
    section.blocks.append(Grid("", header, rows, note))
    images, dropped = sum(row[3] for row in rows), sum(row[4] for row in rows)
    section.summary = {"video_images": images, "video_images_dropped": dropped}
    return section
