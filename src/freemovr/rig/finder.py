"""The rig file's `detector.finder` section."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from freemovr.errors import suggestion
from freemovr.observations import MAX_KEYPOINTS
from freemovr.settings import ExistingPath, Name, Settings


class FinderSettings(Settings):
    """A Finder plugin, and what its keypoints mean. Several keypoints stand for their middle."""

    name: Name
    settings: dict[str, Any] = {}
    files: dict[str, ExistingPath] = {}
    """Those of its settings that are paths. A recording keeps a copy of each."""
    keypoints: Annotated[tuple[Name, ...], Field(min_length=1, max_length=MAX_KEYPOINTS)]
    """All that it finds; for a network, in the order of its outputs."""
    body: Annotated[tuple[Name, ...], Field(min_length=1)]
    """The point that is tracked."""
    eyes: tuple[Name, ...] = ()
    """The point between the eyes. Without it, no head is measured."""
    behind: tuple[Name, ...] = ()
    """The head points from here (by default, the body)..."""
    ahead: tuple[Name, ...] = ()
    """...to here (by default, the eyes)."""
    min_score: float = 0.2
    """A keypoint that scores less is taken as unseen."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in ("keypoints", "body", "eyes", "behind", "ahead"):
            names = getattr(self, key)
            for name in names:
                if names.count(name) > 1:
                    raise ValueError(f"{key} lists {name!r} twice. Remove one")
                if name not in self.keypoints:
                    hint = suggestion(name, self.keypoints)
                    raise ValueError(f"{key} lists {name!r}, which is not in keypoints. {hint}")
        if (self.behind or self.ahead) and not self.eyes:
            raise ValueError("behind and ahead turn a head, which needs eyes. Add them")
        if self.eyes and set(self.behind or self.body) == set(self.ahead or self.eyes):
            raise ValueError(
                "the head would point from a place to itself. Give different keypoints as behind "
                "and ahead"
            )
        if both := self.files.keys() & self.settings.keys():
            raise ValueError(f"{min(both)} is in both files and settings. Keep it in files")
        return self
