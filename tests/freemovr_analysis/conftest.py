import warnings

import pytest

from freemovr.errors import DamageWarning
from freemovr_analysis.report import animation


@pytest.fixture(autouse=True)
def short_animation(monkeypatch):
    monkeypatch.setattr(animation, "STEPS", 2)


@pytest.fixture(autouse=True)
def edited_recordings():
    """Many tests make their case by editing a recording's files."""
    warnings.simplefilter("ignore", DamageWarning)


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def no_animation(monkeypatch):
    """Saves opening three displays."""
    monkeypatch.setattr(animation, "views", lambda *_: ())
