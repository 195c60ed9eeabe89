"""Virtual reality for freely moving animals: the library that plugins and scripts import.

The names in `__init__.pyi` load on first use, so that the command line starts at once.
"""

import lazy_loader

from freemovr.version import VERSION

__version__ = VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
