"""The built-in experiments: the published protocols, each with its controls."""

from freemovr_plugins.experiments.confinement import Confinement
from freemovr_plugins.experiments.elevated_maze import ElevatedMaze
from freemovr_plugins.experiments.figure_eight import FigureEight
from freemovr_plugins.experiments.leader import Leader
from freemovr_plugins.experiments.looming import Looming
from freemovr_plugins.experiments.portals import Portals, PortalWorlds
from freemovr_plugins.experiments.recorded_partner import RecordedPartner
from freemovr_plugins.experiments.swarm import Swarm
from freemovr_plugins.experiments.translation import Translation
from freemovr_plugins.experiments.triggered import Triggered
from freemovr_plugins.experiments.virtual_post import VirtualPost

__all__ = [
    "Confinement",
    "ElevatedMaze",
    "FigureEight",
    "Leader",
    "Looming",
    "PortalWorlds",
    "Portals",
    "RecordedPartner",
    "Swarm",
    "Translation",
    "Triggered",
    "VirtualPost",
]
