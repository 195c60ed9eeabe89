from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freemovr.arrays import Floats, Image, Records

def instruction_sets() -> list[str]: ...
def assign(gains: Floats) -> list[int]: ...
def format_csv(values: Floats, whole: Sequence[bool]) -> str: ...
def smooth(
    settings: TrackerSettings,
    cameras: Sequence[Camera],
    noise_px: Sequence[float],
    live: Floats,
    sightings: Floats,
) -> Floats: ...

class BodyTraits:
    def __init__(self, *fields: float) -> None: ...

class Expected:
    def __init__(
        self,
        plan: BodyTraits,
        length_px: float,
        least_length_px: float,
        area_px: float,
        contrast: float,
        animals: int,
    ) -> None: ...

class SceneCondition:
    restarts: int
    nudges: int
    nudged_px: tuple[float, float]
    clutter_px: int
    unlike: int
    pale: int

class Detector:
    images: int
    def __init__(
        self,
        watched: Image,
        threshold: int,
        sigmas: float,
        adaptation_frames: float,
        polarity: int,
        min_area_px: int,
        max_area_px: int,
        max_points: int,
        instruction_set: str,
        bodies: Expected | None,
    ) -> None: ...
    def find(self, image: Image) -> tuple[Records, Any, Any]: ...
    def take_upset(self) -> bool: ...
    def start(self, picture: Image, settled: bool) -> None: ...
    def background(self) -> NDArray[np.float32]: ...
    @property
    def condition(self) -> SceneCondition: ...

class WaterModel:
    def __init__(
        self,
        index: float,
        walls: Sequence[tuple[ArrayLike, ArrayLike, Sequence[tuple[float, float]]]],
        slack_m: float,
    ) -> None: ...

class Camera:
    def __init__(
        self,
        matrix: Floats,
        lens: Sequence[float] | None,
        width: int,
        height: int,
        water: WaterModel | None,
    ) -> None: ...
    def paths(self, point_m: ArrayLike, radius_m: float) -> list[tuple[int, Floats, float]]:
        """Each sight of a point: the wall, a 3 x 4 image_from_point, and the strength."""
    def project(self, point_m: ArrayLike) -> tuple[Floats, Floats]: ...

class TrackerSettings:
    def __init__(
        self,
        acceleration_m_per_s2: float,
        turn_s: float,
        speed_m_per_s: float,
        plane_z_m: float | None,
        pixel_noise_px: float,
        tolerance_px: float,
        body_length_m: float,
        max_unseen_s: float,
        min_cameras: int,
        min_eccentricity: float,
        animals: int | None,
        free_running: bool,
    ) -> None: ...

class Tracker:
    def __init__(
        self, settings: TrackerSettings, cameras: Sequence[Camera], first_obj_id: int
    ) -> None: ...
    def set_period(self, period_s: float) -> None: ...
    def recalibrate(self, cameras: Sequence[Camera]) -> int: ...
    def take_samples(self) -> Floats: ...
    def update(
        self,
        step_s: float,
        points: list[Records | None],
        shapes: list[Records | None],
        leads_s: Sequence[float],
    ) -> tuple[Records, Records, Records]: ...
    def update_many(
        self,
        steps_s: Floats,
        counts: NDArray[np.int64],
        leads_s: Floats,
        points: Records,
        shapes: Records | None,
    ) -> tuple[Records, Records, NDArray[np.int64], Records]: ...
    def tolerance_px(self, camera: int) -> float: ...
    def take_census(self) -> tuple[int, int, int, int, int, int]: ...
    def clear(self) -> None: ...
    def noise_px(self, camera: int) -> float: ...
    def take_discrepancies(
        self, camera: int, moving_px_per_s: float
    ) -> tuple[int, int, float, float]: ...

class Fate(Enum):
    FRAMED = 0
    ALONE = 1
    LATE = 2
    AMENDED = 3
    SKIPPED = 4
    FAILED = 5

class Attendance:
    used: int
    late: int
    missing: int
    present: bool
    absences: int
    changed_at_frame: int

class Physique:
    def __init__(
        self,
        length_m: float,
        speck_px: float,
        speck_radii_m: Floats,
        half_widths_m: Floats,
        half_heights_m: Floats,
        opacities: Floats,
    ) -> None: ...

class Vantage:
    def __init__(
        self,
        *,
        camera: Camera,
        centre_m: Floats,
        focal_px: float,
        fold_px: float,
        width: int,
        height: int,
        clear_to_m: NDArray[np.float32] | None,
        floor_level: float,
        animal_level: float,
        threshold: float,
        min_area_px: int,
        max_area_px: int,
        max_points: int,
        traits: BodyTraits | None,
    ) -> None: ...

class Sketcher:
    def __init__(
        self,
        physique: Physique,
        vantages: Sequence[Vantage],
        blur_px: float,
        noise_levels: float,
        exposure_s: float,
        seed: int,
    ) -> None: ...
    def sketch(
        self,
        bodies: Sequence[Sequence[float]],
        spines_m: Sequence[NDArray[np.complex128]],
        exposed: Sequence[bool],
    ) -> tuple[list[int], Records, Records]: ...

class Viewpoint:
    def __init__(
        self, camera: Camera, axis: NDArray[np.float64], focal_px: float, fold_px: float
    ) -> None: ...

class Film:
    def __init__(
        self,
        floor: NDArray[np.uint8],
        clear_to_m: NDArray[np.float32] | None,
        blur_px: float,
        exposure_s: float,
    ) -> None: ...
    def paint(
        self,
        viewpoint: Viewpoint,
        ellipsoids_m: NDArray[np.float64],
        links: Sequence[tuple[float, int, int]],
        soft_m: float,
        level: float,
        strength: float,
        velocity_m_per_s: Sequence[float],
        wall: int,
        shown: Sequence[bool],
        /,
    ) -> None: ...
    def shine(self, left: int, top: int, spot: NDArray[np.float64], levels: float, /) -> None: ...
    def keep(self) -> None: ...
    def develop(self, noise: NDArray[np.int8], /) -> NDArray[np.uint8]: ...

class Loop:
    def __init__(
        self,
        detectors: Sequence[Detector | None],
        tracker: Tracker | None,
        names: Sequence[str],
        period_s: float,
        max_wait_s: float | None,
        patient: bool,
        live: bool,
    ) -> None: ...
    def put(
        self,
        parcel: object,
        camera: int,
        frame: int,
        exposure_s: float,
        received_s: float,
        clock: str,
        due_at: float,
        image: Image | None,
        found: object,
    ) -> None: ...
    def take(self) -> list[tuple[Any, ...]]: ...
    def put_frame(
        self,
        frame: int,
        exposure_s: float,
        received_s: float,
        due_at: float,
        counts: Sequence[int],
        points: Records,
        shapes: Records,
    ) -> None: ...
    def take_frames(self) -> list[tuple[Any, ...]]: ...
    def serve(self) -> None: ...
    def stop(self) -> None: ...
    def advance(self, now: float) -> None: ...
    def flush(self) -> None: ...
    def connect(self, socket: int, turn: int) -> None: ...
    def wait(self, timeout_s: float) -> bool: ...
    def attendance(self) -> list[Attendance]: ...
