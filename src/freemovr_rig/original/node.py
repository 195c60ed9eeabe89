"""The original's topics and services. ROS's threads only read messages and queue their effects."""

import json
import os
import queue
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from freemovr_engine import srv
from freemovr_engine.msg import FreemoVRCompressedImage, ROSPath, TrackballManipulatorState
from geometry_msgs.msg import Point, Pose, Quaternion
from std_msgs.msg import Bool, Float32, String

from freemovr.arrays import Image
from freemovr.errors import FreemoVRError, InputError
from freemovr.plumbing.throttle import Throttle
from freemovr_rig import ros
from freemovr_rig.original import conventions
from freemovr_rig.original.config import ServerConfig
from freemovr_rig.original.server import STANDBY, Server
from freemovr_rig.original.topics import READERS, Topic, stimulus_topics

_MAX_WAITING = 10_000
_REPEAT_COMPLAINT_AFTER_S = 5.0
_CAPTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
_MAX_UNSAVED_FRAMES = 16


class ServerNode:
    def __init__(self, server: Server, config: ServerConfig, config_is_parameters: bool) -> None:
        self._server, self._config = server, config
        self._config_is_parameters = config_is_parameters
        self._waiting: queue.Queue[tuple[str, Callable[[], None], Future[None]]] = queue.Queue(
            _MAX_WAITING
        )
        self._applied: list[Future[None]] = []
        self._captures: list[Path] = []
        self._saving: list[Future[None]] = []
        self._saver = ThreadPoolExecutor(1, "frame saver")
        self._throttle = Throttle(_REPEAT_COMPLAINT_AFTER_S)
        self._mode = ros.advertise("~stimulus_mode", String, latch=True, queue_size=100)
        self._rate = ros.advertise("~framerate", Float32, queue_size=1)
        self._rate_hz, self._frames, self._counted_from_s = 0.0, 0, time.monotonic()
        self._switched = True
        self._subscribe()
        self._offer_services()

    def apply_messages(self) -> None:
        """Those that have arrived, in their order."""
        for _ in range(self._waiting.qsize()):
            source, effect, done = self._waiting.get()
            try:
                effect()
                self._applied.append(done)
            except Exception as error:
                self._complain(source, error)
                done.set_exception(error)

    def frame_shown(self) -> None:
        if self._captures:
            frame = self._server.read_frame()
            self._saving += [self._saver.submit(self._save, frame, p) for p in self._captures]
            self._captures.clear()
        if self._switched:
            self._switched = False
            self._mode.publish(self._server.mode)
        while self._applied:
            self._applied.pop().set_result(None)
        self._frames += 1
        if (span_s := time.monotonic() - self._counted_from_s) >= 1:
            self._rate_hz, self._frames = self._frames / span_s, 0
            self._counted_from_s += span_s
            self._rate.publish(self._rate_hz)

    def close(self) -> None:
        self._saver.shutdown()

    def _subscribe(self) -> None:
        server = self._server
        topics: list[Topic] = [
            ("/stimulus_mode", String, self._set_mode),
            ("p2g_calibration_filename", String, server.set_p2g),
            ("geom_json_buf", String, server.set_geometry),
            ("~gamma", Float32, server.set_gamma),
            ("~red_max", Bool, server.set_red_max),
            ("~capture_frame_to_path", ROSPath, self._capture),
            ("~capture_osg_to_path", ROSPath, _refuse_scene_capture),
            ("~trackball_manipulator_state", TrackballManipulatorState, server.set_trackball),
            *stimulus_topics(server),
        ]
        ros.subscribe("/pose", Pose, self._on_pose, queue_size=1)
        for topic, kind, take in topics:
            queue_size = 1 if kind is FreemoVRCompressedImage else None
            ros.subscribe(
                topic, kind, partial(self._on_message, topic, take), queue_size=queue_size
            )

    def _offer_services(self) -> None:
        ros.Service("~get_display_info", srv.GetDisplayInfo, self._display_info)
        ros.Service(
            "~get_geometry_info", srv.GetDisplayInfo, lambda _: json.dumps(self._config.geom)
        )
        ros.Service(
            "~get_trackball_manipulator_state", srv.GetTrackballManipulatorState, self._trackball
        )
        self._offer(
            "~blit_compressed_image",
            srv.BlitCompressedImage,
            lambda request: conventions.read_image(request.image),
            self._show_image,
        )
        self._offer("~return_to_standby", srv.ReturnToStandby, lambda _: STANDBY, self._set_mode)
        # Last, since clients wait for this one.
        self._offer(
            "~set_display_server_mode", srv.SetDisplayServerMode, attrgetter("mode"), self._set_mode
        )

    def _offer(
        self, name: str, kind: type, read: Callable[[Any], Any], take: Callable[[Any], None]
    ) -> None:
        """A service that answers once its effect has been shown, or else with the reason."""

        def answer(request: Any) -> tuple[()]:
            if error := self._submit(name, request, read, take).exception():
                raise ros.ServiceException(str(error))
            return ()

        ros.Service(name, kind, answer)

    def _on_pose(self, message: Pose) -> None:
        try:
            self._server.eye = conventions.read_pose(message)
        except InputError as error:
            self._complain("/pose", error)

    def _on_message(self, topic: str, take: Callable[[Any], None], message: Any) -> None:
        done = self._submit(topic, message, READERS[type(message)], take)
        if isinstance(message, FreemoVRCompressedImage):
            done.exception()  # waits, so that decoded images never pile up

    def _submit(
        self, source: str, message: Any, read: Callable[[Any], Any], take: Callable[[Any], None]
    ) -> Future[None]:
        done: Future[None] = Future()
        try:
            value = read(message)
            self._waiting.put((source, lambda: take(value), done))
        except InputError as error:
            self._complain(source, error)
            done.set_exception(error)
        return done

    def _set_mode(self, mode: str) -> None:
        self._server.set_mode(mode)
        self._switched = True

    def _show_image(self, image: Image) -> None:
        self._server.show_image(image)
        self._switched = True

    def _display_info(self, _request: object) -> str:
        _, width, height = self._server.renderer.display
        parts = self._config.virtual_displays
        if self._config_is_parameters:  # calibration tools edit them while the server runs
            parts = ros.get_param("~display/virtualDisplays", [])
        info = {"id": ros.get_name(), "width": width, "height": height}
        return json.dumps({**info, "framerate": self._rate_hz, "virtualDisplays": parts or {}})

    def _trackball(self, _request: object) -> TrackballManipulatorState:
        pivot, distance_m = self._server.trackball
        return TrackballManipulatorState(
            Quaternion(*pivot.orientation_xyzw), Point(*pivot.position_m), distance_m
        )

    def _capture(self, name: str) -> None:
        path = self._server.folders.new_file(name)
        if path.suffix.lower() not in _CAPTURE_SUFFIXES:
            raise InputError(f"{path}: end its name with one of {', '.join(_CAPTURE_SUFFIXES)}.")
        self._saving = [job for job in self._saving if not job.done()]
        if len(self._saving) + len(self._captures) >= _MAX_UNSAVED_FRAMES:
            raise InputError(f"{path}: earlier frames are still being saved. Wait for each file.")
        self._captures.append(path)

    def _save(self, frame: Image, path: Path) -> None:
        """The name appears only once the file is whole, since clients wait for it."""
        from PIL import Image as Pillow

        draft = path.with_name(f".{os.getpid()}-{path.name}")
        try:
            with draft.open("xb") as file:
                Pillow.fromarray(frame).save(file)
            draft.rename(path)
        except OSError as error:
            problem = InputError(f"{path}: cannot write it ({error.strerror}). Check the folder.")
            self._complain("~capture_frame_to_path", problem)

    def _complain(self, source: str, error: Exception) -> None:
        plain = isinstance(error, FreemoVRError)
        cause = str(error) if plain else "".join(traceback.format_exception(error))
        text = f"{ros.resolve_name(source)} was ignored: {cause}"
        if self._throttle.allows(text, time.monotonic()):
            ros.logerr(text)


def _refuse_scene_capture(_path: str) -> None:
    raise InputError("scenes cannot be saved. Use ~capture_frame_to_path for a picture.")
