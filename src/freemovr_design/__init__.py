"""What a rig would do before it is bought, and where its cameras had better go."""

from freemovr_design.page import design_rig
from freemovr_design.placing import place_cameras

__all__ = ["design_rig", "place_cameras"]
