"""What the dashboard serves: its page, `/state`, `/camera` and `/control`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI
from fastapi.responses import JSONResponse, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

from freemovr.errors import InputError, suggestion
from freemovr.rig import Rig
from freemovr.rig.wireframe import wireframe
from freemovr.settings import Name
from freemovr_rig.dashboard.shelf import TRAIL_S, Shelf
from freemovr_rig.dashboard.vitals import HISTORY_STEP_S, HISTORY_STEPS
from freemovr_web import page_app


class Command(BaseModel, extra="forbid"):
    action: Name
    text: Annotated[str, Field(max_length=2**20)] = ""


def make_app(
    shelf: Shelf, closeups: Mapping[str, Shelf], obey: Callable[[Command], None]
) -> FastAPI:
    """`obey` raises InputError to refuse, and ConnectionError if it could not ask."""
    app = page_app(Path(__file__).parents[1] / "data" / "dashboard")

    @app.get("/state")
    async def state(since: str = "", live: bool = False, page: str = "") -> Response:
        if live:
            shelf.note_watched()
        return _news(shelf, since, page)

    @app.get("/camera")
    async def camera(name: str, since: str = "") -> Response:
        if name not in closeups:
            raise InputError(f"There is no camera {name!r:.80}. {suggestion(name, closeups)}")
        closeups[name].note_watched()
        shelf.note_watched()  # for the tracks
        return _news(closeups[name], since)

    @app.post("/control")
    def control(command: Command) -> Response:
        try:
            obey(command)
        except ConnectionError as error:
            return JSONResponse({"error": str(error)}, 503)
        return JSONResponse({})

    return app


def _news(shelf: Shelf, cursor: str, page: str = "") -> Response:
    news = to_json(shelf.since(cursor, page), inf_nan_mode="null")
    return Response(news, media_type="application/json")


def describe_rig(rig: Rig) -> dict[str, Any]:
    """What the page needs to know once."""
    return {
        "name": rig.name,
        "lower_m": rig.arena.lower_m,
        "upper_m": rig.arena.upper_m,
        "wireframe_m": wireframe(rig.arena).round(4).ravel().tolist(),
        "cameras": rig.camera_system.names,
        "keypoints": rig.detector.finder.keypoints if rig.detector.finder else (),
        "eye": {"uses_head": rig.eye.uses_head, "offset": any(rig.eye.offset_m)},
        "displays": [display.name for display in rig.displays],
        "trail_s": TRAIL_S,
        "history_step_s": HISTORY_STEP_S,
        "history_steps": HISTORY_STEPS,
    }
