"""The state of the original's display server, and its frames. Use it from one thread."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from display_server import Renderer
from display_server.renderer import Shot
from display_server.stage import Stage
from display_server.views import screen_bounds
from freemovr.arrays import Image
from freemovr.errors import InputError
from freemovr.formats.display_config import p2g_or_texture
from freemovr.formats.geom import surface_from_geom
from freemovr.formats.original_stimuli import CUDA_STAR_PX, MODES
from freemovr.geometry.pose import Pose
from freemovr.plumbing.textfiles import parse_json
from freemovr.projection import Response
from freemovr.surfaces import Surface
from freemovr.world import Moment, World
from freemovr_rig.original.config import ServerConfig
from freemovr_rig.original.conventions import Trackball
from freemovr_rig.original.folders import AllowedFolders
from freemovr_rig.original.free_flight import Drum, Edge, StarOptions, Stars, StarsAndPost, Stripes
from freemovr_rig.original.stimuli import Blit, OneModel, Osg, Osg2, Stimulus

STANDBY, BLIT = "StimulusStandby", "Stimulus2DBlit"


class Server:
    """A method that raises has changed nothing."""

    def __init__(
        self,
        renderer: Renderer,
        config: ServerConfig,
        folders: AllowedFolders,
        warn: Callable[[str], None],
    ) -> None:
        self.renderer, self.folders, self._warn = renderer, folders, warn
        self._surface, self._p2g = config.surface, config.p2g
        self.blit = Blit(self._new_stage())
        self.osg = Osg(self._new_stage(), folders, warn)
        self.osg2 = Osg2(self._new_stage(), folders, warn)
        self.osg_file = OneModel(self._new_stage(), folders, warn)
        self.drum = Drum(self._new_stage(), folders, warn)
        self.drum_and_model = Drum(self._new_stage(), folders, warn)
        self.stripes = Stripes(self._new_stage(), folders, warn)
        common = folders, warn, renderer.rendering.cube_px
        on_white = StarOptions(colour=(0, 0, 0), background=(1, 1, 1))
        self.stars = Stars(self._new_stage(), *common, StarOptions())
        self.stars_and_post = StarsAndPost(self._new_stage(), *common, on_white)
        self.cuda_stars = Stars(self._new_stage(), *common, StarOptions(CUDA_STAR_PX, cuda=True))
        self.edge = Edge(self._new_stage())
        stimuli = (
            *(Stimulus(self._new_stage()), self.blit, self.osg, self.osg2, self.osg_file),
            *(self.drum, self.drum_and_model, self.stripes),
            *(self.stars, self.stars_and_post, self.cuda_stars, self.edge),
        )
        self._stimuli = dict(zip(MODES, stimuli, strict=True))
        self.mode = STANDBY
        self.eye = Pose()
        """Any thread may set it."""
        centre_m, size_m = screen_bounds(renderer.projector_map)
        self.set_trackball(Trackball.around(centre_m, 2 * size_m))

    def set_mode(self, mode: str) -> None:
        if mode not in self._stimuli:
            known = ", ".join(self._stimuli)
            raise InputError(f"there is no mode {mode!r:.80}. Choose from: {known}.")
        self._stimuli[mode].prepare()
        self.mode = mode

    def show_image(self, image: Image) -> None:
        self.blit.show(image)
        self.mode = BLIT

    def set_trackball(self, trackball: Trackball) -> None:
        self.renderer.camera = trackball.camera()
        self.trackball = trackball

    def set_gamma(self, gamma: float) -> None:
        self._respond(Response((gamma,) * 3, red_max=self._response.red_max))

    def set_red_max(self, red_max: bool) -> None:
        self._respond(replace(self._response, red_max=bool(red_max)))

    def set_p2g(self, name: str) -> None:
        """As in the original, gamma goes back to 1 and red_max to off."""
        before = self._response
        self._calibrate(self.folders.find(name), self._surface, Response())
        if before.gamma != (1, 1, 1) or before.red_max or before.table is not None:
            self._warn("A new p2g file sets gamma to 1 and red_max to false. Send them again.")

    def set_geometry(self, text: str) -> None:
        geom = parse_json(text, "its JSON")
        if isinstance(geom, dict) and isinstance(geom.get("filename"), str):
            geom["filename"] = str(self.folders.find(geom["filename"]))
        surface = surface_from_geom(geom, "its JSON", Path())
        if self._p2g is None:
            raise InputError("only a p2g calibration fits any screen. Edit the rig file instead.")
        self._calibrate(self._p2g, surface, self._response)

    def advance(self, now_s: float) -> None:
        """Call it before a frame's messages, with the time since the server started."""
        for stimulus in self._stimuli.values():
            stimulus.advance(now_s)

    def draw(self) -> None:
        stimulus, eye = self._stimuli[self.mode], self.eye
        moment = Moment(stimulus.now_s, stimulus.now_s, eye)
        self.renderer.shoot(Shot(stimulus.stage, moment, stimulus.posed(eye)))

    def read_frame(self) -> Image:
        """What the window shows."""
        return self.renderer.read_view(self.renderer.view, self.renderer.display.width_px)

    @property
    def _response(self) -> Response:
        return self.renderer.projector_map.response

    def _respond(self, response: Response) -> None:
        self.renderer.set_projector_map(self.renderer.projector_map.with_light(response=response))

    def _calibrate(self, p2g: Path | bytes, surface: Surface | None, response: Response) -> None:
        if surface is None:
            raise InputError("a p2g file needs the screen's shape. Add `screen` to the rig file.")
        _, *size_px = self.renderer.display
        found = p2g_or_texture(p2g).projector_map(surface, response).resized(*size_px)
        if not found.on_screen.any():
            raise InputError("no pixel would light that screen. Check its texture coordinates.")
        self.renderer.set_projector_map(found)
        self._p2g, self._surface = p2g, surface

    def _new_stage(self) -> Stage:
        return self.renderer.worlds.get(object(), World(), 0).stage
