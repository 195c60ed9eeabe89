import pytest

from freemovr import load_rig
from freemovr.errors import InputError
from support.rigs import changed_rig


def locked(folder, rate_hz=120, display="projector2", sync=(), **cameras):
    cameras |= {"frame_rate_hz": rate_hz, "sync": {"lock_to": display, **dict(sync)}}
    return load_rig(changed_rig(folder, cameras=cameras))


@pytest.mark.parametrize(
    ("rate_hz", "steady_hz"), [(120, 120), (119, 120), (59.94, 60), (361, 360)]
)
def test_a_rate_near_a_multiple_or_a_fraction_of_the_refresh_locks(tmp_path, rate_hz, steady_hz):
    assert locked(tmp_path, rate_hz).steady_frame_rate_hz == steady_hz


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"display": "projektor2"}, r"lock_to: there is no display 'projektor2'.*projector2"),
        ({"rate_hz": 100}, "frame_rate_hz is 100.*120 Hz.*such as 60, 120, 240"),
        ({"rate_hz": 118}, "cannot lock"),
        ({"sync": {"mode": "ptp"}}, "mode ptp.*Set mode to triggerbox"),
        ({"sync": {"mode": "free"}}, "mode free.*Set mode to triggerbox"),
        ({"external_tracker": {"kind": "tracks"}}, "Remove it or sync.lock_to"),
    ],
)
def test_a_lock_that_cannot_work_is_refused_with_the_remedy(tmp_path, changes, remedy):
    with pytest.raises(InputError, match=remedy):
        locked(tmp_path, **changes)
