"""This computer's own clock. The rig's time is the main computer's."""

import math
import os
import time
from collections.abc import Callable

from freemovr.errors import InputError

SKEW_VARIABLE = "FREEMOVR_CLOCK_SKEW_S"
"""Sets this computer's clock wrong by so much, for rehearsing a rig."""


def local_clock() -> Callable[[], float]:
    text = os.environ.get(SKEW_VARIABLE, "0")
    try:
        skew_s = float(text)
    except ValueError:
        skew_s = math.nan
    if not math.isfinite(skew_s):
        raise InputError(f"{SKEW_VARIABLE} is {text!r}. Give a number of seconds, or unset it.")
    return (lambda: time.time() + skew_s) if skew_s else time.time
