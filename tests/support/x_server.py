"""A private X server, and what is on its screen."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

import numpy as np
import pytest
from PIL import ImageGrab

_NUMBERS = count(100 * os.getpid())


def own_display():
    """Left to choose, servers in two network namespaces would both take :0, and its one socket."""
    return f":{next(_NUMBERS)}"


@contextmanager
def x_server(width, height):
    """Yields its name, such as `:5`."""
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    ours, theirs = os.pipe()
    screen = ["-screen", "0", f"{width}x{height}x24", "-nolisten", "tcp", "-noreset"]
    command = ["Xvfb", own_display(), "-displayfd", str(theirs), *screen]
    with subprocess.Popen(command, pass_fds=[theirs], stderr=subprocess.DEVNULL) as server:
        try:
            os.close(theirs)
            with os.fdopen(ours) as announced:
                yield f":{int(announced.readline())}"
        finally:
            server.terminate()


def screenshot(x_display):
    return np.asarray(ImageGrab.grab(xdisplay=x_display))[..., :3]
