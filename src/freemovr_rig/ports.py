"""Whether a rig's serial ports are there. They are not opened, since that resets an Arduino."""

import os

from freemovr.rig import Rig


def port_faults(rig: Rig) -> list[tuple[str, str]]:
    """Each with its remedy."""
    faults = []
    keys = {line.port: key for key, line in reversed(rig.lines.items())}
    for port, key in {rig.cameras.sync.port: "cameras.sync", **keys}.items():
        if port and not os.path.exists(port):  # noqa: PTH110 (Path.exists raises if it is barred)
            fix = "Plug it in, and look for its name in /dev/serial/by-id."
            faults.append((f"{key}.port: there is no {port}.", fix))
        elif port and not os.access(port, os.R_OK | os.W_OK):
            fix = "sudo usermod -aG dialout $USER, and log in again."
            faults.append((f"{key}.port: you may not use {port}.", fix))
    return faults
