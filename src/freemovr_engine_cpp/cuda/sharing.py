"""OpenGL buffers that kernels read and write where they lie, on the card.

CuPy has no call for this, so it uses NVIDIA's own bindings to the driver.

Sharing buffers, and not the textures themselves, costs two copies a frame. It leaves the kernels
with plain pointers, so that the host can run and test every line of them.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from freemovr.errors import SetupError
from freemovr_engine_cpp.cuda.card import CudaUnavailable, require
from freemovr_engine_cpp.cuda.kernels import Kernels

if TYPE_CHECKING:
    from freemovr_engine_cpp import engine


class Buffer(NamedTuple):
    name: int
    """OpenGL's."""
    size_bytes: int
    resource: Any
    """CUDA's."""


def _driver() -> Any:
    return require("cuda.bindings.driver", "NVIDIA's cuda-bindings package")


def card_of(renderer: "engine.Renderer") -> int:
    """The ordinal of the card that holds the renderer's OpenGL context."""
    driver = _driver()
    every = driver.CUGLDeviceList.CU_GL_DEVICE_LIST_ALL
    status, count, devices = renderer.while_current(lambda: driver.cuGLGetDevices(1, every))
    if status or not count:
        raise CudaUnavailable(
            f"OpenGL runs on {renderer.device}, which CUDA cannot share memory with",
            "install NVIDIA's OpenGL driver and connect the projector to the NVIDIA card",
            True,
        )
    for ordinal in range(_call(driver.cuDeviceGetCount)[0]):
        if int(_call(driver.cuDeviceGet, ordinal)[0]) == int(devices[0]):
            return ordinal
    raise CudaUnavailable("OpenGL runs on a card hidden from it", "unset CUDA_VISIBLE_DEVICES")


class Buffers:
    """For the thread that draws, but for `discard`."""

    def __init__(self, renderer: "engine.Renderer", kernels: Kernels) -> None:
        self._renderer, self._kernels, self._driver = renderer, kernels, _driver()
        self._held: dict[int, Buffer] = {}
        self._discarded: list[Buffer] = []

    def make(self, size_bytes: int) -> Buffer:
        self._free_discarded()
        name = self._renderer.make_buffer(size_bytes)
        flags = self._driver.CUgraphicsRegisterFlags.CU_GRAPHICS_REGISTER_FLAGS_NONE
        try:
            [resource] = self._with_both(self._driver.cuGraphicsGLRegisterBuffer, name, int(flags))
        except SetupError:
            self._renderer.free_buffer(name)
            raise
        self._held[name] = Buffer(name, size_bytes, resource)
        return self._held[name]

    def discard(self, buffer: Buffer) -> None:
        """Safe from any thread, and from the garbage collector. It is freed at the next use."""
        self._discarded.append(buffer)

    def lend(self, launch: Callable[..., None], *buffers: Buffer) -> None:
        """Calls `launch` with each buffer's address.

        The driver orders its kernels after OpenGL's earlier work, and before OpenGL's later work.
        """
        self._free_discarded()
        self._kernels.use()
        self._renderer.while_current(lambda: self._map(launch, buffers, ()))

    def close(self) -> None:
        self._discarded = list(self._held.values())
        try:
            self._free_discarded()
        finally:
            del self._renderer  # a World's stage may outlive the window

    def _map(
        self, launch: Callable[..., None], buffers: tuple[Buffer, ...], addresses: tuple[int, ...]
    ) -> None:
        if not buffers:
            return launch(*addresses)
        driver, resource = self._driver, buffers[0].resource
        stream = driver.CUstream(self._kernels.cupy.cuda.get_current_stream().ptr)
        _call(driver.cuGraphicsMapResources, 1, resource, stream)
        try:
            address, _ = _call(driver.cuGraphicsResourceGetMappedPointer, resource)
            return self._map(launch, buffers[1:], (*addresses, int(address)))
        finally:
            _call(driver.cuGraphicsUnmapResources, 1, resource, stream)

    def _free_discarded(self) -> None:
        while self._discarded:
            buffer = self._discarded.pop()
            if self._held.get(buffer.name) is buffer:
                del self._held[buffer.name]
                self._with_both(self._driver.cuGraphicsUnregisterResource, buffer.resource)
                self._renderer.free_buffer(buffer.name)

    def _with_both(self, function: Any, *arguments: Any) -> list[Any]:
        """With CUDA's context and OpenGL's current."""
        self._kernels.use()
        return self._renderer.while_current(lambda: _call(function, *arguments))


def _call(function: Any, *arguments: Any) -> list[Any]:
    status, *results = function(*arguments)
    if status:
        raise SetupError(
            f"CUDA failed in {function.__name__} ({status.name}). Check the card's free memory "
            "with nvidia-smi, or set rendering.backend to gl."
        )
    return results
