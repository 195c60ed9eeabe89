"""Tracks from another system's poses, such as those of motion capture."""

from flydra_tracker.poses.tracker import PoseTracker

__all__ = ["PoseTracker"]
