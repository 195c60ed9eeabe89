"""What a launch file can tell a node."""

from pathlib import Path

from freemovr.rig.computers import Address
from freemovr.settings import ExistingPath, Settings

MEMORY = "~memory"
"""JSON that a node keeps up to date on the master, for the process that may succeed it."""


class Parameters(Settings):
    """A node's private parameters. They are read once, since the master may not last."""

    rig: str
    plugins: tuple[ExistingPath, ...] = ()
    run: str = ""
    """The run's id. Given, the node sends its rows to the recorder."""
    simulated: bool | None = None
    """Whether to follow /clock. By default, `/use_sim_time` decides."""
    computer: str = ""
    """As the rig file names it; empty for the main one."""
    peers: tuple[str, ...] = ()
    """The other nodes of the loop."""
    plan: str = ""
    """JSON."""
    out: Path | None = None
    resume: bool = False
    """Carry on with the recording in `out`."""
    paused: bool = False
    load_s: float = 0.0
    """Given, the run is a load trial of that length, and opens no output."""
    bag: bool = False
    video: str = ""
    """JSON that replaces the rig file's section."""
    video_folder: Path | None = None
    """For the video of this node's cameras."""
    seconds: float = 0.0
    """With `video_folder`, how long the run is to last, if that is known."""
    display: str = ""
    headless: bool = False
    cameras: bool = True
    """False if the tracker is to take all its detections from the topic."""
    host: Address = "127.0.0.1"
    port: int = 0
    token: str = ""
    """With `host` and `port`, the dashboard's."""
    memory: str = ""
