"""The rig file's `cameras.external_tracker` section."""

from typing import Annotated, Literal

from pydantic import Field

from freemovr.settings import Name, Settings


class ExternalTrackerSettings(Settings):
    """A running Braid or Flydra that tracks in our place."""

    kind: Literal["braid", "flydra"]
    url: Annotated[str, Field(pattern=r"^https?://[^\s/]+\S*$")] = "http://127.0.0.1:8397"
    """Braid's model server."""
    topic: Name = "flydra_mainbrain/super_packets"
