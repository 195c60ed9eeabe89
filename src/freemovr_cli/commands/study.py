"""`freemovr study`."""

from pathlib import Path
from typing import Annotated

import typer

from freemovr_cli.common import JsonOption, PluginsOption, progress
from freemovr_cli.recording_options import TrustOption, print_brief


def command(
    recordings: Annotated[list[Path], typer.Argument(help="The recordings' folders.")],
    out: Annotated[Path, typer.Option(help="A new folder, or that of an earlier study.")],
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY",
            help="Group by this fact of the subject, such as genotype, or by this parameter of "
            "the conditions. Repeatable. By default, `condition`.",
        ),
    ] = None,
    unit: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            help="The fact that names the unit of replication, or `recording`. By default the "
            "subject's id, and else the recording.",
        ),
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(help="Compare with this group, condition or treatment. Repeatable."),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GRADE",
            help="Leave out trials of this grade, or `none`. Repeatable. By default, poor and "
            "unknown.",
        ),
    ] = None,
    facts: Annotated[
        Path | None,
        typer.Option(help="A table of facts about the subjects, with a column `recording`."),
    ] = None,
    align: Annotated[
        list[str] | None,
        typer.Option(
            metavar="EVENT",
            help="Align responses to this trigger, output or input, to `sound`, or to each "
            "trial's `start`. Repeatable.",
        ),
    ] = None,
    window_s: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="BEFORE AFTER", help="Seconds around an event. By default, 0.5 1."),
    ] = None,
    saccade_deg_per_s: Annotated[
        float | None, typer.Option(help="The rate of turn that a saccade reaches. By default, 300.")
    ] = None,
    moving_m_per_s: Annotated[
        float | None,
        typer.Option(help="No turn is measured below it. By default, 5% of the arena a second."),
    ] = None,
    trust_plugins: TrustOption = False,
    plugins: PluginsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare groups and conditions across recordings: effects, figures and methods."""
    from freemovr_analysis.grades import EXCLUDED
    from freemovr_analysis.pooling.cohort import SACCADE_DEG_PER_S, WINDOW_S, Cohort
    from freemovr_analysis.pooling.writing import require_free, write_study

    require_free(out)
    with progress("Reading the recordings") as advance:
        cohort = Cohort(
            recordings,
            by or "condition",
            unit=unit,
            reference=reference or (),
            exclude=exclude or EXCLUDED,
            facts=facts,
            align=align or (),
            window_s=window_s or WINDOW_S,
            saccade_deg_per_s=SACCADE_DEG_PER_S if saccade_deg_per_s is None else saccade_deg_per_s,
            moving_m_per_s=moving_m_per_s,
            trust_plugins=trust_plugins,
            plugins=plugins or (),
            progress=advance,
        )
    result = write_study(cohort, out)
    print_brief(result, as_json)
    if not as_json and len(rows := cohort.effects[cohort.effects.trials == cohort.shown]):
        rows = rows.drop(columns=["trials", "factor", "p", "test"])
        print(rows.loc[:, (rows != "").any()].to_string(index=False, float_format="{:.3g}".format))
