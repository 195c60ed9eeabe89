"""Monitors, and the choice of window.

Under Wayland a window is Xwayland's, whose "flips" are stamped when the compositor asks for the
next frame. Wayland's presentation times are out of reach, since Debian 12's GLFW speaks only X11.
"""

import fcntl
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from freemovr.errors import SetupError
from freemovr.rig.displays import WindowSettings
from freemovr_engine_cpp import engine


class Trouble(NamedTuple):
    news: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.news} {self.remedy}"


SYNC_VARIABLE = "__GL_SYNC_DISPLAY_DEVICE"
"""NVIDIA's driver times all of a process's swaps by one monitor, which this names."""

ON_WAYLAND = Trouble(
    "This is a Wayland session. Its compositor shows each frame later than the driver says, so "
    "when frames are shown is not known.",
    'Log out, and choose an X11 session at log-in: under the cog, "GNOME on Xorg", "Ubuntu on '
    'Xorg" or "Plasma (X11)". Where none is offered, install Xfce and choose that.',
)
COMPOSITED = Trouble(
    "A compositor stands between the window and the screen, so when frames are shown is not known.",
    "Run it full screen with no other window over it, or turn the desktop's compositor off.",
)
MAY_IDLE = Trouble(
    "The desktop did not take the request to stay awake. The X server will not blank the screen, "
    "but the desktop might.",
    "Turn off blanking, locking and suspending in the desktop's settings.",
)

_connected: list[str | None] = []


class Monitor(NamedTuple):
    name: str
    width_px: int
    height_px: int
    refresh_hz: int


def monitors(x_display: str | None = None) -> list[Monitor]:
    """The primary one comes first."""
    if not _connected:
        if x_display:
            os.environ["DISPLAY"] = x_display  # GLFW takes it from nowhere else
    elif x_display not in (None, _connected[0]):
        raise SetupError(
            f"window.x_display is {x_display}, but this process already uses {_connected[0]}. "
            "Give each X display a process of its own."
        )
    found = [Monitor(*fields) for fields in engine.monitors()]
    _connected[:] = _connected or [os.environ.get("DISPLAY")]
    return found


def require_monitor(settings: WindowSettings, name: str) -> None:
    """A window that names no monitor would otherwise open on another projector."""
    if name not in (monitor.name for monitor in monitors(settings.x_display)):
        raise SetupError(f"Monitor {name}, which this display was on, is off. Switch it on.")


def wrong_monitor(settings: WindowSettings, device: str) -> Trouble | None:
    """If the driver times this window's swaps by another monitor."""
    own, followed = _monitor_of(settings), os.environ.get(SYNC_VARIABLE)
    others = {monitor.name for monitor in monitors(settings.x_display)} - {own}
    if own and followed in others and "NVIDIA" in device:
        return Trouble(
            f"Swaps follow the refresh of {followed}, not {own}, so when frames are shown is not "
            "known.",
            f"Unset {SYNC_VARIABLE}, and give each display a process of its own, as "
            "`freemovr latency --display NAME` does.",
        )
    return None


def on_wayland(x_display: str | None) -> bool:
    """Whether windows on that X display would be Xwayland's. It opens none."""
    try:
        return engine.is_xwayland(x_display or "")
    except SetupError:
        return x_display is None and "WAYLAND_DISPLAY" in os.environ


def darkness(state: engine.WindowState) -> Trouble | None:
    """Why the last frame was not seen."""
    if state.monitor_away:
        return Trouble(
            f"Monitor {state.monitor} is off, unplugged or being rearranged, so nothing is shown.",
            "The window returns when it does. If it is on and stays dark, run "
            f"`xrandr --output {state.monitor} --auto`.",
        )
    if state.blanked:
        return Trouble(
            "Another program blanked the screen, which has been woken again.", MAY_IDLE.remedy
        )
    return None


def mark_window(settings: WindowSettings) -> BinaryIO | None:
    """Lets other processes know of a window on that X display, until the file is closed."""
    if mark := _open_mark(settings):
        with suppress(OSError):  # no file is worth holding up a display
            fcntl.flock(mark, fcntl.LOCK_SH | fcntl.LOCK_NB)
    return mark


def any_window_open(settings: WindowSettings) -> bool:
    """Whether FreemoVR has one on that X display, in any process. True if there is no telling."""
    if mark := _open_mark(settings):
        with mark, suppress(OSError):
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return False
    return True


def _open_mark(settings: WindowSettings) -> BinaryIO | None:
    """Beside the X server's own lock, so that all users meet at it whatever their TMPDIR."""
    number = re.search(r":(\d+)", settings.x_display or os.environ.get("DISPLAY", ""))
    path = Path(f"/tmp/.freemovr-X{number[1] if number else ''}-windows")
    with suppress(OSError):
        path.touch(exist_ok=False)
        path.chmod(0o444)
    try:
        return path.open("rb")
    except OSError:
        return None


def _monitor_of(settings: WindowSettings) -> str | None:
    """None if it is absent, or if the window could be on any."""
    names = [monitor.name for monitor in monitors(settings.x_display)]
    if settings.monitor is None and settings.fullscreen and names:
        return names[0]
    return settings.monitor if settings.monitor in names else None


def window_options(
    settings: WindowSettings, title: str, width_px: int, height_px: int
) -> engine.WindowOptions:
    if monitor := _monitor_of(settings):
        os.environ.setdefault(SYNC_VARIABLE, monitor)  # before the driver loads and reads it
    return engine.WindowOptions(
        title=f"FreemoVR: {title}",
        monitor=settings.monitor or "",
        fullscreen=settings.fullscreen,
        decorated=settings.decorated,
        vsync=settings.vsync,
        left_px=settings.left_px,
        top_px=settings.top_px,
        width_px=width_px,
        height_px=height_px,
    )
