"""A recording: a folder in Braid's layout, with our own tables and a manifest beside Braid's."""

from freemovr.recording.reader import Recording
from freemovr.recording.writer import RecordingWriter, require_unused
from freemovr.tables.log import Log, MemoryLog

__all__ = ["Log", "MemoryLog", "Recording", "RecordingWriter", "require_unused"]
