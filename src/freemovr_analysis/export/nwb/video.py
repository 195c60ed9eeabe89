"""Links to the cameras' video, with the exposure of every picture."""

import math
import os
from pathlib import Path

import numpy as np
from pynwb.image import ImageSeries

from freemovr.video.reader import SavedVideo
from freemovr_analysis.export.nwb.draft import Draft, free_name
from freemovr_analysis.series import SeriesStore
from freemovr_analysis.study import Study


class Films:
    def __init__(self, study: Study) -> None:
        self._video = video = SavedVideo(study.recording)
        self._counts: dict[Path, int] = {}

        def chunk(number: int, camera: str, path: Path) -> tuple[np.ndarray, np.ndarray]:
            exposures_s = video.exposures_s(camera, path)
            self._counts[path] = len(exposures_s)
            return np.full(len(exposures_s), number), exposures_s[:, None]

        cameras = enumerate(video.files)
        chunks = (chunk(n, camera, path) for n, camera in cameras for path in video.files[camera])
        self._times = times = study.enter_context(SeriesStore(1, chunks))
        self.first_s = min((times.span(number)[0] for number in times.numbers), default=math.inf)

    def add_to(self, draft: Draft, folder: Path) -> None:
        """The links are relative to `folder`, where the NWB file will be."""
        for number in self._times.numbers:
            camera = list(self._video.files)[number]
            paths = [path for path in self._video.files[camera] if self._counts[path]]
            ends = np.cumsum([self._counts[path] for path in paths]).tolist()
            series = ImageSeries(
                name=free_name(f"video_{camera}", draft.file.acquisition),
                description=f"The pictures of {camera}, each counted once: a player repeats the "
                "one before a dropped one. The .csv beside each file places any crops.",
                external_file=[os.path.relpath(p.resolve(), folder.resolve()) for p in paths],
                starting_frame=[0, *ends[:-1]],
                num_samples=ends[-1],
                format="external",
                unit="n/a",
                **draft.timing(self._times, number),
            )
            draft.file.add_acquisition(series)
        if self._times.numbers:
            draft.notes.append("Video is linked, not copied. Move this file with its recording.")
        draft.notes += self._video.notes
