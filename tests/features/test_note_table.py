import numpy as np
import pytest
import soundfile
from helpers import run, table
from scipy.signal import fftconvolve

import violinid
from violinid.analysis.curves import read_curve
from violinid.analysis.pitch import hz
from violinid.audio import decode
from violinid.data.synth import RATE, Piece, Player, perform
from violinid.features.measurements import MEASURED
from violinid.features.style import style_of

PIECE = Piece(np.array([57, 62, 66, 69, 74, 79]), np.full(6, 0.9))


def played(room=(1.0,), piece=PIECE, **traits):
    samples = perform(Player(**traits), piece, np.random.default_rng(0)).samples
    return violinid.notes(fftconvolve(samples, room)[: len(samples)], RATE, keep="sound")


def of_curve(folder, midi):
    path = folder / "take.f0.csv"
    np.savetxt(path, np.column_stack([np.arange(len(midi)) / 100, hz(midi)]), "%.4f", ",")
    return violinid.notes(path)


def assert_vibrato(notes, rate, extent):
    assert np.nanmedian(np.abs(notes["vibrato_rate_hz"] - rate)) < 0.1
    assert np.nanmedian(np.abs(notes["vibrato_extent_cents"] / extent - 1)) < 0.1
    assert np.sum(notes["has_vibrato"] == 1) >= 4


@pytest.mark.parametrize(("rate", "extent"), [(4.5, 8), (4.5, 50), (8, 8), (8, 50)])
def test_vibrato_is_measured_as_played(rate, extent):
    assert_vibrato(played(vibrato_hz=rate, vibrato_cents=extent), rate, extent)


def test_vibrato_holds_in_real_rooms(real_data):
    for path in real_data.glob("rooms/*.flac"):
        room = decode.read(path, RATE)
        assert_vibrato(played(room, vibrato_hz=6.5, vibrato_cents=15), 6.5, 15)
        assert np.isnan(played(room, vibrato_cents=0)["vibrato_rate_hz"]).all()


def test_a_still_or_wandering_pitch_gets_no_rate(tmp_path):
    still = played(vibrato_cents=0)
    assert (still["has_vibrato"] == 0).all() and np.isnan(still["vibrato_rate_hz"]).all()
    wander = np.convolve(np.random.default_rng(0).normal(0, 0.1, 8000), np.hanning(9) / 2, "same")
    notes = of_curve(tmp_path, np.repeat(np.tile([60, 64], 50), 80) + wander)
    assert len(notes) == 100 and np.isfinite(notes["vibrato_rate_hz"]).mean() < 0.05


def test_delay_slide_and_intonation_of_a_curve(tmp_path):
    time = np.arange(150) / 100
    late = 69 + 0.3 * np.sin(2 * np.pi * 6 * (time - 0.6)) * (time > 0.6)
    parts = [late, np.full(50, 71.2), np.full(50, 64), np.linspace(64, 67, 15), np.full(60, 67), np.full(60, 62)]
    notes = of_curve(tmp_path, np.concatenate([*parts, np.full(200, 57)]) + 12 * np.log2(444 / 440))
    notes = notes[np.isfinite(notes["intonation_cents"])]
    assert notes["name"].tolist() == ["A4", "B4", "E4", "G4", "D4", "A3"]
    assert notes["tuning_hz"][0] == pytest.approx(444, abs=0.7)
    assert notes["intonation_cents"] == pytest.approx([0, 20, 0, 0, 0, 0], abs=3)
    assert notes[0][["vibrato_rate_hz", "vibrato_extent_cents", "vibrato_delay_s"]].tolist() == pytest.approx(
        (6, 30, 0.6), rel=0.06
    )
    assert np.flatnonzero(np.isfinite(notes["slide_ms"])).tolist() == [3]
    assert notes[3][["slide_cents", "slide_ms"]].tolist() == pytest.approx((300, 140), rel=0.16)
    assert np.isnan(notes[["attack_ms", "level_db", "swell_db", "peak_percent"]].tolist()).all()


def test_attack_and_shape():
    quick, soft = played(attack=0.03, legato=0.7, swell=-12), played(attack=0.15, legato=0.7, swell=0)
    assert 10 < np.median(quick["attack_ms"]) < 25
    assert np.median(soft["attack_ms"]) == pytest.approx(0.6 * 150, rel=0.15)  # A straight rise, from 10% to 71%.
    assert np.median(quick["swell_db"]) == pytest.approx(-12 * 0.35, abs=0.7)
    assert np.median(quick["peak_percent"]) < 25


def test_a_slur_has_no_attack_and_one_note_no_intonation():
    phase = 2 * np.pi * hz(np.repeat([60, 62, 64, 65], RATE // 2)).cumsum() / RATE
    samples = sum(0.1 * np.sin(partial * phase) / partial for partial in range(1, 9))
    notes = violinid.notes(samples, RATE, keep="sound")
    assert len(notes) == 4 and np.isnan(notes["attack_ms"]).all()
    (alone,) = violinid.notes(samples[: RATE // 2], RATE, keep="sound")
    assert alone["name"] == "C4" and np.isnan(alone["intonation_cents"])


def test_the_odd_wobble_is_no_habit():
    rows = np.full((100, len(MEASURED)), np.nan)
    rows[:, :2], rows[:, MEASURED.index("has_vibrato")] = np.arange(200).reshape(-1, 2), 0
    vibrato = [MEASURED.index(name) for name in ("has_vibrato", "vibrato_rate_hz", "vibrato_extent_cents")]
    rows[:5, vibrato] = 1, 8, 6
    assert "vibrato_rate_hz" not in style_of([{"measurements": rows}])
    rows[:50, vibrato] = 1, 8, 6
    assert set(style_of([{"measurements": rows}])["vibrato_rate_hz"]) == {8}


def test_the_command_writes_the_table_and_a_curve_that_is_a_take(players, tmp_path):
    take = players / "unseen/ann.flac"
    run("notes", take, "--out", tmp_path)
    rows, notes = table(tmp_path / "ann.notes.csv"), violinid.notes(take)
    fixed = ["onset_s", "offset_s", "name", "midi", "intonation_cents", "vibrato_rate_hz", "vibrato_extent_cents"]
    assert list(rows[0])[:7] == fixed and "nan" not in str(rows)
    rates = [float(row["vibrato_rate_hz"] or "nan") for row in rows]
    assert rates == pytest.approx(notes["vibrato_rate_hz"], abs=0.01, nan_ok=True)
    middles = np.rint(50 * (notes["onset_s"] + notes["offset_s"])).astype(int)
    assert read_curve(tmp_path / "ann.f0.csv")[middles] == pytest.approx(notes["midi"], abs=0.7)

    (tmp_path / "ann.f0.csv").write_text("mine")
    run("notes", take, "--out", tmp_path)
    assert (tmp_path / "ann.f0.csv").read_text() == "mine"
    assert [path.name for path in tmp_path.glob("*.f0.csv")] == ["ann.f0.csv"]


def test_silence_gives_an_empty_table(tmp_path):
    soundfile.write(tmp_path / "rest.wav", np.zeros(8000), 16_000)
    assert "0 notes" in run("notes", tmp_path / "rest.wav", "--out", tmp_path).out
    assert table(tmp_path / "rest.notes.csv") == []
