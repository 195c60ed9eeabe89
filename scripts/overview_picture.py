"""Draws the README's picture: a frame of video, the head that was found in it, and its view.

python scripts/overview_picture.py VIDEO RECORDING FRAME docs/pictures/overview.jpg

The recording is what docs/guides/your-video.md tracks from that video.
"""

import sys
from itertools import islice

import matplotlib.pyplot as plt
import numpy as np

from display_server import Renderer
from display_server.views import pinhole_directions
from freemovr import Cylinder, Light, Pose, Recording, Rectangle, Scene, Texture
from freemovr.formats import open_movie
from freemovr.projection import ProjectorMap
from freemovr.rig.displays import RenderingSettings

VIEW_DEG, EYE_HEIGHT_M, CLOSE_PX, TRAIL_FRAMES = 100, 0.04, 56, 150
POSTS = {"#e6553a": (-22, 0.2), "#f2b134": (8, 0.33), "#2a7fba": (31, 0.25)}
"""By colour: each one's bearing in degrees, and its distance in metres."""


def view_from(eye: Pose, posts_m: dict[str, np.ndarray]) -> np.ndarray:
    scene = Scene()
    scene.background, scene.ambient = "#cfe6f7", 0.65
    scene.add(Light(towards=(-1, 1, 1), colour=0.45))
    checks = np.kron([[235, 150], [150, 235]], np.ones((64, 64))).astype(np.uint8)
    scene.add(Rectangle(size_m=(4, 4), texture=Texture(checks), texture_repeat=(40, 40)))
    for colour, base_m in posts_m.items():
        scene.add(Cylinder(base_m, diameter_m=0.04, height_m=0.14, colour=colour))
    points_m = eye.apply(pinhole_directions(640, 480, VIEW_DEG))
    light = ProjectorMap(points_m, np.ones(points_m.shape[:2]))
    with Renderer(light, RenderingSettings(cube_px=2048, antialias=True)) as renderer:
        renderer.draw(scene, eye)
        return renderer.read_pixels()


def main(video: str, folder: str, frame: int, out: str) -> None:
    recording = Recording(folder)
    camera, heads = recording.cameras.cameras[0], recording["heads"].set_index("frame")
    image = next(islice(open_movie(video), frame, None))[1]
    head = Pose(*(heads.loc[frame, keys] for keys in (["x", "y", "z"], ["qx", "qy", "qz", "qw"])))
    posts_m = {
        colour: head.apply(away_m * np.array([np.cos(angle), np.sin(angle), 0]))
        for colour, (degrees, away_m) in POSTS.items()
        for angle in [np.radians(degrees)]
    }
    figure, (whole, close, seen) = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
    trail_px = camera.project(heads.loc[frame - TRAIL_FRAMES : frame, ["x", "y", "z"]].to_numpy())
    for axes in whole, close:
        axes.imshow(image, cmap="gray", vmin=0, vmax=220, interpolation="bicubic")
    whole.plot(*trail_px.T, color="white", linewidth=1)
    for colour, base_m in posts_m.items():
        whole.plot(*camera.project(base_m), "o", color=colour, markersize=9)
    (x, y), ahead_px = trail_px[-1], camera.project(head.apply((0.06, 0, 0)))
    close.annotate("", ahead_px, (x, y), arrowprops={"color": "#ff3b30", "width": 2})
    close.plot(x, y, "o", color="#ff3b30")
    close.set(xlim=(x - CLOSE_PX * 4 / 3, x + CLOSE_PX * 4 / 3), ylim=(y + CLOSE_PX, y - CLOSE_PX))
    seen.imshow(view_from(Pose((0, 0, EYE_HEIGHT_M)) @ head, posts_m))
    titles = "A real mouse, among virtual posts", "Its tracked head", "The world from its eyes"
    for axes, title in zip((whole, close, seen), titles, strict=True):
        axes.set_title(title, fontsize=15)
        axes.set_axis_off()
    figure.savefig(out, dpi=110, pil_kwargs={"quality": 88})


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4])
