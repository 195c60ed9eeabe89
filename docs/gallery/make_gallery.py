"""Renders the pictures of docs/worlds.md.

python docs/gallery/make_gallery.py [FOLDER]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image, ImageDraw, ImageFont

from display_server import Renderer
from display_server.views import panorama_directions
from freemovr import Moment, Partner, Pose, World
from freemovr.plugins import plugin_name
from freemovr.projection import ProjectorMap, Response
from freemovr.rig.displays import RenderingSettings
from freemovr_plugins import worlds

WIDTH_PX = 320
EYE_M = (0.1, -0.05, 0.4)


def examples(folder: Path) -> list[World]:
    """One of each built-in world, set up to be seen from EYE_M. Their files go in `folder`."""
    trimesh.creation.torus(0.2, 0.06).export(folder / "ring.obj", include_normals=True)
    card = Image.new("RGB", (240, 120), "midnightblue")
    ImageDraw.Draw(card).text((120, 60), "FreemoVR", "gold", ImageFont.load_default(44), "mm")
    card.save(folder / "card.png")
    return [
        worlds.Blank(),
        worlds.Post(diameter_m=0.04),
        worlds.TexturedCylinder(rotation_rad={"rate": 0.3}),
        worlds.Grating(period_deg=30, speed_deg_per_s=40),
        worlds.FloorGrating(profile="square", period_m=0.3, speed_m_per_s=0.1),
        worlds.StarField(count=600, diameter_m=0.04, velocity_m_per_s=(-0.5, 0, 0)),
        worlds.LoomingDisc(azimuth_deg=40, elevation_deg=20, half_size_over_speed_s=0.0185),
        worlds.CheckeredFloors(
            floors=[
                worlds.Floor(z_m=0.2, check_m=0.15, upper_m=(0.1, 5)),
                worlds.Floor(z_m=-0.4, check_m=0.15),
            ]
        ),
        worlds.ModelFile(
            file=folder / "ring.obj",
            position_m=(0.45, 0, 0.2),
            background=0.1,
            heading_rad={"rate": 1},
            light_towards=(-1, 1, 2),
        ),
        worlds.Picture(file=folder / "card.png", centre_m=(0.3, -0.05, 0.4)),
        worlds.VirtualFish(
            length_m=0.5,
            x_m=EYE_M[0] + 0.2,
            y_m=EYE_M[1],
            z_m=EYE_M[2],
            heading_rad=1.6,
            circle_radius_m=0,
        ),
        worlds.Layers(
            stripes=worlds.Grating(frequency_hz=2, mean=0.7, contrast=0.4),
            loom=worlds.LoomingDisc(azimuth_deg=-40, half_size_over_speed_s=0.0185),
        ),
        worlds.Agents(shape="fish", size_m=0.15),
        worlds.PartnerFish(length_m=0.22),
        worlds.AngleGrid(spacing_deg=30, line_deg=1),
        worlds.ProjectorPattern(pattern="gray_code", bit=4),
    ]


def moment(time_s: float) -> Moment:
    rng = np.random.default_rng(0)
    shoal = {
        "positions_m": rng.normal(EYE_M, (0.5, 0.5, 0.2), (150, 3)),
        "velocities_m_per_s": rng.normal((0.1, 0.1, 0), (0.03, 0.03, 0), (150, 3)),
    }
    partner = Partner("b", Pose.from_heading((0.25, 0.0, 0.38), 1.3))
    return Moment(time_s, time_s, Pose(EYE_M), arrays=shoal, partners=(partner,))


def main(out: Path) -> None:
    # A projector whose pixels lie all round the eye, with the gamma of a monitor.
    points_m = panorama_directions(WIDTH_PX) + EYE_M
    projector = ProjectorMap(points_m, np.ones(points_m.shape[:2]), Response((2.2, 2.2, 2.2)))
    rendering = RenderingSettings(cube_px=WIDTH_PX // 2, antialias=True)
    with tempfile.TemporaryDirectory() as folder, Renderer(projector, rendering) as renderer:
        for world in examples(Path(folder)):
            renderer.draw_world(world, moment(1.0))
            picture = Image.fromarray(renderer.read_pixels())
            picture.save(out / f"{plugin_name(type(world))}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
