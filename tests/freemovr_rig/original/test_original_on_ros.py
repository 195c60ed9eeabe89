"""The display_server node under roslaunch, driven by the scripts in support/original_client.py."""

import json
import os
import subprocess
import sys
import xmlrpc.client
from pathlib import Path

import pytest

from freemovr_rig import ros_install
from support import original as lab
from support.rigs import WALL, write_rig
from support.ros import stop
from support.x_server import own_display

pytestmark = pytest.mark.ros
NODE = ros_install.PACKAGES / "freemovr_engine/nodes/display_server"
LAB_LAUNCH = """<launch>
  <node pkg="freemovr_engine" type="display_server" name="old" args="--pbuffer --throttle --slave">
    <param name="allowed_folders" value="{folder}/my models"/>
    {remaps}
  </node>
  <node pkg="freemovr_engine" type="display_server" name="new"
        args="--pbuffer --config {folder}/rig.yaml --allow {folder}">
    {remaps}
  </node>
</launch>"""


SEAM_LAUNCH = """<launch>
  <node pkg="freemovr_engine" type="send_pose" name="eye" args="--xyz 0.1,0,0.5"/>
  <node pkg="freemovr_engine" type="display_server" name="master" args="{flags}">
    <remap from="cylinder_rotation" to="~cylinder_rotation"/>
  </node>
  <node pkg="freemovr_engine" type="display_server" name="slave" args="{flags} --slave"/>
</launch>"""


def run_script(graph, name, client="original_client"):
    command = [sys.executable, "-m", f"support.{client}", name, graph.folder / "my models"]
    assert graph.start(*command, cwd=Path(__file__).parents[2]).wait(240) == 0


def test_a_labs_script_drives_every_stimulus(graph, tmp_path):
    config, models = lab.write_lab(tmp_path), tmp_path / "my models"
    arguments = [
        f"config:={config}",
        f"allow:={models}",
        "flags:=--pbuffer --cubemap-resolution 256",
    ]
    graph.start(
        "roslaunch", "--skip-log-check", "freemovr_engine", "display_server.launch", *arguments
    )
    run_script(graph, "stimuli")


def test_a_labs_script_drives_the_free_flight_stimuli(graph, tmp_path):
    graph.start(
        NODE, "--pbuffer", "--config", lab.write_lab(tmp_path), "--allow", tmp_path / "my models"
    )
    run_script(graph, "stimuli", "free_flight_client")


def test_a_slave_takes_its_masters_phase_and_a_debug_view_needs_no_p2g(graph, tmp_path):
    config = lab.write_lab(tmp_path, p2g=None, allowed_folders=["my models"])
    flags = f"--pbuffer --throttle --mode=cubemap --config {config}"
    (tmp_path / "lab.launch").write_text(SEAM_LAUNCH.format(flags=flags))
    graph.start("roslaunch", "--skip-log-check", tmp_path / "lab.launch")
    run_script(graph, "seam", "free_flight_client")


def test_a_labs_launch_file_starts_servers_from_parameters_and_from_a_rig(graph, tmp_path):
    config = json.loads(lab.write_lab(tmp_path).read_text())
    graph.set_parameter(
        "/old", config | {"p2g": xmlrpc.client.Binary(Path(config["p2g"]).read_bytes())}
    )
    write_rig(tmp_path, WALL, [lab.BEAMER], [{"name": "front", "refresh_hz": 10}])
    topics = ("/pose", "model_pose", "model_scale", "stimulus_filename")
    remaps = "".join(f'<remap from="{topic}" to="~{topic.strip("/")}"/>' for topic in topics)
    (tmp_path / "lab.launch").write_text(LAB_LAUNCH.format(folder=tmp_path, remaps=remaps))
    graph.start("roslaunch", "--skip-log-check", tmp_path / "lab.launch")
    run_script(graph, "parameters")


def test_the_window_is_where_the_config_puts_it(graph, tmp_path):
    options = [own_display(), "-displayfd", "1", "-screen", "0", "320x240x24", "-nolisten", "tcp"]
    number = int(graph.start("Xvfb", *options, stdout=subprocess.PIPE).stdout.readline())
    window = {"width": 160, "height": 120, "x": 30, "y": 20, "displayNum": number}
    os.environ.pop("DISPLAY", None)  # the graph puts the environment back
    server = graph.start(NODE, "--config", lab.write_lab(tmp_path, display=window))
    os.environ["DISPLAY"] = f":{number}"
    run_script(graph, "window")
    stop(server)
    assert server.returncode == 0


def test_a_bad_config_ends_the_node_with_its_reason(graph, tmp_path):
    config = lab.write_lab(tmp_path, p2g="lost.exr")
    server = graph.start(NODE, "--config", config, stderr=subprocess.PIPE, text=True)
    message = server.communicate(timeout=120)[1]
    assert server.returncode == 1 and "Traceback" not in message
    assert f"{config}: p2g: {tmp_path}/lost.exr does not exist" in message
