"""Gives each image the rig's frame number."""

from flydra_tracker.sync.losses import log_losses
from flydra_tracker.sync.numbering import FrameNumberer
from flydra_tracker.sync.triggerbox import TriggerBox

__all__ = ["FrameNumberer", "TriggerBox", "log_losses"]
