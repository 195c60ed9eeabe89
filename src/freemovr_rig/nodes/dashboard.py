"""Serves the dashboard, and passes its commands on to the experiment."""

import os
import shlex
import sys
import time
from contextlib import closing, suppress
from functools import partial
from typing import Any, Literal

from fastapi import FastAPI
from freemovr_msgs.srv import Control
from pydantic import TypeAdapter, ValidationError
from std_msgs.msg import String
from typing_extensions import TypedDict

from freemovr.errors import InputError
from freemovr_rig import topics
from freemovr_rig.dashboard.alerts import alerts, with_warnings
from freemovr_rig.dashboard.app import Command, describe_rig, make_app
from freemovr_rig.dashboard.live import LiveFeeds
from freemovr_rig.dashboard.shelf import Shelf
from freemovr_rig.dashboard.vitals import Vitals
from freemovr_rig.earlier_events import earlier_events
from freemovr_rig.health import HEARTBEAT_S, STOPPED, Peers
from freemovr_rig.node import Node
from freemovr_rig.remote_log import CLOSING_PATIENCE_S
from freemovr_rig.ros.links import Caller
from freemovr_rig.topics import DASHBOARD_PORT
from freemovr_web import PageServer

_NICENESS = 5
_LAST_WORD_S = 1.5
"""Once told to stop, how long it waits to hear that the rest of the rig stops too."""
_FAREWELL_S = CLOSING_PATIENCE_S - 0.5
"""For that, and for the open pages to hear of it. The recorder waits for this node meanwhile."""


class _Event(TypedDict):
    time_s: float
    source: str
    level: Literal["info", "warning", "error"]
    message: str


def run(node: Node) -> None:
    os.nice(_NICENESS)
    rig, shelf = node.rig, Shelf()
    closeups = {name: Shelf() for name in rig.camera_system.names}
    server, given = _server(node, make_app(shelf, closeups, partial(_obey, node))), node.parameters
    shelf.put("rig", describe_rig(rig))
    out = str(given.out or "")
    report = shlex.join(["freemovr", "report", out])
    shelf.put("run", {"id": given.run, "out": out, "report": report, "simulated": node.simulated})
    heard: dict[str, Any] = {"events": [], "status": {}}
    memory = node.memory
    if "warnings" not in memory:
        earlier = earlier_events(given.out) if given.resume and given.out else []
        memory["warnings"] = with_warnings({}, earlier, rig.camera_system.names)

    def hear(key: str, value: Any) -> None:
        heard[key] = value
        shelf.put(key, value)
        if key == "events":
            memory["warnings"] = with_warnings(memory["warnings"], value, rig.camera_system.names)

    for key, topic, shape in (
        ("events", topics.EVENTS, list[_Event]),
        ("status", topics.STATUS, dict[str, Any]),
    ):
        read = partial(_read_json, TypeAdapter(shape))
        node.subscribe(topic, String, partial(hear, key), read=read, queue_size=1)
    peers, vitals = Peers(given.peers), Vitals(rig, given.peers, memory.get("started", ()))
    LiveFeeds(node, shelf, closeups)

    with server:
        with suppress(OSError):  # a closed terminal
            print(f"Dashboard: {server.url}", file=sys.stderr, flush=True)
        node.start()
        while node.running:
            now_s, own_s = node.now_s(), time.monotonic()
            vitals.update(peers.latest(), own_s)
            events, warnings = heard["events"], memory["warnings"]
            memory["started"] = sorted(vitals.started)
            if not heard["status"].get("final"):  # from then on, nodes are meant to go
                found = alerts(vitals, events, warnings, now_s, simulated=node.simulated)
                shelf.put("alerts", found)
            shelf.put("camera_warnings", list(warnings.items()))
            shelf.put("history", list(vitals.history))
            shelf.put("vitals", {"now_s": now_s, "own_s": own_s, **vitals.summary()})
            node.stopping.wait(HEARTBEAT_S)
        deadline_s = time.monotonic() + _FAREWELL_S
        if _run_ends(node, peers, heard):
            shelf.put("ended", True)
            shelf.wait_until_fetched(deadline_s - time.monotonic())


def _run_ends(node: Node, peers: Peers, heard: dict[str, Any]) -> bool:
    """Or were only some nodes told to stop? Then they are started again, and trials go on."""
    deadline_s = time.monotonic() + _LAST_WORD_S
    while time.monotonic() < deadline_s:
        stopped = any(p.state == STOPPED and not p.computer for p in peers.latest().values())
        if not node.would_be_restarted and (stopped or heard["status"].get("phase") == "finished"):
            return True
        time.sleep(0.02)
    return False


def _server(node: Node, app: FastAPI) -> PageServer:
    """A restarted dashboard keeps its address and token, so that open pages carry on."""
    given, memory = node.parameters, node.memory
    on_port = partial(PageServer, app, given.host, token=given.token or memory.get("token"))
    try:
        server = on_port(given.port or memory.get("port", DASHBOARD_PORT))
    except InputError as error:
        if given.port:
            raise InputError(f"--dashboard: {error}") from None
        server = on_port(0)
    memory.update(port=server.port, token=server.token)
    return server


def _read_json(shape: TypeAdapter[Any], message: String) -> Any:
    try:
        return shape.validate_json(message.data)
    except ValidationError:
        raise InputError("it is not the JSON that belongs there") from None


def _obey(node: Node, command: Command) -> None:
    """On a connection of its own each time, since the experiment may be a new process."""
    try:
        with closing(Caller(topics.CONTROL_SERVICE, Control, node.links)) as control:
            answer = control(command.action, command.text)
    except ConnectionError:
        raise ConnectionError(
            "The experiment did not answer: it may be starting. Try again in a few seconds. "
            "Ctrl-C in the terminal always stops the run."
        ) from None
    if not answer.done:
        raise InputError(answer.message)
