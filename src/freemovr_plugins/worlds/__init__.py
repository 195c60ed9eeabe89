"""The built-in worlds. Each is written on the public library alone, as a model for your own."""

from freemovr import Layers
from freemovr_plugins.worlds.agents import Agents
from freemovr_plugins.worlds.calibration_patterns import AngleGrid, ProjectorPattern
from freemovr_plugins.worlds.checkered_floors import CheckeredFloors, Floor
from freemovr_plugins.worlds.fish import VirtualFish
from freemovr_plugins.worlds.gratings import FloorGrating, Grating
from freemovr_plugins.worlds.looming_disc import LoomingDisc
from freemovr_plugins.worlds.model_file import ModelFile
from freemovr_plugins.worlds.partner_fish import PartnerFish
from freemovr_plugins.worlds.picture import Picture
from freemovr_plugins.worlds.simple import Blank, Post
from freemovr_plugins.worlds.star_field import Flow, StarField
from freemovr_plugins.worlds.textured_cylinder import TexturedCylinder

__all__ = [
    "Agents",
    "AngleGrid",
    "Blank",
    "CheckeredFloors",
    "Floor",
    "FloorGrating",
    "Flow",
    "Grating",
    "Layers",
    "LoomingDisc",
    "ModelFile",
    "PartnerFish",
    "Picture",
    "Post",
    "ProjectorPattern",
    "StarField",
    "TexturedCylinder",
    "VirtualFish",
]
