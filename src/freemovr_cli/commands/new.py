"""`freemovr new`: starts an experiment, a world or a rig from a template."""

import keyword
import re
import shlex
import sys
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Annotated, Any, Literal

import typer

import freemovr
from freemovr.errors import InputError, suggestion
from freemovr_cli.common import JsonOption, print_result

_TEMPLATES = Path(__file__).parents[1] / "data" / "templates"
Starter = Literal["experiment", "world", "rig"]


def command(
    kind: Annotated[Starter, typer.Argument(help="What to start.")],
    name: Annotated[str, typer.Argument(help="Its name, such as near_or_far.")],
    out: Annotated[Path | None, typer.Option(help="The new folder. NAME by default.")] = None,
    like: Annotated[str, typer.Option(help="For a rig: the built-in rig to copy.")] = "flycave",
    from_original: Annotated[
        Path | None,
        typer.Option(
            metavar="CONDITIONS.yaml",
            help="For an experiment: convert a condition file of the original FreemoVR's.",
        ),
    ] = None,
    assets: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="Where its images, models and drawings are. Repeatable."),
    ] = None,
    from_video: Annotated[
        Path | None,
        typer.Option(metavar="VIDEO", help="For a rig: make its one camera this overhead video."),
    ] = None,
    width_m: Annotated[
        float | None,
        typer.Option(help="What the video spans from left to right, where the animals are."),
    ] = None,
    species: Annotated[
        Literal["fly", "fish", "mouse"] | None,
        typer.Option(case_sensitive=False, help="What the video's animals are most like."),
    ] = None,
    frame_rate: Annotated[
        float | None,
        typer.Option(min=1, max=10_000, help="Frames a second as filmed, if the video's differ."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Start an experiment, a world or a rig in a new folder. A plugin comes with a test."""
    from freemovr.plumbing.drafts import filling
    from freemovr.recording import require_unused

    if (from_original and kind != "experiment") or (assets and not from_original):
        raise InputError(
            "Write it as: freemovr new experiment NAME --from-original FILE --assets DIR"
        )
    of_video = from_video, width_m, species
    if (any(of_video) or frame_rate) and (kind != "rig" or None in of_video):
        raise InputError(
            "Write it as: freemovr new rig NAME --from-video VIDEO --width-m METRES "
            "--species fly|fish|mouse"
        )
    if from_video and like != "flycave":
        raise InputError("A rig comes from a video or from a built-in one. Leave out --like.")
    name = _rig_name(name) if kind == "rig" or from_original else _plugin_name(name, kind)
    folder = out or Path(name)
    require_unused(folder)
    told: dict[str, Any] = {}
    if from_original:
        from freemovr_experiment.converting.conversion import convert

        told = asdict(convert(from_original, name, assets or ()))
        files = {place: text.encode() for place, text in told.pop("files").items()}
    elif from_video and species and width_m is not None:
        from freemovr_cli.video_rig import video_rig

        files = {"rig.yaml": video_rig(name, from_video, width_m, species, frame_rate).encode()}
    else:
        files = _rig_files(name, like) if kind == "rig" else _plugin_files(kind, name)
    with filling(folder):
        for missing in told.get("missing", ()):
            (folder / missing).parent.mkdir(parents=True, exist_ok=True)
        for relative, content in files.items():
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            (folder / relative).write_bytes(content)
    main_file = shlex.quote(str(folder / ("rig.yaml" if kind == "rig" else next(iter(files)))))
    steps = [f"freemovr check {main_file}"]
    if from_video:
        given = f"{shlex.quote(str(from_video))} --rig {main_file}"
        steps = [f"freemovr tune {given}", f"freemovr track {given} --out tracks.braid"]
    if kind != "rig" and not from_original:
        steps.append(f"pytest {shlex.quote(str(folder))}")
    if kind == "experiment":
        steps.append(
            f"freemovr simulate flycave --experiment {main_file} --animal fly --seconds 20 "
            "--out rehearsal.braid"
        )
    if as_json:
        print_result({"folder": folder, "files": sorted(files), "next": steps, **told}, as_json)
    else:
        if told:
            done, total = len(told["converted"]), len(told["converted"]) + len(told["left_out"])
            print(f"Converted {done} of {total} conditions.", *told["notes"], sep="\n  ")
        then = "Next" if from_video else f"Edit {main_file}, then"
        print(f"Wrote {', '.join(sorted(files))} in {folder}. {then}:")
        print("\n".join(f"  {step}" for step in steps))


def _rig_name(given: str) -> str:
    """It stays as typed, since the next command will name the same folder."""
    if not re.fullmatch(r"\w[\w .-]{0,59}", given):
        raise InputError(
            f"{given!r} cannot be a name. Use at most 60 letters, digits, spaces, - and _, "
            "and give the folder with --out."
        )
    return given


def _plugin_name(given: str, kind: Starter) -> str:
    """`NearOrFar`, `near-or-far` and `near_or_far.py` all become `near_or_far`."""
    from freemovr.plugins import Plugins, snake_case

    name = "_".join(filter(None, re.split(r"[-_\s]+", snake_case(given.removesuffix(".py")))))
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name):
        raise InputError(
            f"{given!r} cannot be a name. Start with a letter, use at most 60 of a-z, 0-9 and _, "
            "and give the folder with --out."
        )
    base = freemovr.Experiment if kind == "experiment" else freemovr.World
    if (
        keyword.iskeyword(name)
        or keyword.iskeyword(_class_name(name))
        or name in sys.stdlib_module_names
        or name.startswith("test_")
        or ((spec := find_spec(name)) and spec.origin)
        or _class_name(name) in freemovr.__all__
        or name in Plugins().all(base)
    ):
        raise InputError(f"The name {name!r} is taken. Choose another, such as my_{name}.")
    return name


def _class_name(name: str) -> str:
    return name.title().replace("_", "")


def _plugin_files(kind: Starter, name: str) -> dict[str, bytes]:
    templates = {
        f"{name}.py": _TEMPLATES / kind / "plugin.py.in",
        f"test_{name}.py": _TEMPLATES / kind / "test.py.in",
        "pyproject.toml": _TEMPLATES / "pyproject.toml.in",
    }
    words = {"name": name, "Name": _class_name(name)}
    return {
        file: Template(path.read_text()).substitute(words).encode()
        for file, path in templates.items()
    }


def _rig_files(name: str, like: str) -> dict[str, bytes]:
    from freemovr.rig import RIG_FILE_NAME, built_in_rigs

    rigs = built_in_rigs()
    if like not in rigs:
        raise InputError(f"--like: there is no built-in rig {like!r}. {suggestion(like, rigs)}")
    source = rigs[like].parent
    files = {str(f.relative_to(source)): f.read_bytes() for f in source.rglob("*") if f.is_file()}
    files[RIG_FILE_NAME] = re.sub(
        rb"(?m)^name:.*$", f'name: "{name}"'.encode(), files[RIG_FILE_NAME], count=1
    )
    return files
