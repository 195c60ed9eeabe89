"""Which nodes a rig needs, and the launch file that starts them."""

import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import yaml

from freemovr.errors import InputError, naming, suggestion
from freemovr.formats.detections import ros_safe
from freemovr.rig import Rig
from freemovr.rig.cameras import SyncSettings
from freemovr.rig.computers import NetworkSettings
from freemovr.tables.video_tables import VIDEO_FOLDER

if TYPE_CHECKING:
    from freemovr.plan import Plan

_ENDING_THE_RUN = ("experiment", "simulator")
RESPAWN_DELAY_S = 0.3
"""Under roslaunch, which starts any other node's keeper again should that be killed."""


@dataclass(frozen=True)
class RunOptions:
    """How a plan is run. None of it changes what the animal sees."""

    out: Path
    headless: bool = False
    bag: bool = False
    video: str | None = None
    """It replaces the rig's `video.save`."""
    resume: bool = False
    paused: bool = False
    namespace: str = ""
    dashboard: Mapping[str, Any] | None = None
    """Its `host`, `port` and `token`; None for no dashboard."""
    load_s: float = 0.0
    """Given, the run is a load trial, which is measured for so long and opens no output."""
    run: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class NodeSpec:
    name: str
    kind: str
    parameters: dict[str, Any]

    @property
    def computer(self) -> str:
        return self.parameters.get("computer", "")


def without_hardware(rig: Rig) -> Rig:
    """The rig on one computer, with every camera as an image topic whose stamps are exact."""
    topics = {
        name: camera.changed(computer=None)
        for name, camera in rig.cameras.devices.items()
        if camera.driver == "ros"
    }
    sync = SyncSettings(max_wait_s=rig.cameras.sync.max_wait_s, lock_to=rig.cameras.sync.lock_to)
    return rig.changed(
        cameras=rig.cameras.changed(devices=topics, sync=sync, external_tracker=None),
        displays=[display.changed(computer=None) for display in rig.displays],
        network=None,
    )


def device_nodes(rig: Rig, common: Mapping[str, Any], *, headless: bool) -> list[NodeSpec]:
    """The displays, and the cameras of other computers: all that need not know the experiment."""
    nodes = [
        NodeSpec(f"cameras_{ros_safe(computer)}", "cameras", {**common, "computer": computer})
        for computer in sorted({c.computer for c in rig.cameras.devices.values() if c.computer})
    ]
    for display in rig.displays:
        own = {"display": display.name, "headless": headless, "computer": display.computer or ""}
        nodes.append(NodeSpec(f"display_{ros_safe(display.name)}", "display", {**common, **own}))
    return nodes


def common_parameters(
    rig_file: Path, plugins: tuple[Path, ...], run: str, *, simulated: bool
) -> dict[str, Any]:
    files = {"rig": str(rig_file), "plugins": list(map(str, plugins))}
    return {**files, "run": run, "simulated": simulated}


def remote_video(plan: "Plan", rig: Rig, options: RunOptions) -> dict[str, Any]:
    """The parameters with which other computers save video as the main one has decided."""
    folder = f"{rig.video.remote_folder}/{options.out.absolute().name}-{options.run[:8]}"
    wanted = {"video_folder": folder, "seconds": plan.seconds or 0.0, "bag": options.bag}
    return {"video": rig.video.model_dump_json(), **wanted}


def rig_nodes(plan: "Plan", rig: Rig, options: RunOptions) -> list[NodeSpec]:
    common = common_parameters(
        plan.rig, plan.plugins, options.run, simulated=plan.animal is not None
    )
    out = str(options.out.absolute())
    planned = {**common, "plan": plan.model_dump_json(), "out": out, "resume": options.resume}
    nodes = [NodeSpec("recorder", "recorder", {**planned, "bag": options.bag})]
    if plan.animal is None:
        nodes.append(NodeSpec("tracker", "tracker", {**common, "out": out}))
    elif rig.simulation.eye_source == "tracker":
        nodes.append(NodeSpec("tracker", "tracker", {**common, "out": out, "cameras": False}))
        nodes.append(NodeSpec("cameras", "cameras", dict(common)))
    devices = without_hardware(rig) if plan.animal else rig
    nodes += device_nodes(devices, common, headless=options.headless)
    nodes.append(NodeSpec("experiment", "experiment", {**planned, "paused": options.paused}))
    if plan.animal:
        nodes.append(NodeSpec("simulator", "simulator", dict(planned)))
    elif (rig.lines or rig.sound) and not options.load_s:
        nodes.append(NodeSpec("io", "io", dict(planned)))
    if plan.link:
        nodes.append(NodeSpec("link", "link", dict(planned)))

    names = [node.name for node in nodes]
    if options.dashboard is not None:
        nodes.append(NodeSpec("dashboard", "dashboard", {**planned, **options.dashboard}))
    if options.load_s:
        nodes.append(NodeSpec("examiner", "examiner", {**planned, "load_s": options.load_s}))
    video = remote_video(plan, rig, options)
    for node in nodes:
        node.parameters["video"] = video["video"]
        if node.kind in ("tracker", "cameras", "recorder"):
            here = {} if node.computer else {"video_folder": f"{out}/{VIDEO_FOLDER}"}
            node.parameters.update(video | here)
        if "plan" in node.parameters:
            node.parameters["peers"] = [name for name in names if name != node.name]
        if options.load_s and node.kind == "experiment":  # it waits for no absent computer
            node.parameters.update(load_s=options.load_s, peers=[])
    with naming(plan.rig):
        require_node_names(devices, supervised=not plan.animal)
    return nodes


def require_node_names(rig: Rig, *, supervised: bool = True) -> None:
    names = [node.name for node in device_nodes(rig, {}, headless=True)]
    if twice := {name for name in names if names.count(name) > 1}:
        raise InputError(f"two nodes would be called {min(twice)} in ROS. Rename one.")
    names += ["recorder", "tracker", "experiment", "dashboard", "io", "link"]
    for name in rig.supervision.nodes if supervised else ():
        if name not in names:
            hint = suggestion(name, names)
            raise InputError(f"supervision.nodes: there is no node {name!r}. {hint}")


def require_namespace(namespace: str) -> None:
    if not re.fullmatch(r"/?([A-Za-z]\w*/?)*", namespace, re.ASCII):
        raise InputError(f"The namespace {namespace!r} will not do. Use letters, digits and _.")


def launch_file(nodes: list[NodeSpec], namespace: str, machines: NetworkSettings | None) -> str:
    """With `machines`, roslaunch starts other computers' nodes by ssh."""
    require_namespace(namespace)
    root = ElementTree.Element("launch")
    for name, computer in machines.computers.items() if machines else ():
        given = {"user": computer.user, "env-loader": computer.env_loader}
        login = {key: value for key, value in given.items() if value}
        ElementTree.SubElement(
            root, "machine", login, name=ros_safe(name), address=computer.address
        )
    group = ElementTree.SubElement(root, "group", ns=namespace) if namespace else root
    for node in nodes:
        attributes = {"pkg": "freemovr_rig", "type": "node", "name": node.name, "args": node.kind}
        if node.name in _ENDING_THE_RUN:
            attributes["required"] = "true"
        else:
            attributes |= {"respawn": "true", "respawn_delay": str(RESPAWN_DELAY_S)}
        element = ElementTree.SubElement(group, "node", attributes, output="screen")
        element.set("clear_params", "true")
        if machines:
            host = machines.computers[node.computer] if node.computer else machines
            ElementTree.SubElement(element, "env", name="ROS_IP", value=host.address)
            if node.computer:
                element.set("machine", ros_safe(node.computer))
        # As YAML, where roslaunch does not expand a `$(...)` in a user's text. Double quotes keep
        # rosparam from reading `deg(90)` as a formula.
        text = yaml.safe_dump(node.parameters, default_style='"')
        ElementTree.SubElement(element, "rosparam").text = text
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"
