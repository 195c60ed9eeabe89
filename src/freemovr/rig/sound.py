"""The rig file's `sound` section: the sound card, and how it is driven."""

from typing import Annotated

from pydantic import Field, field_validator

from freemovr.settings import Name, Settings


class SoundSettings(Settings):
    device: Name | None = None
    """Its name, or a part that no other's has. Without one, the computer's default."""
    rate_hz: Annotated[int, Field(ge=8_000, le=768_000)] = 48_000
    channels: Annotated[int, Field(ge=1, le=64)] = 2
    buffer_s: Annotated[float, Field(ge=0.002, le=1)] = 0.03
    """How far ahead the card is fed. A sound begins about this long after it is asked for."""
    delay_s: Annotated[float, Field(ge=0, le=1)] = 0.0
    """From the onset that the card reports to the sound at the animal, as you measured it."""

    @field_validator("device")
    @classmethod
    def _not_a_number(cls, device: str | None) -> str | None:
        if device and device.isdigit():
            raise ValueError("devices' numbers change as they are plugged in. Give its name")
        return device
