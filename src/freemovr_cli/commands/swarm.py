"""`freemovr swarm`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from freemovr.errors import InputError
from freemovr_cli.common import JsonOption, print_result, progress

DEFAULT_SECONDS = 20.0


def command(
    rig: Annotated[
        str | None,
        typer.Argument(help="The rig whose arena to use: by default the scenario's, or flycave."),
    ] = None,
    scenario: Annotated[
        Path | None, typer.Option(help="A scenario to open. Without one, an example.")
    ] = None,
    count: Annotated[int | None, typer.Option(help="The number of agents.")] = None,
    preset: Annotated[str | None, typer.Option(help="fly or fish.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Decides every random choice.")] = 0,
    out: Annotated[
        Path | None, typer.Option(help="Where to save the scenario. By default swarm.yaml.")
    ] = None,
    video: Annotated[Path | None, typer.Option(help="Write this .webm file, with no view.")] = None,
    seconds: Annotated[
        float | None,
        typer.Option(help="Run this long with no view, and sum it up. A video's default is 20."),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The view's port. By default a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the view in the web browser.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Watch and shape a learning swarm in 3D, save it as a scenario, or film it."""
    from freemovr.swarm import Flock
    from freemovr_cli.swarm_view.scenarios import ScenarioFile, SpareCopy, opening_scenario

    chosen = opening_scenario(rig, scenario, count=count, preset=preset)
    file = ScenarioFile(out, opened=scenario)
    if video or seconds is not None:
        from freemovr_cli.swarm_view.headless import run_headless

        seconds = DEFAULT_SECONDS if seconds is None else seconds
        if not 0 < seconds <= 3600:
            raise InputError(f"--seconds must be above 0 and at most 3600, not {seconds:g}.")
        with progress("Swarming") as advance:
            result = run_headless(Flock(chosen, seed), seconds, video, advance)
        print_result(result | ({"scenario": str(file.save(chosen))} if out else {}), as_json)
        return

    import contextlib
    import threading
    import webbrowser

    from freemovr_cli.swarm_view.studio import Studio, studio_app
    from freemovr_web import PageServer

    spare = SpareCopy()
    for path in spare.earlier:
        if not (scenario and scenario.samefile(path)):
            print(
                f"Unsaved work is in {path}. Open it with --scenario, or delete it.",
                file=sys.stderr,
            )
    studio = Studio(chosen, seed, file, spare)
    with PageServer(studio_app(studio), port=port) as server:
        print_result({"view": server.url}, as_json)
        sys.stdout.flush()
        print("Open that address in a browser on this computer. Ctrl-C stops.", file=sys.stderr)
        if browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            server.wait()
    if spare.trouble:
        raise InputError(f"Your last changes were not saved, and no copy was kept. {spare.trouble}")
    if spare.path:
        print(
            f"Your last changes were not saved, so they are kept in {spare.path}.", file=sys.stderr
        )
