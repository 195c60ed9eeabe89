"""The rig file's `video` section."""

from typing import Annotated, Literal, Self

from pydantic import Field

from freemovr.errors import InputError
from freemovr.settings import Name, Settings, validate

VideoMode = Literal["off", "all", "trials", "clips"]
_OFF = (
    "No clip is saved, since this run saves no video. Run with --video clips, or set video.save in "
    "the rig file."
)


class VideoSettings(Settings):
    save: VideoMode = "off"
    quality: Literal["lossless", "compact"] = "lossless"
    crop_px: Annotated[int, Field(ge=16, le=4096)] | None = None
    """The side of a square round each animal. None saves whole images."""
    crops: Annotated[int, Field(ge=1, le=16)] | None = None
    """How many squares of each image. None is `tracker.animals`, or else one."""
    buffer_s: Annotated[float, Field(ge=0, le=600)] = 5.0
    """How far back a clip can begin. The dashboard's does begin there."""
    button_after_s: Annotated[float, Field(gt=0, le=3600)] = 5.0
    remote_folder: Name = "~/freemovr-video"
    """Where other computers keep their cameras' files."""

    def saving(self, mode: str | None) -> Self:
        """After the option --video. None is not given."""
        return validate(type(self), {**dict(self), "save": mode or self.save}, "--video")

    @property
    def selective(self) -> bool:
        """Whether images wait in the buffer to be asked for."""
        return self.save in ("trials", "clips")

    def clip_misfit(self, before_s: float) -> str:
        """Why a clip that begins so long before now is not saved whole, or else nothing."""
        if self.save == "off":
            return _OFF
        if self.selective and before_s > self.buffer_s + 1e-6:
            return (
                f"A clip was to begin {before_s:.4g} s before its event, but only "
                f"{self.buffer_s:g} s of video are held. Raise video.buffer_s in the rig file."
            )
        return ""

    def require_held(self, before_s: float) -> None:
        """A run without video may still try an experiment that saves clips."""
        if self.selective and (misfit := self.clip_misfit(before_s)):
            raise InputError(misfit)

    def button_clip_s(self) -> tuple[float, float]:
        """How long before and after the operator's click."""
        if self.save == "off":
            raise InputError(_OFF)
        return self.buffer_s, self.button_after_s
