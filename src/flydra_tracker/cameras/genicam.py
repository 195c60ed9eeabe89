"""USB3 Vision and GigE Vision cameras of any make, through Aravis.

It has met only Aravis's fake GigE camera, and feature descriptions written for the tests. USB, a
pulse on a trigger line, resent packets and jumbo frames are untested.
"""

import ctypes
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

import numpy as np

from flydra_tracker.cameras.aravis import (
    AravisFeatures,
    Pointer,
    call,
    function,
    open_device,
    read_register,
)
from flydra_tracker.cameras.arming import BUFFERS, arm, await_ptp, view_of
from flydra_tracker.cameras.crop import Pair
from flydra_tracker.cameras.source import CameraLost, CameraSource, Grab
from flydra_tracker.sync.clocks import Timing
from freemovr.arrays import Image
from freemovr.errors import SetupError
from freemovr.formats.depth import Depth
from freemovr.formats.pixels import PixelFormat
from freemovr.rig.cameras import CameraSettings

# GenICam's names, best first, and ours.
PIXEL_FORMATS = {
    **{f"Mono{bits}": f"mono{bits}" for bits in (8, 10, 12, 14, 16)},
    **{
        f"Bayer{cells[:2].upper()}8": f"bayer_{cells}" for cells in ("rggb", "grbg", "gbrg", "bggr")
    },
    **dict.fromkeys(("YUV422_8", "YCbCr422_8", "YUV422_YUYV_Packed"), "yuyv"),
    **dict.fromkeys(("YUV422_8_UYVY", "YCbCr422_8_CbYCrY", "YUV422Packed"), "uyvy"),
    **dict.fromkeys(("RGB8", "RGB8Packed"), "rgb8"),
    **dict.fromkeys(("BGR8", "BGR8Packed"), "bgr8"),
}
HELD_S = 6.0
"""A GigE camera obeys a killed program until it misses its heartbeat, usually after 3 s."""
_SILENCE_S = 0.5
_RELEASE_S = 2.0
_LAST_BLOCK = 2**16 - 1
_PRIVILEGE_REGISTER, _IN_CONTROL = 0xA00, 0b11
_NO_PACKET_SOCKET, _NEVER_ADJUST = 1, 0
_STREAM_PROPERTIES = {
    "socket-buffer": 0,  # of a fixed size, which Linux cuts to net.core.rmem_max
    "socket-buffer-size": 2**25,
    # In microseconds. Whole images wait behind one that lacks a packet, by default for 0.1 s.
    "packet-timeout": 5_000,
    "frame-retention": 20_000,
}


class GenicamSource(CameraSource):
    def __init__(
        self,
        settings: CameraSettings,
        frame_rate_hz: float,
        mode: str,
        size_px: Pair | None,
        now: Callable[[], float] = time.time,
    ) -> None:
        self._name, self._mode, self._now = f"GenICam camera {settings.serial}", mode, now
        self._gige, self._stream, self._started = settings.transport == "gige", Pointer(), False
        self._lost = self._closed = False
        self._block: int | None = None
        self._count = self._damaged = self._underruns = 0
        self._device = open_device(self._name, settings.transport, str(settings.serial))
        try:
            self._take_control()
            self._features = features = AravisFeatures(
                self._name,
                function("arv_device_get_genicam", Pointer)(self._device),
                function("arv_device_get_genicam_xml", c_char_p)(self._device, byref(c_size_t())),
            )
            self.notes = features.notes
            with suppress(SetupError):  # a killed program leaves it filming, and so locked
                self._stop()
            arm(features, settings, frame_rate_hz, mode, list(PIXEL_FORMATS), size_px)
            self.view = view_of(features)
            self._pixels = PixelFormat(PIXEL_FORMATS[features.get("PixelFormat")], self._name)
            self._depth = Depth(self._name, self._pixels.bits or settings.bit_depth)
            self._has_clock = self._find_clock()
            self._open_stream()
        except BaseException as error:
            self.close()
            if isinstance(error, CameraLost) and self._name not in str(error):
                raise CameraLost(f"{self._name} cannot be set up. {error}") from None
            raise

    def _take_control(self) -> None:
        give_up_s = time.monotonic() + HELD_S
        while self._gige and not function("arv_gv_device_is_controller", c_int)(self._device):
            if time.monotonic() > give_up_s:
                raise CameraLost(f"{self._name} is held by another program. Close that.")
            time.sleep(0.1)
            with suppress(CameraLost):
                call("arv_gv_device_take_control", c_int, self._device)

    def _find_clock(self) -> bool:
        """Aravis turns ticks to nanoseconds. Lacking their rate, it gives our time as the stamp."""
        if not self._gige:
            return True
        with suppress(CameraLost):
            if call("arv_gv_device_get_timestamp_tick_frequency", c_uint64, self._device):
                return True
        self._features.notes.append(
            f"{self._name} does not tell the rate of its clock, so its images are timed by their "
            "arrival, which is less steady."
        )
        return False

    def _open_stream(self) -> None:
        device = self._device
        if self._gige:
            # A packet socket, which only root gets, hands packets over in batches.
            function("arv_gv_device_set_stream_options")(device, _NO_PACKET_SOCKET)
            function("arv_gv_device_set_packet_size_adjustment")(device, _NEVER_ADJUST)
            if "GevSCPSPacketSize" not in self._features.named:
                call("arv_gv_device_auto_packet_size", c_uint, device)
        self._stream = call("arv_device_create_stream", Pointer, device, None, None)
        for name, value in _STREAM_PROPERTIES.items() if self._gige else ():
            function("g_object_set")(self._stream, name.encode(), value, None)
        size = c_size_t(self._features.get("PayloadSize"))
        for _ in range(BUFFERS):
            buffer = function("arv_buffer_new_allocate", Pointer)(size)
            function("arv_stream_push_buffer")(self._stream, buffer)

    def start(self) -> None:
        if self._mode == "ptp":
            await_ptp(self._features)
        self._features.prefer("TLParamsLocked", 1)
        self._features.set("AcquisitionStart", True, "driver")
        self._started, self._heard_at_s = True, time.monotonic()

    def _stop(self) -> None:
        self._features.prefer("AcquisitionStop", True)
        self._features.prefer("TLParamsLocked", 0)

    def read(self, timeout_s: float) -> Grab | None:
        pop = function("arv_stream_timeout_pop_buffer", Pointer)
        buffer = pop(self._stream, c_uint64(round(timeout_s * 1e6)))
        grab = Grab(None, Timing(self._now())) if buffer else None
        if grab:
            try:
                if (image := self._image(buffer)) is not None:
                    self._heard_at_s = time.monotonic()
                    return Grab(image, self._timing(buffer, grab.timing.received_s))
                self._damaged += 1
            finally:
                function("arv_stream_push_buffer", waits=False)(self._stream, buffer)
        if time.monotonic() - self._heard_at_s > _SILENCE_S:
            self._require_answer()
        return grab

    def _image(self, buffer: Pointer) -> Image | None:
        if function("arv_buffer_get_status", c_int, waits=False)(buffer):
            return None
        width = function("arv_buffer_get_image_width", c_int, waits=False)(buffer)
        height = function("arv_buffer_get_image_height", c_int, waits=False)(buffer)
        padding, size, pixels = c_int(), c_size_t(), self._pixels
        function("arv_buffer_get_image_padding", waits=False)(buffer, byref(padding), None)
        address = function("arv_buffer_get_data", c_void_p, waits=False)(buffer, byref(size))
        row_bytes = width * pixels.size + padding.value
        if not 0 < height * row_bytes <= size.value:
            return None
        values: np.ndarray = np.ndarray(
            (height, width, pixels.channels),
            pixels.dtype,
            (ctypes.c_char * size.value).from_address(address),
            strides=(row_bytes, pixels.size, pixels.dtype.itemsize),
        )
        image = self._depth.grey(pixels.levels(values))
        return image.copy() if np.may_share_memory(image, values) else image

    def _timing(self, buffer: Pointer, received_s: float) -> Timing:
        block = function("arv_buffer_get_frame_id", c_uint64, waits=False)(buffer)
        stamp_ns = function("arv_buffer_get_timestamp", c_uint64, waits=False)(buffer)
        step = 0 if self._block is None else block - self._block
        if step < 0 and self._gige:
            step %= _LAST_BLOCK  # after the last comes 1, since 0 is no block's number
        if (missing := step - 1 - self._damaged) > 0:
            self._blame(missing)
        self._block, self._count, self._damaged = block, self._count + step, 0
        device_s = stamp_ns / 1e9 if self._has_clock and stamp_ns else None
        return Timing(received_s, None, device_s, self._count)

    def _blame(self, missing: int) -> None:
        """Images that never came were dropped here if the stream ran out of buffers."""
        underruns = c_uint64()
        function("arv_stream_get_statistics")(self._stream, None, None, byref(underruns))
        self.dropped += missing * (underruns.value > self._underruns)
        self._underruns = underruns.value

    def _require_answer(self) -> None:
        """A camera that waits for a trigger is as silent as one that has gone."""
        try:
            value = read_register(self._device, _PRIVILEGE_REGISTER if self._gige else 0)
        except CameraLost:
            self._lost = True
            raise CameraLost(f"{self._name} does not answer. Check its cable and power.") from None
        if self._gige and not value & _IN_CONTROL:
            self._lost = True
            raise CameraLost(f"{self._name} has restarted, or has missed our heartbeat.")
        self._heard_at_s = time.monotonic()

    def close(self) -> None:
        """Aravis takes ten seconds to give up on a camera that has gone, and nothing need wait."""
        if not self._closed:
            self._closed, releasing = True, threading.Thread(target=self._release, daemon=True)
            releasing.start()
            releasing.join(0 if self._lost and self._gige else _RELEASE_S)

    def _release(self) -> None:
        if self._started and not self._lost:
            with suppress(SetupError):
                self._stop()
        for owned in filter(None, (self._stream, self._device)):
            function("g_object_unref")(owned)
