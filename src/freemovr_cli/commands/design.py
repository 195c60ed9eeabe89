"""`freemovr design`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from freemovr.errors import InputError
from freemovr_cli.common import JsonOption, RigArgument, progress
from freemovr_cli.plan_options import SeedOption
from freemovr_cli.recording_options import print_brief

_COMPARED = ("tracking_mm_p95", "arena_tracking_mm_p95", "untracked_percent", "animal_px_p5")


def command(
    rig: RigArgument,
    place: Annotated[
        bool, typer.Option("--place", help="Move and aim the cameras, and choose their lenses.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The page, NAME-design.html by default. With --place, a new folder or .yaml file "
            "for the new rig."
        ),
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(min=1, help="Of the rehearsal that it measures. By default 15 to 60."),
    ] = None,
    seed: SeedOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Map how well a rig would track and show, before it is built, and name its weakest part."""
    from freemovr.plumbing.drafts import require_writable
    from freemovr.recording.rig_copy import write_rig
    from freemovr.rig import RIG_FILE_NAME, load_rig
    from freemovr_design import design_rig, place_cameras

    chosen = load_rig(rig, tuned=False)
    options: dict[str, Any] = {"seconds": seconds, "seed": seed}
    if not place:
        page = out or Path(f"{chosen.name.replace('/', '-')}-design.html")
        print_brief(design_rig(chosen, page, **options), as_json)
        return
    if out is None:
        raise InputError("--place writes a new rig. Name a folder for it with --out.")
    file = out if out.suffix.lower() in (".yaml", ".yml") else out / RIG_FILE_NAME
    require_writable(file)
    with progress("Placing the cameras") as advance:
        placed = place_cameras(chosen, seed, advance)
    write_rig(placed, file)
    before = design_rig(chosen, **options)
    result = design_rig(load_rig(file), file.with_name(f"{file.stem}-design.html"), **options)
    if not chosen.cameras.mounts:
        result["notes"].append(
            "The rig file has no cameras.mounts, so cameras stayed at the heights that they had, "
            "within the outline of them and the arena. Check that none is in a projector's light."
        )
    if guessed := [name for name in placed.cameras.nominal if name not in chosen.cameras.nominal]:
        result["alerts"].append(
            f"The lenses of {', '.join(guessed)} are for the `pixel_um` in the new rig, which is a "
            "guess. Before you buy them, scale each focal length to your own pixels."
        )
    if not any(result[key] < before[key] for key in _COMPARED[:3]):
        result["alerts"].append("The new places are no better than the old. Keep the old rig.")
    cameras = {
        name: sheet.model_dump(exclude_none=True) for name, sheet in placed.cameras.nominal.items()
    }
    earlier = {f"before_{key}": before[key] for key in _COMPARED}
    print_brief({"rig": str(file), **result, **earlier, "cameras": cameras}, as_json)
