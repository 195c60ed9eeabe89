"""`freemovr check`: finds the mistakes in rigs, plugins and conditions before an animal waits."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from freemovr.errors import FreemoVRError, InputError
from freemovr_cli.common import JsonOption, PluginsOption, print_result, warn
from freemovr_cli.plan_options import ConditionsOption, SetOption

if TYPE_CHECKING:
    from freemovr import Rig, World
    from freemovr_experiment.witness import Preview

Check = tuple[str, Callable[[], str]]
"""What is checked, and a function that sums it up or raises."""


def command(
    targets: Annotated[
        list[str],
        typer.Argument(help="Rigs, plugin files, experiments' YAML files, or names of any."),
    ],
    conditions: ConditionsOption = None,
    settings: SetOption = None,
    plugins: PluginsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check rigs, plugins and conditions. Plugins are tried on the rig given, or on flycave."""
    rigs = [target for target in targets if _is_rig(target)]
    others = [target for target in targets if target not in rigs]
    if (conditions or settings) and not others:
        raise InputError("--conditions and --set need an experiment. Name one to check.")
    results = []
    plugin_paths = [*(plugins or ()), *filter(_is_plugin_path, map(_expanded, others))]

    def attempt(label: str, check: Callable[[], str]) -> bool:
        try:
            results.append({"what": label, "ok": True, "message": check()})
        except FreemoVRError as error:
            results.append({"what": label, "ok": False, "message": str(error)})
        return bool(results[-1]["ok"])

    sound = [rig for rig in rigs if attempt(f"rig {rig}", partial(_check_rig, rig, plugin_paths))]
    for rig in sound if rigs else ["flycave"]:
        for target in others:
            try:
                for check in _plugin_checks(target, rig, plugins or [], conditions, settings):
                    attempt(*check)
            except FreemoVRError as error:
                results.append({"what": target, "ok": False, "message": str(error)})
    ok = all(result["ok"] for result in results)
    if as_json:
        print_result({"ok": ok, "checks": results}, as_json)
    else:
        for result in results:
            label = "ok   " if result["ok"] else "ERROR"
            typer.echo(f"{label} {result['what']}: {result['message']}", err=not result["ok"])
    raise typer.Exit(0 if ok else 1)


def _is_rig(target: str) -> bool:
    from freemovr.plumbing.textfiles import read_yaml
    from freemovr.rig import RIG_FILE_NAME, built_in_rigs

    path = Path(target).expanduser()
    if path.suffix.lower() not in (".yaml", ".yml"):
        return target in built_in_rigs() or (path / RIG_FILE_NAME).is_file()
    try:
        data = read_yaml(path)
    except InputError:
        return path.name == RIG_FILE_NAME
    return path.name == RIG_FILE_NAME or (
        isinstance(data, dict) and bool(data.keys() & {"arena", "cameras", "displays"})
    )


def _expanded(target: str) -> Path:
    return Path(target).expanduser()


def _is_plugin_path(path: Path) -> bool:
    return path.suffix == ".py" or path.is_dir()


def _check_rig(name: str, plugin_paths: list[Path]) -> str:
    from freemovr.projection import projector_maps
    from freemovr.recording.calibration_check import nominal_warning
    from freemovr.rig import load_rig
    from freemovr_cli.rig_checks import require_consistent

    rig = load_rig(name)
    require_consistent(rig)
    summary = (
        f"cameras {', '.join(rig.camera_system.names)}; displays {', '.join(projector_maps(rig))}"
    )
    if rig.detector.finder:
        from flydra_tracker.finder_review import too_slow
        from flydra_tracker.finding import try_finder
        from freemovr.plugins import Plugins

        took_s = try_finder(rig.detector, rig.camera_system, Plugins(plugin_paths))
        if took_s > (period_s := 1 / rig.cameras.frame_rate_hz):
            warn(too_slow(took_s, period_s))
        summary += f"; finder {rig.detector.finder.name}, {took_s * 1e3:.1f} ms an image"
    if rig.nominal_devices:
        summary += f"\nWarning: {nominal_warning(rig)}"
    if rig.tank:
        from freemovr.eye.outlook import as_text

        summary += f"\n{as_text(rig)}"
    return summary


def _plugin_checks(
    target: str, rig_name: str, paths: list[Path], conditions: Path | None, sets: list[str] | None
) -> Iterator[Check]:
    from freemovr import Experiment, Finder, World, load_rig
    from freemovr.plugins import Plugins
    from freemovr_experiment import load_experiment, rehearse

    rig, path = load_rig(rig_name), _expanded(target)

    def check_experiment(name: str) -> str:
        experiment, plugins = load_experiment(name, paths, conditions, sets)
        preview = rehearse(experiment, rig, plugins).preview
        return f"rehearsed {', '.join(experiment.conditions)} on {rig.name}{_found(preview, rig)}"

    if not _is_plugin_path(path):
        known = Plugins(paths)
        if target in known.all(World) and target not in known.all(Experiment):
            yield f"world {target}", partial(_check_world, known.find(World, target), rig)
        else:
            yield f"experiment {target}", partial(check_experiment, target)
        return
    known, paths, found = Plugins([*paths, path]), [*paths, path], False
    for file in Plugins([path]).files:
        for name, world in known.in_file(World, file).items():
            found = True
            yield f"world {name}", partial(_check_world, world, rig)
        for name in known.in_file(Experiment, file):
            found = True
            yield f"experiment {name}", partial(check_experiment, f"{file}:{name}")
        for name in known.in_file(Finder, file):  # type: ignore[type-abstract]
            found = True
            yield f"finder {name}", lambda: "loads; checking a rig that names it runs it"
    if not found:
        raise InputError(
            "it defines no World or Experiment, and no Finder. `freemovr new` writes one."
        )


def _check_world(kind: "type[World]", rig: "Rig") -> str:
    from freemovr import Layers, Moment, Pose
    from freemovr.plugins import explain
    from freemovr_experiment.witness import Preview

    required = [name for name, field in kind.model_fields.items() if field.is_required()]
    if required or kind is Layers:
        return f"loads; building it needs an experiment to give {', '.join(required) or 'layers'}"
    preview = Preview(rig)
    try:
        preview.look_at(kind(), Moment(0.0, 0.0, Pose(rig.resting_eye_m)), "By default")
    except Exception as error:
        raise InputError(explain(error)) from error
    return f"builds and poses{_found(preview, rig)}"


def _found(preview: "Preview", rig: "Rig") -> str:
    from freemovr.disk import virtual_bytes_per_s

    found = "".join(f"\nWarning: {warning}" for warning in preview.warnings)
    if (count := preview.virtual_animals) > 1:
        gb_per_hour = virtual_bytes_per_s(rig, count) * 3600 / 1e9
        found = f"; its {count} virtual animals take about {gb_per_hour:.2g} GB an hour{found}"
    return found
