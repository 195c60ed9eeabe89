"""Starts a run on the main computer, or another computer's share of it."""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from freemovr.disk import check_space
from freemovr.errors import FreemoVRError, InputError, SetupError, suggestion
from freemovr.plan import Plan
from freemovr.plugins import Plugins
from freemovr.recording import Log, Recording, require_unused
from freemovr.recording.calibration_check import nominal_warning
from freemovr.rig import Rig, find_rig, load_rig
from freemovr.video import needs
from freemovr.video.reader import SavedVideo
from freemovr_rig import topics
from freemovr_rig.graph import (
    NodeSpec,
    RunOptions,
    common_parameters,
    device_nodes,
    launch_file,
    remote_video,
    require_namespace,
    rig_nodes,
    without_hardware,
)
from freemovr_rig.master import MASTER_ERRORS, SIM_TIME, Master, ros_environment, ros_graph
from freemovr_rig.ports import port_faults
from freemovr_rig.resuming import memories, require_same_run, setup_digest
from freemovr_rig.supervisor import TICK_S, Supervisor, stop_request


def run_rig(
    plan: Plan,
    options: RunOptions,
    master_uri: str | None = None,
    *,
    shared_plugins: Sequence[Path] | None = None,
) -> dict[str, Any]:
    """Runs the plan over ROS until it ends or is stopped. Call it from the main thread.

    `shared_plugins` are those that other computers must have too; by default, all of the plan's.
    """
    rig = _rig_of(plan, options)
    nodes = _checked_nodes(plan, rig, options)
    if not (plan.animal or options.load_s) and (faults := port_faults(rig)):
        raise SetupError("\n".join(f"{plan.rig}: {problem} {fix}" for problem, fix in faults))
    if rig.nominal_devices and not plan.animal:
        _say(f"Warning: {nominal_warning(rig)}")
    network = None if plan.animal else rig.network
    where = {"address": network.address, "port": network.master_port} if network else {}
    own = [node for node in nodes if not node.computer]
    namespace = _whole_namespace(options.namespace)
    for computer in sorted({node.computer for node in nodes if node.computer}):
        _say(f"On {computer}, `freemovr join` must be running with --computer {computer}.")

    began_s, key = time.monotonic(), namespace + topics.RUN_PARAMETER
    with (
        tempfile.TemporaryDirectory(prefix="freemovr-") as folder,
        stop_request() as stop_requested,
        ros_graph(Path(folder), master_uri, **where) as master,  # type: ignore[arg-type]
    ):
        _require_room(master, namespace, simulated=plan.animal is not None)
        _say(f"ROS_MASTER_URI={master.uri}")
        with Supervisor(master, own, namespace) as supervisor:
            if plan.animal and not master_uri:  # for ROS's tools, on a master that ends with us
                supervisor.set_parameter(SIM_TIME, True)
            setup = setup_digest(rig, plan.plugins if shared_plugins is None else shared_plugins)
            video = remote_video(plan, rig, options)
            supervisor.set_parameter(key, {"id": options.run, "setup": setup, "video": video})
            while not stop_requested(TICK_S) and supervisor.tend():
                pass
            supervisor.set_parameter(key, {"id": ""})
    kept = options.out.exists() and not options.load_s
    if kept and rig.video.save != "off" and any(n.computer for n in nodes if n.kind == "cameras"):
        _say(*SavedVideo(Recording(options.out)).notes)
    _raise_failures(supervisor, f" What was recorded is in {options.out}." * kept)
    return {"recording": str(options.out), "wall_s": time.monotonic() - began_s}


def whole_launch_file(plan: Plan, options: RunOptions) -> str:
    """For ROS's own roslaunch, which reaches the other computers by ssh."""
    if options.resume:
        raise InputError("A launch file cannot resume a recording. Use `freemovr run --resume`.")
    rig = _rig_of(plan, options)
    network = None if plan.animal else rig.network
    for name, computer in network.computers.items() if network else ():
        if not computer.env_loader:
            raise InputError(
                f"{plan.rig}: network.computers.{name} has no env_loader. On that computer, save "
                "the output of `freemovr env --loader` as an executable file, and name it here."
            )
    return launch_file(_checked_nodes(plan, rig, options), options.namespace, network)


def join_rig(
    rig_name: str,
    computer: str,
    plugin_paths: Sequence[Path] = (),
    *,
    headless: bool = False,
    namespace: str = "",
    master_uri: str | None = None,
) -> None:
    """Runs this computer's nodes for each run that the main computer starts, until stopped."""
    rig_file = find_rig(rig_name)
    rig, namespace = load_rig(rig_file), _whole_namespace(namespace)
    listed = rig.network.computers if rig.network else {}
    if not rig.network or computer not in listed:
        raise InputError(
            f"{rig_file}: network.computers has no {computer!r}. {suggestion(computer, listed)}"
        )
    uri, key = master_uri or rig.network.master_uri, namespace + topics.RUN_PARAMETER
    with (
        tempfile.TemporaryDirectory(prefix="freemovr-") as folder,
        stop_request() as stop_requested,
        ros_environment(Path(folder), uri, listed[computer].address) as master,
    ):
        while run := _await_run(master, key, stop_requested):
            # Read again for each run, since they may have been edited between.
            rig, plugins = load_rig(rig_file), tuple(Plugins(plugin_paths).files)
            if run["setup"] != setup_digest(rig, plugins):
                raise InputError(
                    f"{rig_file}: this rig, a file that it names, or the plugins differ from the "
                    "main computer's. Copy them from there, and give the same --plugins."
                )
            common = common_parameters(rig_file, plugins, run["id"], simulated=False)
            nodes = device_nodes(rig, common | run.get("video", {}), headless=headless)
            if not (own := [node for node in nodes if node.computer == computer]):
                raise InputError(f"{rig_file}: no camera or display has `computer: {computer}`.")
            with Supervisor(master, own, namespace) as supervisor:
                _say(f"Joined with {', '.join(node.name for node in own)}.")
                while not stop_requested(TICK_S) and supervisor.tend():
                    if (_current_run(master, key) or run)["id"] != run["id"]:
                        break
            _raise_failures(supervisor, "")
            if supervisor.ended:  # its window was closed
                return


def _rig_of(plan: Plan, options: RunOptions) -> Rig:
    rig = load_rig(plan.rig)
    return rig.changed(video=rig.video.saving(options.video))


def _checked_nodes(plan: Plan, rig: Rig, options: RunOptions) -> list[NodeSpec]:
    """Finds mistakes before any node has started."""
    from freemovr_experiment import Runner
    from freemovr_experiment.link.pact import Pact

    if options.resume:
        require_same_run(options.out, plan, rig)
    else:
        require_unused(options.out)
    devices = rig.cameras.resolve(rig.camera_system.names)
    if not plan.animal:
        rig.cameras.require_regions(rig.camera_system)
    plugins = Plugins(plan.plugins)
    experiment = plan.make_experiment(plugins)
    chosen = {"seed": plan.seed, "clock": plan.clock, "condition": plan.condition}
    pact = plan.link and Pact(plan.link, Log())
    runner = Runner(experiment, rig, Log(), plugins=plugins, pact=pact, **chosen)  # type: ignore[arg-type]
    if rig.detector.finder and not rig.cameras.external_tracker:
        from flydra_tracker.finding import try_finder

        own = [camera for camera in rig.camera_system if devices[camera.name].computer is None]
        try_finder(rig.detector, own, plugins)
    nodes = rig_nodes(plan, rig, options)
    needs.require_images(rig, simulated=plan.animal is not None)
    filmed = needs.filmed_on(without_hardware(rig) if plan.animal else rig, None)
    saved: dict[str, Any] = {"filmed": filmed, "virtual_animals": runner.virtual_animals}
    forecasts = [check_space(options.out, rig, plan.seconds, bag=options.bag, **saved)]
    forecasts += [needs.check_memory(rig, filmed)] if filmed else []
    if not options.load_s:
        _say(*forecasts)
    for name, memory in (memories(options.out) if options.resume else {}).items():
        for node in nodes:
            if node.name == name:
                node.parameters["memory"] = memory
    return nodes


def _require_room(master: Master, namespace: str, *, simulated: bool) -> None:
    """Nodes of one name replace each other, and a master has only one /clock."""
    others = master.live_providers(topics.APPEND_SERVICE)
    if not simulated:
        master.require_wall_clock()
    if others and simulated:
        raise InputError(
            f"Another rig is running on {master.uri}, and a simulation cannot share a master. "
            "Leave out --master."
        )
    if namespace + topics.APPEND_SERVICE in others:
        raise InputError(
            f"Another rig is running on {master.uri} under the same names. Give this one a "
            "--namespace."
        )


def _whole_namespace(namespace: str) -> str:
    """With a slash at each end."""
    require_namespace(namespace)
    parts = [] if namespace.startswith("/") else os.environ.get("ROS_NAMESPACE", "").split("/")
    return "/" + "".join(f"{part}/" for part in [*parts, *namespace.split("/")] if part)


def _current_run(master: Master, key: str) -> dict[str, Any] | None:
    """None while the master is away or knows nothing."""
    try:
        run = master.get(key)
    except MASTER_ERRORS:
        return None
    return run if isinstance(run, dict) and "id" in run else None


def _await_run(
    master: Master, key: str, stop_requested: Callable[[float], bool]
) -> dict[str, Any] | None:
    if not stop_requested(0):
        _say(f"Waiting for a run at {master.uri}.")
    while not stop_requested(TICK_S):
        if (run := _current_run(master, key)) and run["id"]:
            return run
    return None


def _raise_failures(supervisor: Supervisor, ending: str) -> None:
    if failed := [name for name, status in supervisor.ended.items() if status]:
        raise FreemoVRError(f"{', '.join(failed)} failed. See the messages above.{ending}")


def _say(*messages: str) -> None:
    for message in messages:
        print(message, file=sys.stderr, flush=True)
