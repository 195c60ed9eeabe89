"""Single images from a camera that runs free."""

import threading
import time
from contextlib import ExitStack

from flydra_tracker.cameras.crop import Pair
from flydra_tracker.cameras.drivers import RosOpener
from flydra_tracker.cameras.group import CameraGroup
from flydra_tracker.cameras.source import Grab
from freemovr.arrays import Image
from freemovr.errors import SetupError
from freemovr.rig.cameras import CamerasSettings

PATIENCE_S = 5.0


class Stills(ExitStack):
    """Opens the camera, and keeps only its newest image, so that none goes stale in a queue."""

    def __init__(
        self,
        settings: CamerasSettings,
        name: str,
        size_px: Pair | None,
        open_ros: RosOpener | None = None,
    ) -> None:
        super().__init__()
        self._name, self._changed = name, threading.Condition()
        self._count = self._taken = 0
        self._newest: Image | None = None
        group = CameraGroup(settings, {name: size_px}, self._keep, open_ros=open_ros)
        self._group = self.enter_context(group)

    def next(self, in_flight: int = 0) -> Image:
        """One that was not given before. Raises EOFError when a movie has ended.

        With `in_flight`, it comes after so many more, which were exposed before this call.
        """
        end_at_s = time.monotonic() + PATIENCE_S
        with self._changed:
            passed = self._count + in_flight if in_flight else self._taken
            while not self._changed.wait_for(lambda: self._count > passed, 0.05):
                self._group.check()
                if not self._group.running:
                    raise EOFError
                if time.monotonic() > end_at_s:
                    raise SetupError(
                        f"Camera {self._name!r} gave no image for {PATIENCE_S:g} s. "
                        "Check its cable."
                    )
            assert self._newest is not None
            self._taken = self._count
            return self._newest

    def _keep(self, _: str, grab: Grab) -> None:
        if grab.image is not None:
            with self._changed:
                self._count, self._newest = self._count + 1, grab.image
                self._changed.notify()
