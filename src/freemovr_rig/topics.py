"""Names of topics, services and ports. Most are relative, so that a rig can run in a namespace."""

DETECTIONS = "detections"
DETECTIONS_WITH_SHAPES = "detections_with_shapes"
TRACKS = "tracks"
TRACKS_WITH_HEADS = "tracks_with_heads"
WORLD_STATE = "world_state"
FRAMES = "frames"
FRAMES_WITH_PARTNERS = "frames_with_partners"
PARTNERS = "partners"
"""The linked rigs' animals."""
LINK_STANCE = "link/stance"
LINK_HEARD = "link/heard"
BEAT = "beat"
CLIPS = "clips"
POSES = "poses"
SUPER_PACKETS = "flydra_mainbrain/super_packets"
CALIBRATION = "calibration"
FLYDRA_CALIBRATION = "flydra_mainbrain/calibration"
CAMERA_PREVIEWS = "camera_previews"
DIAGNOSTICS = "/diagnostics"
EVENTS = "events"
"""The latest rows of `events.csv`, as JSON."""
STATUS = "experiment/status"
"""`Runner.status`, as JSON."""
LINE_COMMANDS = "io/commands"
LINE_REPORTS = "io/reports"
OUTPUT_LEVELS = "output_levels"
PROGRESS = "progress"

APPEND_SERVICE = "recorder/append"
CLOCK_SERVICE = "recorder/now"
CONTROL_SERVICE = "experiment/control"

DASHBOARD_PORT = 8077

RUN_PARAMETER = "run"
"""While a run lasts, what other computers need to join it."""


def camera_pictures(camera: str) -> str:
    """Each camera has its own, so that only those that are wanted are made."""
    from freemovr.formats.detections import ros_safe

    return f"camera_pictures/{ros_safe(camera)}"
