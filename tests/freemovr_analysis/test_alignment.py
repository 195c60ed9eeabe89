"""Pulses are made from known clocks, so every right answer is known."""

import json

import numpy as np
import pytest
from pyarrow import parquet

from freemovr import InputError, Recording
from freemovr.recording import RecordingWriter
from freemovr.tables.device_tables import INPUTS, PULSE_TRAINS, SOUNDS, SYNC_PULSES
from freemovr.tables.trial_tables import CLIPS
from freemovr_analysis import Alignment
from freemovr_analysis.alignment.aligning import align, fit_pulses
from freemovr_analysis.alignment.matching import first_edges, match_pulses
from freemovr_analysis.export import export
from support.made_up_recording import START_S, make_up
from support.pulses import CASES, Pulses, mapping, sent_s

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("case", "seeds", "limit_ms"),
    [
        ("simulated, 20 s", 4, 0.05),
        ("0.05 ms, 20 s", 6, 0.2),
        ("1 ms, 20 min", 1, 0.3),
        ("ten pulses", 6, 0.2),
        ("9000 ppm", 2, 0.2),
        ("half missed", 2, 0.2),
        ("noisy line", 2, 0.2),
        ("within a night", 1, 0.2),
        ("camera", 2, 12),
        pytest.param("0.05 ms, 20 s", 300, 0.2, marks=slow),
    ],
)
def test_the_line_is_found(case, seeds, limit_ms):
    for seed in range(seeds):
        pulses = Pulses(seed, **CASES[case])
        _, result = fit_pulses(pulses.ours_s, pulses.theirs_s)
        assert pulses.line_error_ms(result) < limit_ms
        assert not result["jumps"]
        assert ("half a frame" in " ".join(result["alerts"])) == (case == "camera")


@pytest.mark.parametrize("seconds", [3000, pytest.param(50_000, marks=slow)])
def test_a_wandering_clock_is_followed_and_its_line_is_warned_of(seconds):
    pulses = Pulses(0, **CASES["night"] | {"seconds": seconds})
    fit, result = fit_pulses(pulses.ours_s, pulses.theirs_s)
    assert pulses.mapping_error_ms(fit) < 0.2 and not result["jumps"]
    assert result["residual_ms"] > 1 > 0.1 > result["mapping_residual_ms"]
    assert "Use the saved mapping" in result["alerts"][0] and "No pulse was" in result["alerts"][1]


def test_jumps_are_found_and_no_time_within_one_is_mapped():
    pulses = Pulses(0, **CASES["jumps"])
    fit, result = fit_pulses(pulses.ours_s, pulses.theirs_s)
    sizes_s = [jump["size_s"] for jump in result["jumps"]]
    assert sizes_s == pytest.approx([-0.004, -20, 0.3], abs=2e-4)
    assert pulses.mapping_error_ms(fit) < 0.2 and result["residual_ms"] > 1000
    assert result["line_error_ms"] == pytest.approx(pulses.line_error_ms(result), rel=0.05)
    alignment, since_s = mapping(fit), np.array([-5, 40, 80, 120, 170, 210.0])
    assert alignment.to_ours(pulses.other_s(since_s)) - pulses.start_s == pytest.approx(
        since_s, abs=2e-4
    )
    assert np.isnan(alignment.to_other(pulses.start_s + np.array([50, 100, 160]))).all()
    assert np.isnan(alignment.to_ours(pulses.other_s(160) - 0.1))


def test_a_jump_of_exactly_one_interval_maps_no_time_wrongly():
    ours_s = sent_s(np.random.default_rng(0), 30)
    lost_s = ours_s[31] - ours_s[30]
    theirs_s = np.append(ours_s[:30], ours_s[31:] - lost_s)
    assert np.isnan(mapping(fit_pulses(ours_s, theirs_s)[0]).to_ours(ours_s[30] - 0.01))


def test_a_jump_too_near_the_end_to_measure_is_warned_of():
    pulses = Pulses(0, 30)
    theirs_s = np.append(pulses.theirs_s[:-4], pulses.theirs_s[-4:] + 7.7)
    assert "after the last match" in fit_pulses(pulses.ours_s, theirs_s)[1]["alerts"][0]


def test_two_false_pulses_beside_true_ones_do_not_tilt_a_short_run():
    ours_s = sent_s(np.random.default_rng(0), 6.5)
    theirs_s = np.round((5 + 1.0001 * ours_s) * 30_000) / 30_000
    theirs_s[[3, 9]] -= 0.015
    _, result = fit_pulses(ours_s, theirs_s)
    assert result["offset_s"] == pytest.approx(5, abs=5e-5)
    assert (result["outliers"], result["alerts"]) == (2, [])


def test_a_resumed_run_is_one_line_across_its_gap():
    rng = np.random.default_rng(0)
    ours_s = np.concatenate([sent_s(rng, 15), 4000 + sent_s(rng, 15)])
    theirs_s = 7 + 1.0003 * ours_s + rng.normal(0, 1e-4, 60)
    _, result = fit_pulses(ours_s, theirs_s)
    assert (result["matched"], result["alerts"]) == (60, [])
    assert result["rate"] == pytest.approx(1.0003, abs=3e-8)


@pytest.mark.parametrize("kind", [{}, {"range_s": (0.45, 0.55)}, {"grid_s": 1 / 60}])
@pytest.mark.parametrize("seeds", [5, pytest.param(500, marks=slow)])
def test_another_run_matches_no_more_often_than_its_stated_chance(kind, seeds):
    chances = []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        ours_s, theirs_s = (sent_s(rng, rng.choice([8, 20, 300]), **kind) for _ in range(2))
        match = match_pulses(ours_s, first_edges(theirs_s, ours_s))
        assert not len(match.ours)
        chances.append(match.chance)
    assert np.mean(np.array(chances) < 0.01) <= 0.01


def test_mistakes_are_named():
    pulses = Pulses(0, 60)
    ours_s, theirs_s = pulses.ours_s, pulses.theirs_s
    for given, rate_hz, words in [
        (theirs_s * 1000, None, "milliseconds.*--rate-hz 1000"),
        (pulses.samples, None, "not seconds.*give --rate-hz"),
        (theirs_s / 30_000, 30_000, "seconds already. Leave out --rate-hz"),
        (theirs_s / 30, 30_000, "Check --rate-hz"),
        (theirs_s * 1.2, 25_000, "over 1% from --rate-hz"),
        (Pulses(1, 60).theirs_s, None, "another run"),
        (np.arange(100.0), None, "evenly spaced"),
        (theirs_s[:4], None, "only 4 pulses"),
        (theirs_s[:0], None, "only 0 pulses"),
        (np.append(theirs_s, theirs_s + 500), None, "ambiguous"),
    ]:
        with pytest.raises(InputError, match=words):
            fit_pulses(ours_s, given, rate_hz)
    with pytest.raises(InputError, match="ambiguous"):
        fit_pulses(np.append(ours_s, ours_s + 500), theirs_s)


@pytest.fixture(scope="module")
def aligned(tmp_path_factory, freemovr):
    """The other system loses 0.1 s of samples after 4.5 s. A camera saw the pulses too."""
    folder = tmp_path_factory.mktemp("aligned")
    since_s = sent_s(np.random.default_rng(0), 9, (0.1, 0.3))

    def devices(log):
        log.add(SYNC_PULSES, (START_S + since_s[:, None]).tolist())
        log.add(INPUTS, [(START_S + n / 4, f"lick/{n % 2}", n // 2 % 2) for n in range(7)])
        log.add(INPUTS, [(START_S - 3, "door", 0), (START_S + 20, "door", 1)])
        log.add(SOUNDS, [(START_S + 1, START_S + 1.5, START_S + 0.9, 1, "{}")])
        log.add(PULSE_TRAINS, [(START_S + 1, 1, "laser", 0.01, 20.0, 5, 1.0)])
        log.add(CLIPS, [(START_S + 2, 2, START_S + 1, START_S + 3)])

    run = make_up(folder / "run", 2, extra=devices)
    np.save(folder / "edges.npy", np.round(ephys_s(since_s) * 30_000).astype("u8"))
    np.savetxt(folder / "camera.txt", 100 + since_s * 0.9999)
    printed = freemovr("align", run, folder / "edges.npy", "--rate-hz", 30_000, "--name", "ephys")
    assert "jumps against ours" in printed.stderr
    return run, dict(line.split(": ") for line in printed.stdout.splitlines())


def ephys_s(since_s):
    return 12 + 1.0001 * since_s - 0.1 * (since_s > 4.5)


def test_the_command_prints_every_digit_and_keeps_each_system(aligned):
    run, printed = aligned
    stored = Alignment.load(run, "ephys")
    assert [float(printed[k]) for k in ("offset_s", "rate")] == [
        stored.result[k] for k in ("offset_s", "rate")
    ]
    assert stored.to_ours(ephys_s(7)) == pytest.approx(START_S + 7, abs=1e-4, rel=0)
    assert stored.inputs.times.endswith("edges.npy") and stored.inputs.rate_hz == 30_000
    result = json.loads(json.dumps(align(run, run.parent / "camera.txt")))
    assert result["offset_s"] + result["rate"] * START_S == pytest.approx(100, abs=2e-6)
    assert Alignment.load(run).to_other(START_S + 1) == pytest.approx(100.9999, abs=2e-6)
    assert "replaces" in align(run, run.parent / "edges.npy", rate_hz=30_000)["notes"][0]
    (run / "alignments/other.json").unlink()
    with pytest.raises(InputError, match="Did you mean 'ephys'"):
        Alignment.load(run, "ephy")
    with pytest.raises(InputError, match="cannot name a system"):
        align(run, run.parent / "camera.txt", name="../up")


def test_exports_hold_the_devices_and_the_other_clock(aligned, tmp_path):
    run, _ = aligned
    export(run, tmp_path / "tracks.parquet")
    rows = parquet.read_table(tmp_path / "tracks.parquet").to_pandas()
    assert np.abs(rows.timestamp_ephys - ephys_s(rows.frame / 100)).max(skipna=False) < 1e-4
    pynwb = pytest.importorskip("pynwb")
    export(run, tmp_path / "run.nwb")
    with pynwb.NWBHDF5IO(tmp_path / "run.nwb") as io:
        assert pynwb.validate(io=io) == []
        file = io.read()
        zero_s, held = file.session_start_time.timestamp() - START_S, file.acquisition
        assert file.trials["start_s_ephys"][:] == pytest.approx([12, 13.0001], abs=1e-4)
        clock = held["clock_ephys"]
        mapped_s = np.interp([1, 4.5, 7], clock.timestamps[:] + zero_s, clock.data[:])
        assert mapped_s == pytest.approx([ephys_s(1), np.nan, ephys_s(7)], abs=1e-4, nan_ok=True)
        mapped_s = np.interp(held["input_door"].timestamps[:], clock.timestamps[:], clock.data[:])
        assert mapped_s == pytest.approx([ephys_s(-3), ephys_s(20)], abs=1e-4)
        assert held["input_lick_1"].data[:].tolist() == [0, 1, 0]
        times_s = [*held["input_lick_1"].get_timestamps(), held["clips"]["end_s"][0]]
        times_s += [held["sounds"][key][0] for key in ("asked_s", "time_s", "end_s")]
        assert np.add(times_s, zero_s) == pytest.approx([0.25, 0.75, 1.25, 3, 0.9, 1, 1.5], 1e-4)
        assert held["pulse_trains"]["width_s"][0] == 0.01 and len(held["sync_pulses"]) == 45


def test_a_recording_without_pulses_or_with_more_since(aligned, tmp_path):
    times = aligned[0].parent / "camera.txt"
    run = make_up(tmp_path / "run", 0)
    with pytest.raises(InputError, match="0 sync pulses"):
        align(run, times)
    with RecordingWriter.reopen(run) as log:
        log.add(SYNC_PULSES, Recording(aligned[0])[SYNC_PULSES].to_numpy().tolist())
    align(run, times)
    with RecordingWriter.reopen(run) as log:
        log.add(SYNC_PULSES, [(START_S + 900,)])
    with pytest.warns(UserWarning, match="changed since"):
        Alignment.load(run)
