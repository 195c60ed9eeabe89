"""See the headers in native/ for what each of these does."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

_Numbers: TypeAlias = Sequence[float]
_Table: TypeAlias = np.ndarray | None
_Result = TypeVar("_Result")

FIRST_LIGHT: int

class Layer(Enum):
    SOLID = 0
    BLENDED = 1
    DOTS = 2
    SKY = 3

class Program:
    def __init__(self, vertex: str, fragment: str, /) -> None: ...

class Texture:
    def __init__(
        self, smooth: bool, wraps: Sequence[int], srgb: bool, anisotropy: float
    ) -> None: ...
    def set_image(self, rgba: NDArray[np.uint8], /) -> None: ...

class Placement:
    def __init__(self, position_m: _Numbers, xyzw: _Numbers, scale: _Numbers, /) -> None: ...

class NodeChange:
    def __init__(self, placement: Placement | None, visible: bool, /) -> None: ...

class Node:
    def __init__(self) -> None: ...
    def add(self, child: Node, /) -> None: ...
    def place(self, position_m: _Numbers, xyzw: _Numbers, scale: _Numbers, /) -> None: ...
    def set_visible(self, visible: bool, /) -> None: ...
    def set_layer(self, layer: Layer, /) -> None: ...
    def set_program(self, program: Program, /) -> None: ...
    def set_uniform(self, name: str, values: _Numbers, /) -> None: ...
    def set_texture(self, name: str, unit: int, texture: Texture, /) -> None: ...
    def set_mesh(
        self,
        vertices_m: np.ndarray,
        normals: _Table,
        uv: _Table,
        colours: _Table,
        triangles: np.ndarray,
        reach_m: float,
        /,
    ) -> None: ...
    def set_vertices(self, vertices_m: np.ndarray, normals: _Table, /) -> None: ...
    def share_mesh(self, owner: Node, /) -> None: ...
    def add_stand_in(self, coarse: Node, max_px: float, /) -> None: ...
    def set_instances(self, rows: np.ndarray, /) -> None: ...
    def set_dots(self, rows: np.ndarray, angular: bool, /) -> None: ...
    def set_light(self, index: int, place: _Numbers, colour: _Numbers, /) -> None: ...
    def set_lighting(self, lights: int, ambient: _Numbers, /) -> None: ...

class BufferDots(Node):
    def show(self, buffer: int, count: int, angular: bool, /) -> None: ...

class Model(Node):
    node_names: list[str]
    animations_s: dict[str, float]
    moves_by_itself: bool
    files: list[str]
    warnings: list[str]
    def __init__(self, path: bytes, stand_in: bytes, y_up: bool) -> None: ...
    @staticmethod
    def survives(path: bytes, stand_in: bytes, /) -> bool: ...
    def pose(
        self, elapsed_s: float, times_s: Mapping[str, float], changes: Mapping[str, NodeChange], /
    ) -> None: ...
    def set_opacity(self, opacity: float, /) -> None: ...

def monitors() -> list[tuple[str, int, int, int]]: ...
def is_xwayland(x_display: str, /) -> bool: ...

class WindowState:
    monitor: str
    monitor_away: bool
    blanked: bool
    on_xwayland: bool
    may_idle: bool

class WindowOptions:
    def __init__(
        self,
        title: str,
        monitor: str,
        fullscreen: bool,
        decorated: bool,
        vsync: bool,
        left_px: int,
        top_px: int,
        width_px: int,
        height_px: int,
    ) -> None: ...

class Response:
    def __init__(
        self, gamma: _Numbers, table: Sequence[_Numbers], red_max: bool, lifted: bool = False
    ) -> None: ...

class Quality:
    def __init__(self, cube_px: int, samples: int, deep: bool, soft: bool = False) -> None: ...

class Viewpoint:
    def __init__(self, position_m: _Numbers, xyzw: _Numbers, eye_on_map_m: _Numbers, /) -> None: ...

class DrawnCube:
    width: int
    height: int
    deep: bool
    half_px: float
    centres_px: list[list[float]]
    eye_m: list[float]
    size_bytes: int

class Renderer:
    window_size_px: list[int]
    window_state: WindowState
    flip: tuple[int, int] | None
    device: str
    def __init__(self, window: WindowOptions | None, near_m: float) -> None: ...
    def configure(
        self,
        frame: int,
        response: Response,
        quality: Quality,
        walls: Sequence[Sequence[_Numbers]] = (),
    ) -> None: ...
    def set_map(
        self, frame: int, points_and_weights: np.ndarray, streaks: _Table = None
    ) -> None: ...
    def compile(self, program: Program, /) -> None: ...
    def upload(self, root: Node, /) -> None: ...
    def draw(
        self,
        frame: int,
        roots: Sequence[Node],
        viewpoint: Viewpoint,
        background: _Numbers,
        elapsed_s: float,
        /,
    ) -> None: ...
    def draw_cube(
        self,
        frame: int,
        roots: Sequence[Node],
        viewpoint: Viewpoint,
        background: _Numbers,
        elapsed_s: float,
        /,
    ) -> DrawnCube: ...
    def copy_cube(self, frame: int, cube: DrawnCube, buffer: int, /) -> None: ...
    def fill_frame(self, frame: int, buffer: int, /) -> None: ...
    def make_buffer(self, size_bytes: int, /) -> int: ...
    def free_buffer(self, buffer: int, /) -> None: ...
    def read_floats(self, buffer: int, count: int, /) -> NDArray[np.float32]: ...
    def while_current(self, action: Callable[[], _Result], /) -> _Result: ...
    def overlay(
        self,
        frame: int,
        root: Node | None,
        patches: Sequence[tuple[int, int, int, int, float]],
        /,
    ) -> None: ...
    def is_composited(self) -> bool: ...
    def finish(self) -> None: ...
    def present(self, frame: int, /) -> bool: ...
    def read(self, frame: int, /) -> NDArray[np.uint8]: ...
