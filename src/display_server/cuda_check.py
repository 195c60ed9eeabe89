"""Before CUDA draws for an animal, each of its paths must agree with its twin on a small case."""

from functools import cache

import numpy as np

from display_server import views
from display_server.stage import Stage
from freemovr import Dots, EndlessDots, Scene, Sky, Texture
from freemovr.errors import SetupError
from freemovr.geometry.pose import Pose
from freemovr.geometry.refraction import Layer, Tank, Wall
from freemovr.scene.objects import UNTURNED
from freemovr_engine_cpp import engine
from freemovr_engine_cpp.cuda.backend import Backend, DeviceDots
from freemovr_engine_cpp.cuda.card import starting
from freemovr_engine_cpp.walls import wall_rows

MAX_LEVELS = 2
MAX_ROW_ERROR = 1e-5
_WIDTH_PX, _CUBE_PX, _DOTS = 90, 32, 300
_EYE_M = (0.2, -0.1, 0.15)
_TABLE = np.linspace(0, 1, 33)[:, None] ** (0.9, 1.0, 1.1)
# Parallel, since the twins may round a tie between two walls differently.
_TANK = Tank(
    (
        Wall("surface", (0.0, 0.0, 0.4), (0.0, 0.0, 1.0)),
        Wall("floor", (0.0, 0.0, -0.3), (0.0, 0.0, -1.0), (Layer(0.1, 1.5),)),
    )
)
# Gamma, table, red_max, and whether the cube is deep.
_RESPONSES = (
    ((1.0, 1.0, 1.0), None, False, False),
    ((2.2, 2.0, 1.8), _TABLE, False, True),
    ((1.0, 1.0, 1.0), None, True, True),
)


def require_agreement(renderer: engine.Renderer, cuda: Backend, frame: int) -> None:
    """It takes the engine's frame of that number for its own."""
    with starting():
        check = _Check(renderer, cuda, frame)
        for response in _RESPONSES[::-1]:
            check.warp(*response)
        check.warp(*_RESPONSES[0], _TANK)
        check.dots()


class _Check:
    def __init__(self, renderer: engine.Renderer, cuda: Backend, frame: int) -> None:
        self._renderer, self._cuda, self._frame = renderer, cuda, frame
        self._programs, self._rng = cache(engine.Program), np.random.default_rng(0)
        directions = views.panorama_directions(_WIDTH_PX)
        weight = self._rng.uniform(0.2, 0.9, directions.shape[:2])
        self._points = np.dstack([directions, weight]).astype(np.float32)
        self._points[:5, :20] = np.nan
        self._streaks = np.zeros_like(self._points)
        self._streaks[-12:, :, :3] = 0.2, -0.1, 0.05
        self._streaks[:, 30:60, 3] = 0.05

    def warp(
        self,
        gamma: tuple[float, ...],
        table: np.ndarray | None,
        red_max: bool,
        deep: bool,
        tank: Tank | None = None,
    ) -> None:
        # Far from black, where gamma would magnify the rounding in OpenGL's own filter.
        scene = Scene()
        scene.add(Sky(texture=Texture(self._rng.integers(110, 230, (6, 12, 3), np.uint8))))
        response = engine.Response(gamma, () if table is None else table.tolist(), red_max, True)
        walls, quality = wall_rows(tank), engine.Quality(_CUBE_PX, 0, deep)
        self._renderer.configure(self._frame, response, quality, walls.tolist())
        self._renderer.set_map(self._frame, self._points, self._streaks)
        projector = self._cuda.kernels.projector(
            self._points, self._streaks, gamma, table, red_max, walls
        )
        # CUDA goes first, so that it cannot pass on the pixels that its twin left.
        self._cuda.draw(*self._view(scene, None), projector)
        self._compare_frames("warp", scene)

    def dots(self) -> None:
        random, on_card = self._rng.random, self._cuda.kernels.cupy.asarray
        # Doubles on the card, so that CuPy compiles the checks of a World's arrays now.
        columns = 2 * random((_DOTS, 3)) - 1, 1 + 9 * random(_DOTS), random((_DOTS, 4))
        positions_m, diameters_deg, colours = map(on_card, columns)
        scene = Scene()
        for dots in (
            Dots(positions_m, diameter_deg=diameters_deg, colours=colours, opacity=0.5),
            Dots(columns[0][:20], diameter_m=0.1, scale=1.5, opacity=0.5),
            EndlessDots(
                random((_DOTS, 3)), radius_m=1.5, centre_m=(7, -2, 1), diameter_m=0.1, opacity=0.5
            ),
        ):
            self._compare_rows(scene.add(dots))
        self._renderer.draw(*self._view(scene, self._cuda))
        self._compare_frames("picture of dots", scene)

    def _compare_rows(self, dots: Dots | EndlessDots) -> None:
        shown = DeviceDots(self._cuda)
        shown.show(dots)
        rows, expected = shown.read(self._renderer), dots.rows()
        rows = rows[rows[:, 3] != 0]
        if rows.shape != expected.shape:
            raise self._refusal(f"placed {len(rows)} {dots}, and the CPU {len(expected)}")
        if not (error := np.abs(rows - expected).max()) <= MAX_ROW_ERROR:
            raise self._refusal(f"placed {dots} up to {error:.2g} from the CPU's")

    def _compare_frames(self, path: str, scene: Scene) -> None:
        drawn = self._renderer.read(self._frame).astype(int)
        self._renderer.draw(*self._view(scene, None))
        if (levels := np.abs(drawn - self._renderer.read(self._frame)).max()) > MAX_LEVELS:
            raise self._refusal(f"drew a {path} up to {levels} grey levels from OpenGL's")

    def _view(
        self, scene: Scene, cuda: Backend | None
    ) -> tuple[int, list[engine.Node], engine.Viewpoint, tuple[float, ...], float]:
        self._stage = Stage(scene, self._programs, 1.0, cuda)  # its buffers last while it does
        self._stage.sync(Pose(_EYE_M), 0.0)
        for program in self._stage.uncompiled:
            self._renderer.compile(program)
        viewpoint = engine.Viewpoint(_EYE_M, UNTURNED, _EYE_M)
        return self._frame, [self._stage.root], viewpoint, (0.2, 0.2, 0.2), 0.0

    def _refusal(self, difference: str) -> SetupError:
        return SetupError(
            f"CUDA failed its self-check: the {self._cuda.kernels.card.name} {difference}. "
            "Use --backend gl (rendering.backend in a rig file), and report this message."
        )
