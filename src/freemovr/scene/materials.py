"""Textures and custom GLSL."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import ArrayLike

from freemovr.arrays import Image
from freemovr.errors import InputError, suggestion
from freemovr.scene import values
from freemovr.scene.posable import Posable, Posed

MAX_TEXTURE_PX = 16384
MAX_SHADER_TEXTURES = 8
GLSL_TYPES = {1: "float", 2: "vec2", 3: "vec3", 4: "vec4", 9: "mat3", 16: "mat4"}
SHADER_INPUTS = ("point_m", "local_m", "direction", "normal", "eye_m", "uv", "values", "elapsed_s")
Repeat = bool | Literal["mirror"]


def read_image(source: Path | BinaryIO, name: object) -> np.ndarray:
    from PIL import ImageOps

    from freemovr.formats.pixels import open_picture

    formats = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "PPM", "TGA", "WEBP")
    try:
        with open_picture(source, str(name), formats) as file:
            if max(file.size) > MAX_TEXTURE_PX:
                raise InputError(
                    f"{name}: a side is over {MAX_TEXTURE_PX} pixels. Make it smaller."
                )
            image = ImageOps.exif_transpose(file)
            if image.mode == "F":
                return np.asarray(image)
            if image.mode.startswith("I"):  # converting would clip 16 bits to 8
                return np.asarray(image) / 65535
            return np.asarray(image.convert("RGBA"))
    except InputError:
        raise
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(
            f"{name}: not an image that can be read ({error}). Save it again as a PNG."
        ) from None


def rgba_image(source: Any) -> Image:
    if isinstance(source, str | Path):
        source = read_image(path := values.existing_file(source), path)
    given = np.asarray(source)
    given = given[..., None] if given.ndim == 2 else given
    if given.ndim != 3 or given.shape[2] not in (1, 3, 4) or not given.size:
        raise InputError(f"needs the shape (H, W), (H, W, 3) or (H, W, 4), not {given.shape}.")
    if max(given.shape) > MAX_TEXTURE_PX:
        raise InputError(f"has a side over {MAX_TEXTURE_PX} pixels. Make it smaller.")
    if given.dtype != np.uint8:
        if not 0 <= given.min() <= given.max() <= 1:
            raise InputError("must hold uint8 levels, or else numbers from 0 to 1.")
        given = np.rint(given * 255.0).astype(np.uint8)
    image = np.full((*given.shape[:2], 4), 255, np.uint8)
    for channel in range(max(given.shape[2], 3)):
        image[..., channel] = given[..., channel % given.shape[2]]
    image.flags.writeable = False
    return image


def _repeats(value: Any) -> Any:
    if isinstance(value, tuple | list):
        along_u, along_v = map(_repeats, value)
        return along_u, along_v
    if isinstance(value, str) and value != "mirror":
        raise InputError(f"must be True, False or 'mirror', not {value!r}.")
    return value if isinstance(value, str) else bool(value)


class Texture(Posable):
    """An image from a file or an array, with row 0 on top, at v = 1.

    Its levels are linear light. Pass `srgb=True` for a photograph.
    """

    image = Posed(rgba_image)
    path: Path | None
    smooth: bool
    repeat: Repeat | tuple[Repeat, Repeat]
    """For both axes, or for u and for v."""
    srgb: bool

    def __init__(
        self,
        image: str | Path | ArrayLike,
        *,
        smooth: bool = True,
        repeat: Repeat | tuple[Repeat, Repeat] = True,
        srgb: bool = False,
    ) -> None:
        self.image = image
        self.path = values.existing_file(image) if isinstance(image, str | Path) else None
        self.smooth, self.srgb = bool(smooth), bool(srgb)
        self.repeat = self.checked("repeat", _repeats, repeat)


def _uniform(value: Any) -> tuple[float, ...]:
    """Matrices go column by column, as GLSL keeps them."""
    if isinstance(value, int | float):
        return (values.number(value),)
    if isinstance(value, tuple) and 1 <= len(value) <= 4 and set(map(type, value)) == {float}:
        return values.numbers(value, len(value))
    array = np.asarray(value, float)
    if array.shape not in ((), (1,), (2,), (3,), (4,), (3, 3), (4, 4)):
        raise InputError(f"must be a number, 2 to 4 numbers, a matrix or a Texture: {array.shape}.")
    return values.numbers(array.T.ravel().tolist(), array.size)


class Shader(Posable):
    """GLSL 3.30 that defines `vec4 shade(vec4 colour)`, `vec3 displace(vec3 vertex_m)` or both.

    `uniforms` are declared for you, and `shader[name] = value` changes one. `reach_m` is the
    furthest that `displace` moves a vertex; with it, shapes out of view are skipped.
    """

    uniforms: Posed[Mapping[str, tuple[float, ...]]] = Posed(dict)
    textures: Mapping[str, Texture]
    fragment: str
    vertex: str
    reach_m: float
    blend: bool

    def __init__(
        self,
        fragment: str = "",
        vertex: str = "",
        *,
        uniforms: Mapping[str, Any] | None = None,
        reach_m: float | None = None,
        blend: bool = False,
    ) -> None:
        for source, function in ((fragment, "vec4 shade"), (vertex, "vec3 displace")):
            if source and not re.search(function.replace(" ", r"\s+") + r"\s*\(", source):
                raise InputError(f"Shader: its source must define `{function}(...)`. Add that.")
        given = dict(uniforms or {})
        for name in given:
            if not re.fullmatch(r"(?!gl_|osg_|fvr_)[A-Za-z]\w*", name) or name in SHADER_INPUTS:
                raise InputError(f"Shader: a uniform cannot be named {name!r}. Rename it.")
        self.textures = {name: item for name, item in given.items() if isinstance(item, Texture)}
        if len(self.textures) > MAX_SHADER_TEXTURES:
            raise InputError(f"Shader: it may have at most {MAX_SHADER_TEXTURES} textures.")
        self.uniforms = {
            name: self.checked(name, _uniform, value)
            for name, value in given.items()
            if name not in self.textures
        }
        self.fragment, self.vertex, self.blend = fragment, vertex, bool(blend)
        if reach_m is None:
            self.reach_m = np.inf if vertex else 0.0
        else:
            self.reach_m = abs(self.checked("reach_m", values.number, reach_m))

    def __getitem__(self, name: str) -> Any:
        if name in self.textures:
            return self.textures[name]
        if name not in self.uniforms:
            known = [*self.uniforms, *self.textures]
            raise InputError(f"Shader: it has no uniform {name!r}. {suggestion(name, known)}")
        held = self.uniforms[name]
        return held[0] if len(held) == 1 else held

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(self[name], Texture):
            raise InputError(f"Shader: {name} is a Texture. Set shader[{name!r}].image instead.")
        held = self.checked(name, _uniform, value)
        if len(held) != len(self.uniforms[name]):
            raise InputError(f"Shader: {name} must stay a {GLSL_TYPES[len(self.uniforms[name])]}.")
        self.uniforms = {**self.uniforms, name: held}
