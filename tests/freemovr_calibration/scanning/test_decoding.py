"""The decoder against a camera whose view of the projector is a known formula."""

import cv2
import numpy as np
import pytest

from freemovr.errors import InputError
from freemovr.formats.pictures import save_image
from freemovr_calibration.scanning.decoding import complaint, decode
from freemovr_calibration.scanning.folder import Take
from freemovr_calibration.scanning.sequence import Patterns

SEQUENCE = Patterns(width=200, height=150, period_px=12, ramps="none")


def projector_px(x, y):
    return 20 + 0.9 * x + 0.2 * y + 3e-4 * x * y, 140 - 0.1 * x - 0.85 * y


def film(folder, gamma=2.2, white=150, ambient=40, mixed=0.0):
    rng, (y, x) = np.random.default_rng(0), np.indices((120, 160), np.float32)
    before = 0
    for number, pattern in enumerate(SEQUENCE.images()):
        light = cv2.remap(np.float32(pattern / 255) ** gamma, *projector_px(x, y), cv2.INTER_LINEAR)
        seen, before = (1 - mixed) * light + mixed * before, light
        image = white * cv2.GaussianBlur(seen, (0, 0), 0.7) + ambient * x / 160
        image = np.rint(image + rng.normal(0, 2, x.shape)).clip(0, 255)
        save_image(folder / f"{number:03}.png", image.astype(np.uint8))
    return Take("beamer", "eye", folder, SEQUENCE)


@pytest.mark.parametrize(
    ("gamma", "white", "ambient"), [(1, 150, 0), (2.8, 150, 40), (2.2, 40, 180)]
)
def test_finds_pixels_to_a_fraction_whatever_the_gamma_and_ambient_light(
    tmp_path, gamma, white, ambient
):
    (decoded,) = decode(film(tmp_path, gamma, white, ambient))
    seen = decoded.sightings
    misses_px = seen.projector_px - np.column_stack(projector_px(*seen.camera_px.T))
    assert len(seen) > 650 and complaint(decoded) is None
    assert np.abs(misses_px.mean(0)).max() < 0.02
    assert np.percentile(np.abs(misses_px), 99) < 0.15
    assert np.median(seen.white) == pytest.approx(white, rel=0.02)


def test_saturation_is_named(tmp_path):
    (decoded,) = decode(film(tmp_path, white=400))
    assert "eye's images of beamer are saturated" in complaint(decoded)


def test_a_slow_projector_is_blamed_but_not_a_screen_that_is_seen_from_its_edge(tmp_path):
    (smeared,) = decode(film(tmp_path / "slow", mixed=0.6))
    assert "longer --settle" in complaint(smeared)
    take = film(tmp_path / "edge")
    for path, image in zip(sorted(take.path.iterdir()), list(take.images()), strict=True):
        sliver = cv2.resize(image, (160, 5), interpolation=cv2.INTER_AREA)
        save_image(path, np.pad(sliver, ((60, 55), (0, 0))))
    (edge_on,) = decode(take)
    assert not len(edge_on.sightings) and complaint(edge_on) is None


def test_a_missing_image_is_an_error(tmp_path):
    take = film(tmp_path)
    (tmp_path / "007.png").unlink()
    with pytest.raises(InputError, match=f"holds {SEQUENCE.count - 1} images, but beamer showed"):
        decode(take)


def test_a_movie_gives_what_its_images_give(tmp_path):
    take = film(tmp_path / "eye")
    movie = cv2.VideoWriter(
        str(tmp_path / "eye.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 5, (160, 120), False
    )
    for image in take.images():
        movie.write(image)
    movie.release()
    (from_movie,) = decode(Take("beamer", "eye", tmp_path / "eye.avi", SEQUENCE))
    assert from_movie.sightings.projector_px == pytest.approx(
        decode(take)[0].sightings.projector_px
    )
