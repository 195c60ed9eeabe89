"""Keypoints from a network that `sleap-nn export` wrote, which finds its own peaks."""

import json
from typing import Annotated

import numpy as np
from pydantic import Field

from freemovr import ExistingPath, Finder, FinderTask, InputError
from freemovr.arrays import Floats, Image
from freemovr_plugins.finders.network import CPU, Network

_KINDS = ("single_instance", "topdown")


class SleapExport(Finder):
    """Runs a single-instance or top-down network as `sleap-nn export` wrote it."""

    model: ExistingPath
    input_width: Annotated[int, Field(ge=1, le=16384)]
    input_height: Annotated[int, Field(ge=1, le=16384)]
    """As given to `sleap-nn export`. Its file takes other sizes too, but misplaces keypoints."""
    provider: str = CPU
    threads: Annotated[int, Field(ge=1, le=256)] = 1
    """For each camera."""

    def start(self, task: FinderTask) -> None:
        self._network = network = Network(self.model, self.provider, self.threads)
        about = json.loads(network.metadata.get("sleap_nn_metadata", "{}"))
        if not about:
            raise InputError(
                f"{self.model} was not written by `sleap-nn export`. If it gives heat maps, use "
                "the Finder heat_maps."
            )
        if about["model_type"] not in _KINDS:
            raise InputError(
                f"{self.model} is a {about['model_type']} network. Export a single-instance one, "
                "or a centroid and a centered-instance network together."
            )
        self._names = about["node_names"]
        if set(self._names) != set(task.keypoints):
            raise InputError(
                f"{self.model} finds [{', '.join(self._names)}]. Give those as "
                "detector.finder.keypoints."
            )
        spare = (self.input_height - task.height, self.input_width - task.width)
        if min(spare) < 0:
            raise InputError(
                f"{self.model} is for images of {self.input_width}x{self.input_height}, and these "
                f"are {task.width}x{task.height}. Export it again, with an --input-width and an "
                "--input-height that hold them."
            )
        self._padding = [(0, pixels) for pixels in spare]

    def find(self, image: Image) -> list[dict[str, Floats]]:
        outputs = self._network.run(np.pad(image, self._padding))
        scores = outputs["peak_vals"].reshape(-1, len(self._names), 1)
        animals = np.concatenate([outputs["peaks"].reshape(len(scores), -1, 2), scores], axis=-1)
        # What it has not found scores 0.
        return [
            {name: peak for name, peak in zip(self._names, animal, strict=True) if peak[2] > 0}
            for animal in animals
        ]
