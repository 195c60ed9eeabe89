"""The patch of the frame that a photodiode or a camera reads the frame count from."""

from display_server.renderer import Patch
from freemovr.rig.displays import PhotodiodeSettings
from freemovr.scene.scene import DisplayInfo


def photodiode_patches(
    settings: PhotodiodeSettings, display: DisplayInfo, count: int
) -> list[Patch]:
    size_px = settings.size_px
    settings.require_fit(*display)
    top_px = 0 if settings.corner.startswith("top") else display.height_px - size_px
    lefts_px = [bit * size_px for bit in range(settings.bits)]
    if settings.corner.endswith("right"):
        lefts_px = [display.width_px - size_px - left_px for left_px in lefts_px]
    return [
        (left_px, top_px, size_px, size_px, float(count >> bit & 1))
        for bit, left_px in enumerate(lefts_px)
    ]
