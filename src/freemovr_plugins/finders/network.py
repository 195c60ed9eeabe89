"""Runs an ONNX network on grey images, in the layout and number type that it declares."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freemovr import InputError, SetupError
from freemovr.arrays import Image

CPU = "CPUExecutionProvider"
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


class Network:
    def __init__(self, path: Path, provider: str, threads: int) -> None:
        self.path, self._session = path, _open(path, provider, threads)
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.outputs: list[str] = [output.name for output in self._session.get_outputs()]
        inputs = self._session.get_inputs()
        shape = inputs[0].shape if len(inputs) == 1 else []
        if len(shape) != 4 or inputs[0].type not in _TYPES or not {shape[1], shape[3]} & {1, 3}:
            takes = ", ".join(f"{each.name} {each.type} {each.shape}" for each in inputs)
            raise InputError(
                f"{path} takes {takes}. Export it with one input: a batch of images of floats or "
                "bytes, with a fixed 1 or 3 channels."
            )
        self._input, self._type = inputs[0].name, _TYPES[inputs[0].type]
        self.channels_first = shape[1] in (1, 3)
        self.channels, *size = shape[1:] if self.channels_first else (shape[3], *shape[1:3])
        self.height, self.width = (side if isinstance(side, int) else None for side in size)
        """None where it takes any."""

    def run(
        self, image: Image, mean: ArrayLike = 0.0, deviation: ArrayLike = 1.0
    ) -> dict[str, NDArray[Any]]:
        """A network of floats is given (level - mean) / deviation; one of bytes, the levels."""
        planes: NDArray[Any] = np.broadcast_to(image, (1, self.channels, *image.shape))
        if self._type is not np.uint8:
            means, deviations = np.array([mean, deviation], np.float32).reshape(2, -1, 1, 1)
            if len(means) > self.channels:
                raise InputError(
                    f"{self.path} takes grey images, but networks trained that way take three "
                    "colours. Correct trained_with."
                )
            planes = (planes - means) / deviations
        batch = planes if self.channels_first else planes.transpose(0, 2, 3, 1)
        given = {self._input: np.ascontiguousarray(batch, self._type)}
        try:
            results = self._session.run(None, given)
        except Exception as error:
            raise InputError(
                f"{self.path} fails on an image of {image.shape[1]}x{image.shape[0]} "
                f"({error!s:.300}). Give it a size that is a multiple of its largest stride."
            ) from None
        return dict(zip(self.outputs, results, strict=True))


def _open(path: Path, provider: str, threads: int) -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise SetupError(
            f"It needs ONNX Runtime ({error}). Install it with `pip install onnxruntime`, which "
            "is FreemoVR's extra `onnx`."
        ) from None
    available = onnxruntime.get_available_providers()
    if provider not in available:
        raise SetupError(
            f"This ONNX Runtime has no {provider}. Install a build that has, such as "
            f"onnxruntime-gpu, or choose from: {', '.join(available)}."
        )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    # Its idle threads would otherwise spin, on cores that the displays need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(str(path), options, providers=[provider])
    except Exception as error:  # its errors share no other base
        raise InputError(
            f"{path} cannot be loaded as an ONNX network ({error!s:.300}). Export it again."
        ) from None
    if provider not in session.get_providers():  # it falls back to the processor by itself
        raise SetupError(f"ONNX Runtime could not start its {provider}. Check the card's drivers.")
    return session
