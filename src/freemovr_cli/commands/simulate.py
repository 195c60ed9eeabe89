"""`freemovr simulate`."""

from typing import Annotated

import typer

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
    as_json: JsonOption = False,
) -> None:
    """Rehearse an experiment with no hardware, in one process."""
    from freemovr_sim import simulate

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
        result = simulate(plan, out, video=video, draw_all=draw_all, progress=advance)
    print_result(result, as_json)
