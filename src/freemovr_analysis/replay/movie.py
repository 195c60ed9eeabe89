"""`freemovr replay`: a video of the intended and delivered views, and the projectors' frames."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from PIL import Image as Picture
from PIL import ImageDraw, ImageFont, ImageOps

from freemovr.arrays import Image
from freemovr.errors import InputError
from freemovr.formats.pictures import save_image, write_webm
from freemovr.plumbing.drafts import filling, unused_path
from freemovr.recording import require_unused
from freemovr.tables.video_tables import VIDEO_FILES
from freemovr.video.reader import SavedVideo
from freemovr.world_state import FrameRecord
from freemovr_analysis.replay.animal import AnimalFilm
from freemovr_analysis.replay.mp4 import saved_as_mp4
from freemovr_analysis.replay.player import Replay
from freemovr_analysis.replay.views import ARENA, BODY, HEAD, ViewPair, views
from freemovr_analysis.study import Study

DEFAULT_S = 20.0
MAX_S = 600.0
MAX_STEPS = 20_000
VIDEO_FILE, MP4_FILE = "views.webm", "views.mp4"
_VIEW_PX, _LABEL_PX, _FRAME_PX, _ANIMAL_PX = 480, 24, 216, 288


def write_replay(
    folder: Path,
    out: Path | None = None,
    *,
    trial: int | None = None,
    start_s: float | None = None,
    seconds: float | None = None,
    fps: float = 20.0,
    every_frame: bool = False,
    follow_head: bool = False,
    camera: str | None = None,
    backend: str | None = None,
    trust_plugins: bool = False,
    plugins: Iterable[Path] = (),
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """`start_s` counts from the start of the trial if one is given, else of the recording."""
    if not 1 <= fps <= 1000:
        raise InputError(f"--fps is {fps:g}. Give 1 to 1000.")
    advance = progress or (lambda share: None)
    with ExitStack() as stack:
        replay = stack.enter_context(
            Replay(folder, backend=backend, trust_plugins=trust_plugins, plugins=plugins)
        )
        out = out or unused_path(folder / "replay")
        require_unused(out)
        study = stack.enter_context(Study(folder))
        first_s, last_s, notes = _span(study, trial, start_s, seconds)
        if (last_s - first_s) * fps > MAX_STEPS:
            raise InputError(f"That is over {MAX_STEPS:,} pictures. Lower --fps or --seconds.")
        times_s = [first_s + i / fps for i in range(max(round((last_s - first_s) * fps), 1))]
        saved: set[Path] = set()
        facings = Counter[str]()
        video, film = SavedVideo(replay.recording), None
        if video.files or camera:
            film = AnimalFilm(video, replay.rig, camera, (first_s, last_s))

        def pictures() -> Iterator[Image]:
            for step, view in enumerate(views(study, replay, times_s, _VIEW_PX, follow_head), 1):
                facings[view.facing] += 1
                for name, record in () if every_frame else view.records.items():
                    saved.add(_save(out, record, view.frames[name]))
                yield _composed(view, list(replay.maps), film)
                advance(step / len(times_s) / (1 + every_frame))

        stack.enter_context(filling(out))
        both = stack.enter_context(closing(saved_as_mp4(out / MP4_FILE, pictures(), fps)))
        if not write_webm(out / VIDEO_FILE, both, fps):
            raise InputError(f"{folder}: no display showed a frame then. Choose another time.")
        for record, pixels in replay.frames(first_s, last_s) if every_frame else ():
            saved.add(_save(out, record, pixels))
            advance(0.5 + (record.display_s - first_s) / (last_s - first_s) / 2)
        if film and not film.sightings:
            notes.append(f"No video was saved of that time. {VIDEO_FILES.file} lists what was.")
        if follow_head and facings[HEAD] < facings.total():
            reasons = {BODY: "no head was seen", ARENA: "no animal was followed"}
            parts = [
                f"{facings[w]} face {w}, since {why}" for w, why in reasons.items() if facings[w]
            ]
            notes.append(f"Of {facings.total()} pictures, {', and '.join(parts)}.")
        return {
            "video": str(out / VIDEO_FILE),
            "mp4": str(out / MP4_FILE),
            "frames_folder": str(out / "frames"),
            "frames": len(saved),
            "start_s": first_s - study.start_s,
            "seconds": last_s - first_s,
            "notes": notes + replay.notes + video.notes,
            **({"alerts": damage} if (damage := study.recording.damage()) else {}),
        }


def _span(
    study: Study, trial: int | None, start_s: float | None, seconds: float | None
) -> tuple[float, float, list[str]]:
    trials, begin_s, end_s = study.trials, study.start_s, study.end_s
    if trial is not None:
        found = trials[trials.trial == trial]
        if found.empty:
            known = f"Choose from {trials.trial.min()} to {trials.trial.max()}."
            raise InputError(f"There is no trial {trial}. {known if len(trials) else 'None ran.'}")
        begin_s, end_s = found.start_s.iloc[0], found.end_s.iloc[0]
    elif start_s is None and len(trials) and end_s - begin_s > DEFAULT_S:
        begin_s = trials.start_s.iloc[0]
    if not 0 <= (start_s or 0) < end_s - begin_s:
        raise InputError(f"--start-s must lie between 0 and {end_s - begin_s:.2f}.")
    if seconds is not None and not 0 < seconds <= MAX_S:
        raise InputError(f"--seconds is {seconds:g}. Replay up to {MAX_S:g} at a time.")
    first_s = float(begin_s + (start_s or 0))
    last_s = float(min(end_s, first_s + (seconds or (DEFAULT_S if trial is None else MAX_S))))
    cut = seconds is None and last_s < end_s
    note = (
        f"Only {last_s - first_s:g} s are replayed. Choose with --trial, --start-s and --seconds."
    )
    return first_s, last_s, [note] if cut else []


def _save(out: Path, record: FrameRecord, pixels: Image) -> Path:
    display = quote(record.display, safe="").replace(".", "%2E")
    # A display that restarts counts from 0 again, so the name holds the time as well.
    path = out / "frames" / display / f"{record.count:08d}_{record.display_s:.4f}.png"
    save_image(path, pixels)
    return path


def _composed(view: ViewPair, displays: list[str], film: AnimalFilm | None) -> Image:
    """The two views side by side, over the projectors' frames. The real animal is to the right."""
    width, top = 2 * _VIEW_PX + 8, 2 * _LABEL_PX + _VIEW_PX // 2
    columns = min(len(displays), 4)
    height = top + math.ceil(len(displays) / columns) * (_LABEL_PX + _FRAME_PX)
    canvas = Picture.new("RGB", (width + (8 + _ANIMAL_PX) * bool(film), height), (20, 22, 26))
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(15)

    def place(label: str, pixels: Image | None, left: int, top: int, size: tuple[int, int]) -> None:
        pen.text((left + 4, top + 3), label, "white", font)
        if pixels is not None:
            canvas.paste(ImageOps.contain(Picture.fromarray(pixels), size), (left, top + _LABEL_PX))

    place(" ".join(view.caption.split()), None, 0, 0, (0, 0))
    panorama = (_VIEW_PX, _VIEW_PX // 2)
    place("Intended", view.intended, 0, _LABEL_PX, panorama)
    place("Delivered", view.delivered, _VIEW_PX + 8, _LABEL_PX, panorama)
    for index, name in enumerate(displays):
        row, column = divmod(index, columns)
        corner = column * width // columns, top + row * (_LABEL_PX + _FRAME_PX)
        place(name, view.frames.get(name), *corner, (width // columns - 8, _FRAME_PX))
    if film:
        focal_ids = [record.focal_id for record in view.records.values()]
        label, image, box_px = film.at(view.time_s, focal_ids)
        whole = None if image is None else Picture.fromarray(image).convert("RGB")
        if whole and box_px:
            close_up = whole.crop(box_px).resize((_VIEW_PX // 2,) * 2, Picture.Resampling.NEAREST)
            place("The animal", np.asarray(close_up), width + 8, _LABEL_PX, close_up.size)
            line_px = math.ceil(whole.width / _ANIMAL_PX)
            ImageDraw.Draw(whole).rectangle(box_px, None, "orange", line_px)
        pixels = np.asarray(whole) if whole else None
        place(label, pixels, width + 8, top, (_ANIMAL_PX, _FRAME_PX))
    return np.asarray(canvas)
