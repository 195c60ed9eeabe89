"""`freemovr run`."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from freemovr.errors import InputError
from freemovr_cli import plan_options, run_options
from freemovr_cli.common import JsonOption, PluginsOption, RigArgument, print_result


def command(
    rig: RigArgument,
    experiment: plan_options.ExperimentOption,
    out: plan_options.OutOption,
    animal: Annotated[
        str | None, typer.Option(help="Simulate the cameras and this animal.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(help="Stop after this long.")] = None,
    seed: Annotated[
        int | None,
        typer.Option(help="Decides every random choice. By default one is drawn, and recorded."),
    ] = None,
    condition: plan_options.ConditionOption = None,
    conditions: plan_options.ConditionsOption = None,
    settings: plan_options.SetOption = None,
    animal_settings: plan_options.AnimalSetOption = None,
    subject: plan_options.SubjectOption = None,
    plugins: PluginsOption = None,
    master: run_options.MasterOption = None,
    namespace: run_options.NamespaceOption = "",
    windows: run_options.WindowsOption = None,
    dashboard: run_options.DashboardOption = None,
    paused: Annotated[
        bool, typer.Option("--paused", help="Wait for Start on the dashboard.")
    ] = False,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Carry on with the recording in --out, and its schedule."),
    ] = False,
    launch_file: Annotated[
        bool, typer.Option("--launch-file", help="Run nothing: print a file for roslaunch.")
    ] = False,
    bag: Annotated[bool, typer.Option("--bag", help="Record a rosbag too.")] = False,
    video: plan_options.VideoOption = None,
    link: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=ADDRESS:PORT", help="A linked rig. Give each, this one too."),
    ] = None,
    own_name: Annotated[
        str, typer.Option("--as", metavar="NAME", help="Which of the linked rigs this is.")
    ] = "",
    as_json: JsonOption = False,
) -> None:
    """Run an experiment on a rig, over ROS. Ctrl-C ends it cleanly."""
    from freemovr.plan import Link
    from freemovr.settings import validate
    from freemovr_rig.graph import RunOptions
    from freemovr_rig.launcher import run_rig, whole_launch_file
    from freemovr_rig.link_socket import meet

    plan = plan_options.make_plan(
        rig,
        experiment,
        animal=animal,
        seconds=seconds,
        seed=_seed_for(out, resume=resume) if seed is None else seed,
        condition=condition,
        conditions=conditions,
        settings=settings,
        animal_settings=animal_settings,
        subject=subject,
        plugin_paths=plugins,
    )
    options = RunOptions(
        out,
        headless=animal is not None if windows is None else not windows,
        bag=bag,
        video=video,
        resume=resume,
        paused=paused,
        namespace=namespace,
        dashboard=run_options.dashboard_parameters(dashboard),
    )
    if link or own_name:
        rigs = plan_options.key_values("--link", link)
        plan = plan.changed(link=validate(Link, {"name": own_name, "rigs": rigs}, "--link"))
        if animal:
            raise InputError(
                "Simulated animals are linked in one process. Use `simulate --linked`."
            )
        if not launch_file:
            plan = meet(plan, seed_chosen=resume or seed is not None)
        elif seed is None:
            raise InputError("Linked rigs' launch files need the same --seed. Give one.")
    if launch_file:
        print(whole_launch_file(plan, options), end="")
    else:
        print_result(run_rig(plan, options, master) | {"seed": plan.seed}, as_json)


def _seed_for(out: Path, *, resume: bool) -> int:
    """Or every night would have the same order."""
    from freemovr.formats.manifest import read_manifest

    return read_manifest(out).get("plan", {}).get("seed", 0) if resume else secrets.randbelow(10**9)
