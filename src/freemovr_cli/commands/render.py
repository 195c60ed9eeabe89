"""`freemovr render`."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from freemovr.errors import InputError
from freemovr_cli.common import BackendOption, JsonOption, PluginsOption, print_result, warn

Triple = tuple[float, float, float]
ViewName = Literal["projector", "panorama", "cube_map", "overview", "world"]


def command(
    config: Annotated[
        str, typer.Argument(help="A rig file, a built-in rig, or an original display config.")
    ],
    out: Annotated[Path, typer.Option(help="The PNG file to write.")],
    scene: Annotated[Path | None, typer.Option(help="A model file to show.")] = None,
    world: Annotated[str | None, typer.Option(help="Or the name of a World.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A parameter of the World. Repeatable."),
    ] = None,
    eye: Annotated[
        Triple | None,
        typer.Option(metavar="X Y Z", help="In metres. By default, the rig's resting eye."),
    ] = None,
    heading_deg: Annotated[float, typer.Option(help="The eye's, anticlockwise from +x.")] = 0.0,
    time_s: Annotated[float, typer.Option(help="Since the world began.")] = 0.0,
    seed: Annotated[int, typer.Option(min=0, help="The World's.")] = 0,
    background: Annotated[
        Triple | None,
        typer.Option(metavar="R G B", help="Behind --scene, from 0 to 1. Black by default."),
    ] = None,
    display: Annotated[str | None, typer.Option(help="Which one. By default, the first.")] = None,
    view: Annotated[
        ViewName,
        typer.Option(help="The projector's frame, or a debug view. A panorama is centred on +x."),
    ] = "projector",
    antialias: Annotated[bool | None, typer.Option(help="Overrides the rig's setting.")] = None,
    cube_px: Annotated[int | None, typer.Option(help="Overrides the rig's setting.")] = None,
    frames: Annotated[
        int | None,
        typer.Option(min=1, max=1_000_000, help="Also time this many frames, with the eye moving."),
    ] = None,
    backend: BackendOption = None,
    plugins: PluginsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw one projector's frame of a model or a World."""
    if (scene is None) == (world is None):
        raise InputError("Give either --scene FILE or --world NAME.")
    if world and background:
        raise InputError("--background is for --scene. A World has its own: change it with --set.")
    if scene and settings:
        raise InputError("--set is for --world. Leave it out with --scene.")
    if out.suffix.lower() != ".png":
        raise InputError(f"--out {out}: the frame is a PNG, so end its name in .png.")
    if not math.isfinite(heading_deg + time_s):
        raise InputError("--heading-deg and --time-s must be finite numbers.")

    from PIL import Image

    from display_server import still
    from freemovr import Moment, Pose, World
    from freemovr.plugins import Plugins
    from freemovr.plumbing.drafts import drafted
    from freemovr.settings import validate

    shown: World
    if world:
        known, given = Plugins(plugins or ()), still.parse_parameters(settings or ())
        shown = validate(known.find(World, world), given, f"--world {world}", plugins=known)
    else:
        given = {"path": scene, "background": background or "black"}
        shown = validate(still.SceneFile, given, "render")
    overrides = {"antialias": antialias, "cube_px": cube_px, "backend": backend}
    renderer, resting_eye_m, notes = still.open_renderer(
        config, display, **{key: value for key, value in overrides.items() if value is not None}
    )
    with renderer:
        pose = Pose.from_heading(eye or resting_eye_m, math.radians(heading_deg))
        moment = Moment(time_s, time_s, pose, seed)
        still.draw(renderer, shown, moment)
        image = renderer.read_view(view)
        warn(*notes, *renderer.warnings)
        with drafted(out, replace=True) as draft:
            Image.fromarray(image).save(draft, "PNG", compress_level=3)
        result: dict[str, Any] = {
            "out": str(out),
            "width_px": image.shape[1],
            "height_px": image.shape[0],
            "backend": renderer.rendering.backend,
            "device": renderer.device,
        }
        if frames:
            result |= still.time_frames(renderer, shown, moment, frames)
    print_result(result, as_json)
