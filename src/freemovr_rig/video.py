"""The video of a node's own cameras, which follows the experiment's trials and clips."""

from collections.abc import Sequence
from functools import partial

from freemovr_msgs import msg

from freemovr import disk
from freemovr.formats.manifest import MANIFEST_FILE
from freemovr.video.needs import check_memory
from freemovr.video.saver import VideoSaver
from freemovr_rig import topics
from freemovr_rig.node import Node

_WARNING, _FOLDER_KEY = "Warning: ", "video.remote_folder"


def open_video(node: Node, cameras: Sequence[str]) -> VideoSaver | None:
    """None if this node is to save none."""
    rig, given = node.rig, node.parameters
    if rig.video.save == "off" or not cameras:
        return None
    if given.video_folder is None:
        node.say("warning", "It saves no video. Set its parameter ~video_folder.")
        return None
    folder, seconds = given.video_folder.expanduser(), given.seconds or None
    if not node.remote:
        # The recorder takes only an empty folder.
        while given.run and not (folder.parent / MANIFEST_FILE).exists():
            if not node.running:
                return None
            node.stopping.wait(0.02)
    elif not node.restarted:  # the main computer was checked before any node started
        forecast = disk.check_space(folder, rig, seconds, filmed=cameras, chosen_by=_FOLDER_KEY)
        message = f"{forecast.removeprefix(_WARNING)} {check_memory(rig, cameras)}"
        node.say("warning" if forecast.startswith(_WARNING) else "info", message)
    video = VideoSaver(
        *(rig, cameras, folder, node.log),
        kept_bytes=disk.kept_bytes(rig, seconds, bag=given.bag),
        computer=given.computer,
        patient=(lambda: node.running) if node.simulated else None,
    )
    follow = partial(node.subscribe, queue_size=1000, publishers=int(bool(given.run)))
    if rig.video.selective:
        follow(topics.CLIPS, msg.Clip, lambda clip: video.clip(clip.start_s, clip.end_s))
    if rig.video.save == "trials":
        follow(
            topics.WORLD_STATE, msg.WorldState, lambda s: video.note_trial(s.trial, s.effective_s)
        )
    return video
