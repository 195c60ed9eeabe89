"""`freemovr simulate`."""

from typing import Annotated

import typer

from freemovr.errors import InputError
from freemovr_cli import plan_options
from freemovr_cli.common import JsonOption, PluginsOption, RigArgument, print_result, progress


def command(
    rig: RigArgument,
    experiment: plan_options.ExperimentOption,
    animal: Annotated[str, typer.Option(help="The simulated animal; see `freemovr list`.")],
    seconds: Annotated[float, typer.Option(help="Simulated time.")],
    out: plan_options.OutOption,
    seed: plan_options.SeedOption = 0,
    condition: plan_options.ConditionOption = None,
    conditions: plan_options.ConditionsOption = None,
    settings: plan_options.SetOption = None,
    animal_settings: plan_options.AnimalSetOption = None,
    subject: plan_options.SubjectOption = None,
    plugins: PluginsOption = None,
    video: plan_options.VideoOption = None,
    draw_all: Annotated[
        bool, typer.Option("--draw-all", help="Draw every frame, even those that nothing reads.")
    ] = False,
    quick: Annotated[
        bool, typer.Option("--quick", help="Model the cameras' detections, and make no images.")
    ] = False,
    linked: Annotated[
        int | None, typer.Option(help="Link this many copies of the rig, each with an animal.")
    ] = None,
    link_delay: Annotated[
        float | None, typer.Option(help="The link's delay in seconds. By default 0.001.")
    ] = None,
    link_cut: Annotated[
        list[str] | None,
        typer.Option(metavar="START:END", help="Cut the link between these seconds. Repeatable."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Rehearse an experiment with no hardware, in one process."""
    from freemovr_sim import linking, simulate

    if linked is None and (link_cut or link_delay is not None):
        raise InputError("--link-delay and --link-cut are for linked rigs. Add --linked 2.")

    plan = plan_options.make_plan(
        rig,
        experiment,
        animal=animal,
        seconds=seconds,
        seed=seed,
        condition=condition,
        conditions=conditions,
        settings=settings,
        animal_settings=animal_settings,
        subject=subject,
        plugin_paths=plugins,
    )
    with progress("Simulating") as advance:
        if linked is None:
            result = simulate(
                plan, out, video=video, draw_all=draw_all, quick=quick, progress=advance
            )
        else:
            result = linking.simulate_linked(
                plan,
                out,
                linked,
                delay_s=linking.DELAY_S if link_delay is None else link_delay,
                cuts_s=list(map(_span_s, link_cut or ())),
                video=video,
                draw_all=draw_all,
                quick=quick,
                progress=advance,
            )
    print_result(result, as_json)


def _span_s(text: str) -> tuple[float, float]:
    try:
        start_s, end_s = map(float, text.split(":"))
    except ValueError:
        raise InputError(f"--link-cut {text}: write it in seconds, as in 3:5.") from None
    return start_s, end_s
