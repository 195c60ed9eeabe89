"""Drives one projector by the original FreemoVR's topics and services."""

from display_server import Renderer, monitors
from display_server.drivers import RealDriver
from display_server.presenter import Presenter
from display_server.probing import Behaviour, probe
from freemovr.rig.displays import WindowSettings
from freemovr_rig import ros
from freemovr_rig.original.config import VIEWS, allowed_folders, load_config, parse_flags
from freemovr_rig.original.folders import AllowedFolders, data_folders
from freemovr_rig.original.node import ServerNode
from freemovr_rig.original.server import Server
from freemovr_rig.original.shared_phase import SharedPhase

USUAL_HZ, THROTTLED_HZ = 60.0, 10.0


def main() -> None:
    flags = parse_flags(ros.myargv()[2:])
    stopping = ros.join("display_server")
    try:
        private = ros.get_param("~", {})
        config = load_config(flags, private, ros.get_name())
        folders = AllowedFolders(allowed_folders(flags, private, config), data_folders())
        for note in config.notes:
            ros.logwarn(note)
        rendering, window = config.rendering, None if flags.pbuffer else config.window
        if flags.cubemap_resolution is not None:
            rendering = rendering.changed(cube_px=flags.cubemap_resolution)
        with Renderer(config.projector_map, rendering, window, ros.get_name()) as renderer:
            renderer.view = VIEWS[flags.mode]
            server = Server(renderer, config, folders, ros.logwarn)
            node = ServerNode(server, config, not (flags.config or private.get("config")))
            rate_hz = THROTTLED_HZ if flags.throttle else config.refresh_hz or _monitor_hz(window)
            driver = RealDriver(renderer, window is not None)
            vsync = bool(window and window.vsync and not flags.throttle)
            behaviour = probe(driver, vsync) if window else Behaviour("headless")
            presenter = Presenter(driver, behaviour, rate_hz, _say, window=renderer)
            started_s = ros.get_time()
            phase = SharedPhase(server, started_s, flags.slave)
            while not (stopping.is_set() or ros.is_shutdown() or driver.closed):
                presenter.begin()
                server.advance(ros.get_time() - started_s)
                node.apply_messages()
                phase.exchange()
                server.draw()
                presenter.show()
                node.frame_shown()
            node.close()
    finally:
        ros.leave()


def _monitor_hz(window: WindowSettings | None) -> float:
    """The fastest one's: vsync holds a window on a slower one back."""
    rates_hz = [monitor.refresh_hz for monitor in monitors(window.x_display)] if window else []
    return max(rates_hz, default=0) or USUAL_HZ


def _say(level: str, message: str) -> None:
    (ros.loginfo if level == "info" else ros.logwarn)(message)
