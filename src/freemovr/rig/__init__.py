"""The rig file and its sections.

These names load on first use, so that a command which needs one section does not build them all.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from freemovr.rig.rig_file import (
        FORMAT_VERSION,
        RIG_FILE_NAME,
        Rig,
        built_in_rigs,
        find_rig,
        load_rig,
    )

__all__ = ["FORMAT_VERSION", "RIG_FILE_NAME", "Rig", "built_in_rigs", "find_rig", "load_rig"]
__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={"rig_file": __all__})
