"""Keypoints from an ONNX network that gives a heat map for each.

The conventions of SLEAP and of DeepLabCut 3 were checked against their own predictors. Those of
DeepLabCut's TensorFlow engine were only read from its source. Part affinity fields are not used.
"""

import math
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from freemovr import ExistingPath, Finder, FinderTask, InputError, Positive, suggestion
from freemovr.arrays import Floats, Image
from freemovr_plugins.finders.network import CPU, Network
from freemovr_plugins.finders.peaks import Map, gather, peak_cells, summits

_SPARE_CELLS = 3
"""Transposed convolutions leave maps a little larger than the image over the stride."""


class _Convention(NamedTuple):
    mean: ArrayLike
    deviation: ArrayLike
    first_cell: float
    """Where cell 0 lies, in strides from the centre of pixel 0."""
    has_offsets: bool


_IMAGENET = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
_CONVENTIONS = {
    "sleap": _Convention(0, 255, 0, has_offsets=False),
    "deeplabcut": _Convention(_IMAGENET[0], _IMAGENET[1], 0.5, has_offsets=True),
    "deeplabcut_tensorflow": _Convention(0, 1, 0.5, has_offsets=True),
}


class HeatMaps(Finder):
    """Runs an ONNX network that gives heat maps, as those of DeepLabCut and SLEAP do."""

    model: ExistingPath
    trained_with: Literal["sleap", "deeplabcut", "deeplabcut_tensorflow"]
    """It decides how grey levels are scaled, and where a map's cells lie in the image."""
    scale: Annotated[float, Field(ge=0.01, le=4)] = 1.0
    """Images are resized by this, so that animals are as large as they were in training."""
    multiple_px: Annotated[int, Field(ge=1, le=256)] = 32
    """They are then padded to a multiple of this, unless the network takes only one size."""
    stride: Positive | None = None
    """Pixels to a cell of the maps. By default, the power of two that their size shows."""
    maps: str | None = None
    """The output with the maps, if more than one has a channel for each keypoint."""
    sigmoid: bool = False
    """The maps hold log odds."""
    locref_std: Positive = 7.2801
    """The unit of DeepLabCut's location refinement, in pixels."""
    animals: Annotated[int, Field(ge=1, le=256)] = 1
    """The most that an image holds."""
    anchor: str | None = None
    """For several animals: the keypoint in the body's middle, which the others join."""
    reach_px: Positive | None = None
    """For several animals: the farthest that a keypoint lies from its anchor, in raw pixels."""
    provider: str = CPU
    threads: Annotated[int, Field(ge=1, le=256)] = 1
    """For each camera."""

    @model_validator(mode="after")
    def _can_group(self) -> Self:
        if self.animals > 1 and not (self.anchor and self.reach_px):
            raise ValueError("several animals are told apart by anchor and reach_px. Give both")
        return self

    def start(self, task: FinderTask) -> None:
        if self.anchor and self.anchor not in task.keypoints:
            hint = suggestion(self.anchor, task.keypoints)
            raise InputError(f"Its anchor {self.anchor!r} is not among the keypoints. {hint}")
        self._task, self._convention = task, _CONVENTIONS[self.trained_with]
        self._network = network = Network(self.model, self.provider, self.threads)
        if "peak_vals" in network.outputs:
            raise InputError(f"{self.model} finds its own peaks. Use the Finder sleap_export.")
        if self.maps and self.maps not in network.outputs:
            hint = suggestion(self.maps, network.outputs)
            raise InputError(f"{self.model} has no output {self.maps!r}. {hint}")
        self._size = tuple(max(int(side * self.scale), 1) for side in (task.height, task.width))
        self._padded = tuple(
            fixed or math.ceil(side / self.multiple_px) * self.multiple_px
            for side, fixed in zip(self._size, (network.height, network.width), strict=True)
        )
        if not 0 <= np.subtract(self._padded, self._size).min() < self.multiple_px:
            fitting = min(self._padded[0] / task.height, self._padded[1] / task.width)
            raise InputError(
                f"{self.model} takes only images of {self._padded[1]}x{self._padded[0]}, and these "
                f"are {self._size[1]}x{self._size[0]} once scaled. Export it for that size, or set "
                f"scale to {fitting:.6g} if animals are then as large as in training."
            )

    def find(self, image: Image) -> list[dict[str, Floats]]:
        import cv2

        padded = np.zeros(self._padded, np.uint8)
        height, width = self._size
        padded[:height, :width] = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)
        outputs = self._network.run(padded, self._convention.mean, self._convention.deviation)
        maps, offsets = self._maps_and_offsets(outputs)
        stride = self._stride_of(maps.shape[1:])
        # Peaks in the padding, or beyond it, are of no animal.
        rows, columns = (math.ceil(side / stride) for side in self._size)
        maps = np.ascontiguousarray(maps[:, :rows, :columns], np.float32)
        if not np.isfinite(maps).all():
            raise InputError(f"{self.model} gave maps that are not numbers. Export it again.")
        if self.sigmoid:
            maps[:] = 0.5 + 0.5 * np.tanh(maps / 2)
        peaks = {
            name: self._peaks(maps[k], None if offsets is None else offsets[2 * k :][:2], stride)
            for k, name in enumerate(self._task.keypoints)
        }
        if self.animals == 1:
            return [{name: found[0] for name, found in peaks.items() if len(found)}]
        return self._grouped(peaks)

    def _maps_and_offsets(self, outputs: dict[str, NDArray[Any]]) -> tuple[Map, Map | None]:
        """With channels first. The outputs are taken to have the layout of the input."""
        count, axis = len(self._task.keypoints), 0 if self._network.channels_first else 2
        stacks = {name: np.moveaxis(o[0], axis, 0) for name, o in outputs.items() if o.ndim == 4}
        fitting = [
            n for n, stack in stacks.items() if len(stack) == count and self.maps in (None, n)
        ]
        if len(fitting) != 1:
            gives = ", ".join(f"{name} {list(output.shape)}" for name, output in outputs.items())
            if fitting:
                remedy = "Name the one with the heat maps in the setting `maps`"
            else:
                remedy = f"It needs a heat map for each of the {count} in detector.finder.keypoints"
            raise InputError(f"{self.model} gives {gives}. {remedy}.")
        maps = stacks[fitting[0]]
        offsets = [
            stack for stack in stacks.values() if stack.shape == (2 * count, *maps.shape[1:])
        ]
        if not (self._convention.has_offsets and offsets):
            return maps, None
        if len(offsets) > 1:
            raise InputError(
                f"{self.model} has two outputs that could be its location refinement. Export only "
                "the heat maps and the refinement."
            )
        return maps, offsets[0]

    def _stride_of(self, cells: tuple[int, ...]) -> float:
        stride = self.stride or 2.0 ** round(math.log2(max(self._padded) / max(cells)))
        if (abs(np.divide(self._padded, stride) - cells) > _SPARE_CELLS).any():
            raise InputError(
                f"{self.model} makes maps of {cells[1]}x{cells[0]} from images of "
                f"{self._padded[1]}x{self._padded[0]}, which is not a stride of {stride:g}. "
                "Correct the setting `stride`."
            )
        return stride

    def _peaks(self, heat: Map, offsets: Map | None, stride: float) -> Floats:
        """Rows of x, y and score."""
        # A spare for each animal, since a keypoint's highest peak may be near none.
        most = 1 if self.animals == 1 else 2 * self.animals
        cells = peak_cells(heat, self._task.min_score, most)
        columns, rows = cells.T
        pixels = (cells + self._convention.first_cell) * stride
        if offsets is None:
            pixels += summits(heat, cells) * stride
        else:
            pixels += offsets[:, rows, columns].T * self.locref_std
        # Both programs scale their labels so, with no half pixel.
        return np.column_stack([pixels / self.scale, heat[rows, columns]])

    def _grouped(self, peaks: dict[str, Floats]) -> list[dict[str, Floats]]:
        assert self.anchor and self.reach_px
        anchors = peaks[self.anchor] = peaks[self.anchor][: self.animals]
        animals: list[dict[str, Floats]] = [{} for _ in anchors]
        for name, found in peaks.items():
            pairs = gather(anchors[:, :2], found[:, :2], self.reach_px)
            for animal, peak in zip(*pairs, strict=True):
                animals[animal][name] = found[peak]
        return animals
