"""Talks to a display server, with the original's names and arguments.

It runs on any Python 3.8 or newer with rospy, NumPy and Pillow. Only the masks need FreemoVR.
"""

from __future__ import annotations

import io
import json
import threading
import time
import xmlrpc.client
from pathlib import Path
from typing import Any

import numpy as np
import rospy
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from std_msgs.msg import String

from freemovr_engine import srv
from freemovr_engine.msg import FreemoVRCompressedImage, ROSPath, TrackballManipulatorState

_PATIENCE_S = 10.0


def latched(topic: str, kind: type) -> rospy.Publisher:
    """Its queue is long enough that a burst of messages loses none."""
    return rospy.Publisher(topic, kind, latch=True, queue_size=1000, tcp_nodelay=True)


class DisplayServerProxy:
    IMAGE_COLOR_BLACK = 0
    IMAGE_COLOR_WHITE = 255
    IMAGE_NCHAN = 3

    def __init__(
        self,
        display_server_node_name: str | None = None,
        wait: bool = False,
        prefer_parameter_server_properties: bool = False,
    ) -> None:
        """With `prefer_parameter_server_properties`, parameters answer while the server is off."""
        self.name: str = rospy.resolve_name(display_server_node_name or "display_server")
        self._falls_back = prefer_parameter_server_properties
        self._known: dict[str, Any] = {}
        if wait:
            rospy.wait_for_service(self.get_fullname("set_display_server_mode"))
            self.get_display_info()

    def get_fullname(self, name: str) -> str:
        return f"{self.name}/{name}"

    @staticmethod
    def set_stimulus_mode(mode: str) -> rospy.Publisher:
        """For all servers, including those that start later. It does not wait for them."""
        publisher = latched("/stimulus_mode", String)
        publisher.publish(mode)
        return publisher

    def set_mode(self, mode: str) -> None:
        """For this server. Raises rospy.ServiceException if it has no such mode."""
        mode = "Stimulus2DBlit" if mode == "display2d" else mode
        self._call("set_display_server_mode", srv.SetDisplayServerMode, mode)
        self._await_mode(mode)

    def get_mode(self) -> str:
        return rospy.wait_for_message(self.get_fullname("stimulus_mode"), String).data

    def enter_standby_mode(self) -> None:
        rospy.wait_for_service(self.get_fullname("return_to_standby"))
        self._call("return_to_standby", srv.ReturnToStandby)
        self._await_mode("StimulusStandby")

    def enter_2dblit_mode(self) -> None:
        self.set_mode("Stimulus2DBlit")

    def get_display_info(self, nocache: bool = False) -> dict[str, Any]:
        return self._ask("get_display_info", "display", nocache)

    def get_geometry_info(self, nocache: bool = False) -> dict[str, Any]:
        return self._ask("get_geometry_info", "geom", nocache)

    @property
    def width(self) -> int:
        return self.get_display_info()["width"]

    @property
    def height(self) -> int:
        return self.get_display_info()["height"]

    @property
    def geometry(self) -> dict[str, Any]:
        return rospy.get_param(self.get_fullname("geom"), None) or self.get_geometry_info()

    @property
    def virtual_displays(self) -> list[str]:
        return [part["id"] for part in self.get_virtual_displays()]

    def get_virtual_displays(self) -> list[dict[str, Any]]:
        return list(self.get_display_info().get("virtualDisplays", ()))

    def get_virtual_display_points(self, vdisp_name: str) -> list[list[float]]:
        """Empty if a corner lies past the last row or column."""
        corners = self._virtual_display(vdisp_name).get("viewport", [])
        return corners if all(x < self.width and y < self.height for x, y in corners) else []

    def get_virtual_display_mirror(self, vdisp_name: str) -> str | None:
        return self._virtual_display(vdisp_name).get("mirror")

    def get_virtual_display_mask(
        self, vdisp_name: str, squeeze: bool = False, dtype: Any = bool, fill: Any = 1
    ) -> np.ndarray:
        from freemovr.projection.pinhole import polygon_mask

        mask = np.zeros((self.height, self.width), dtype)
        if corners := self.get_virtual_display_points(vdisp_name):
            mask[polygon_mask([(x, y) for x, y in corners], self.width, self.height)] = fill
        return mask if squeeze else mask[..., None]

    def get_display_mask(self, squeeze: bool = False) -> np.ndarray:
        union = np.zeros((self.height, self.width), bool)
        for name in self.virtual_displays:
            union |= self.get_virtual_display_mask(name, squeeze=True)
        return union if squeeze else union[..., None]

    def new_image(
        self,
        color: Any,
        mask: np.ndarray | None = None,
        nchan: int | None = None,
        dtype: Any = np.uint8,
    ) -> np.ndarray:
        image = np.zeros((self.height, self.width, nchan or self.IMAGE_NCHAN), dtype)
        given = image[..., : len(color)] if np.ndim(color) else image
        given[...] = color
        return image if mask is None else (image * np.atleast_3d(mask)).astype(dtype)

    def show_pixels(self, arr: np.ndarray) -> None:
        """uint8, or else booleans. Row 0 is on top. Returns once the frame has been shown."""
        from PIL import Image

        pixels = np.asarray(arr)
        if pixels.dtype == bool:
            pixels = pixels * np.uint8(255)
        if pixels.dtype != np.uint8:
            raise TypeError(f"Convert the {pixels.dtype} image to uint8 levels, from 0 to 255.")
        png = io.BytesIO()
        grey = pixels.shape[2:] == (1,)
        Image.fromarray(pixels[..., 0] if grey else pixels).save(png, "PNG", compress_level=1)
        self._blit("png", png.getvalue())

    def show_image(self, fname: str, unlink: bool = False) -> None:
        path = Path(fname)
        self._blit(path.suffix, path.read_bytes())
        if unlink:
            path.unlink()

    def set_geometry(self, var: dict[str, Any]) -> None:
        """Takes effect when the server next starts."""
        if "model" not in var:
            raise ValueError("A geometry needs a `model`, such as cylinder.")
        rospy.set_param(self.get_fullname("geom"), var)

    def set_binary_exr(self, path: str) -> None:
        """Takes effect when the server next starts."""
        rospy.set_param(self.get_fullname("p2g"), xmlrpc.client.Binary(Path(path).read_bytes()))

    def _call(self, service: str, kind: type, *arguments: Any) -> Any:
        return rospy.ServiceProxy(self.get_fullname(service), kind)(*arguments)

    def _blit(self, extension: str, data: bytes) -> None:
        image = FreemoVRCompressedImage(format=extension, data=data)
        self._call("blit_compressed_image", srv.BlitCompressedImage, image)

    def _ask(self, service: str, parameter: str, afresh: bool) -> dict[str, Any]:
        if afresh or service not in self._known:
            try:
                self._known[service] = json.loads(self._call(service, srv.GetDisplayInfo).info_json)
            except rospy.ServiceException:
                if not self._falls_back:
                    raise
                self._known[service] = rospy.get_param(self.get_fullname(parameter))
        return self._known[service]

    def _virtual_display(self, name: str) -> dict[str, Any]:
        by_name = {part["id"]: part for part in self.get_virtual_displays()}
        if name not in by_name:
            raise KeyError(f"{self.name} has the virtual displays {list(by_name)}, not {name!r}.")
        return by_name[name]

    def _await_mode(self, mode: str) -> None:
        """The original server answers before it has switched."""
        switched = threading.Event()
        topic = self.get_fullname("stimulus_mode")
        subscriber = rospy.Subscriber(
            topic, String, lambda m: switched.set() if m.data == mode else None
        )
        try:
            if not switched.wait(_PATIENCE_S):
                raise rospy.ROSException(f"{self.name} is not in {mode}. Does another node set it?")
        finally:
            subscriber.unregister()


class RenderFrameSlave:
    """Saves frames one by one. Remap the server's `/pose` to `~pose`."""

    def __init__(self, dsc: DisplayServerProxy) -> None:
        self.dsc = dsc
        self.path_pub = latched(dsc.get_fullname("capture_frame_to_path"), ROSPath)
        self.pose_pub = latched(dsc.get_fullname("pose"), Pose)
        self.cam_pub = latched(
            dsc.get_fullname("trackball_manipulator_state"), TrackballManipulatorState
        )

    def set_pose(
        self,
        msg: Pose | None = None,
        x: float | None = None,
        y: float | None = None,
        z: float | None = None,
    ) -> None:
        if msg is None and None in (x, y, z):
            raise ValueError("Give a Pose, or all of x, y and z.")
        _deliver(self.pose_pub, msg or Pose(Point(x, y, z), Quaternion(w=1)))

    def set_view(self, msg: TrackballManipulatorState) -> None:
        _deliver(self.cam_pub, msg)

    def render_frame(self, frame: str, posemsg: Pose | None = None) -> str:
        """As in the original, `posemsg` is not used: call `set_pose` first."""
        path = Path(frame).absolute()
        if path.exists():
            raise FileExistsError(f"{path} exists already. Choose another name.")
        self.path_pub.publish(str(path))
        if not _comes_true(path.exists):
            raise ValueError(f"{path} was not saved. The log of {self.dsc.name} says why.")
        return frame


class StimulusSlave:
    """Puts one server into a mode. Subclass it to add that stimulus's topics."""

    def __init__(self, dsc: DisplayServerProxy, stimulus: str) -> None:
        self.dsc = dsc
        dsc.set_mode(stimulus)


class OSGFileStimulusSlave(StimulusSlave):
    """Shows one model. Remap the server's three topics to its private names."""

    def __init__(self, dsc: DisplayServerProxy, stimulus: str = "StimulusOSGFile") -> None:
        self._filename = latched(dsc.get_fullname("stimulus_filename"), String)
        self._pose = latched(dsc.get_fullname("model_pose"), Pose)
        self._scale = latched(dsc.get_fullname("model_scale"), Vector3)
        super().__init__(dsc, stimulus)

    def set_model_filename(self, fname: str) -> None:
        _deliver(self._filename, String(fname))

    def set_model_origin(self, xyz: tuple[float, float, float]) -> None:
        _deliver(self._pose, Pose(Point(*xyz), Quaternion(w=1)))

    def set_model_scale(self, xyz: tuple[float, float, float]) -> None:
        _deliver(self._scale, Vector3(*xyz))


def _deliver(publisher: rospy.Publisher, message: Any) -> None:
    """Gives it a head start on the request for a frame, which travels on another topic."""
    if not _comes_true(publisher.get_num_connections):
        raise rospy.ROSException(
            f"Nothing listens to {publisher.resolved_name}. Remap the server's topic to that name."
        )
    publisher.publish(message)
    time.sleep(0.02)


def _comes_true(condition: Any) -> bool:
    deadline_s = time.monotonic() + _PATIENCE_S
    while not condition():
        if rospy.is_shutdown() or time.monotonic() > deadline_s:
            return False
        time.sleep(0.005)
    return True
