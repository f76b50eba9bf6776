import numpy as np
import pytest
import soundfile
from curve_files import write_midi
from helpers import held_note

from violinid.analysis.curves import bridged, read_curve
from violinid.analysis.pitch import hz
from violinid.analysis.section import Preparation, sections
from violinid.core.errors import ViolinidError
from violinid.core.take import Take
from violinid.data.synth import RATE
from violinid.features.gestures import COLUMN, Gestures


def melody(times):
    """A4 with a vibrato of 6 Hz and 30 cents for a second, a pause of half a second, then E5."""
    return np.where(times < 1, 69 + 0.3 * np.sin(12 * np.pi * times), np.where(times < 1.5, np.nan, 76))


def lines(step, voiced, unvoiced, seconds=2.5):
    times = np.arange(0, seconds, step)
    rows = zip(times, hz(melody(times)), strict=True)
    return "".join((unvoiced if np.isnan(value) else voiced).format(time, value) for time, value in rows)


PLAIN = lines(0.01, "{:.2f},{:.3f}\n", "{:.2f},0\n")
EXPORTS = {
    "crepe": "time,frequency,confidence\n" + lines(0.01, "{:.3f},{:.3f},0.93\n", "{:.3f},93.2,0.04\n"),
    "crepe without a header": lines(0.01, "{:.3f},{:.3f},0.93\n", "{:.3f},93.2,0.04\n"),
    "pyin, negative where unvoiced": lines(256 / 44100, "{:.9f},{:.3f}\n", "{:.9f},-440\n"),
    "sonic annotator": '"take 1.wav"' + lines(256 / 44100, ",{:.9f},{:.3f}\n", ""),
    "librosa by pandas": ",times,f0,voiced_flag,voiced_prob\n"
    + lines(256 / 22050, "7,{},{},True,0.3\n", "7,{},,False,0.01\n"),
    "tony, without unvoiced rows": lines(256 / 44100, "{:.9f},{:.3f}\n", ""),
    "sonic visualiser": "TIME\tVALUE\tLABEL\n" + lines(256 / 44100, "{:.9f}\t{:.3f}\tp\n", ""),
    "the etudes": lines(128 / 44100, "{:.6f},{:.6f}\n", "{:.6f},0.000000\n"),
    "a German spreadsheet": "\ufeffTake 1;\r\n\r\n" + PLAIN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "pitch first": "Frequency (Hz),Time (s)\n" + lines(0.01, "{1:.3f},{0:.2f}\n", "nan,{:.2f}\n"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_curve(name, tmp_path):
    (tmp_path / "a.csv").write_text(EXPORTS[name], encoding="utf-8", newline="")
    curve, expected = read_curve(tmp_path / "a.csv"), melody(np.arange(250) / 100)
    clear = np.r_[:99, 102:149, 152:248]
    np.testing.assert_allclose(curve[clear], expected[clear], atol=0.01)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no pitch curve"),
        (PLAIN.replace("0.50,", "0.5O,"), "line 51"),
        (PLAIN + PLAIN, "line 251: the time is earlier"),
        (lines(0.25, "{:.9f},{:.3f},0.25,0.8,\n", ""), "not the notes"),
        ("".join(f"{10 * frame},440\n" for frame in range(50)), "times in seconds"),
        ("".join(f"{frame / 100},69.1\n" for frame in range(50)), "MIDI pitches"),
        ("FRAME,VALUE,LABEL\n0,440\n256,440\n", "sample frames"),
        ("time,frequency,confidence\n0,440,93\n0.01,440,95\n", "between 0 and 1"),
    ],
    ids=lambda value: value[:20],
)
def test_a_table_that_is_no_curve_is_refused_with_the_cause(text, cause, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ViolinidError, match=cause):
        read_curve(tmp_path / "a.csv")


def test_bends_stay_with_their_own_track_and_a_chord_is_its_top_note(tmp_path):
    times = np.arange(0, 1, 0.006)
    top = [(0, 1, 69), (2, 0.5, 69)], [*zip(times, 4096 * (melody(times) - 69), strict=True), (2, 1024)], []
    below = [(0.02, 0.9, 62), (2.3, 0.5, 60)], [(0.02, -2048)], []
    curve = read_curve(write_midi(tmp_path / "a.mid", top, below))
    np.testing.assert_allclose(curve[:99], melody(np.arange(99) / 100), atol=0.01)
    assert np.isnan(curve[101:199]).all()
    np.testing.assert_allclose(curve[[200, 225, 235, 275]], [69.25, 69.25, 59.5, 59.5])


def test_the_bend_range_that_a_file_sets_is_followed(tmp_path):
    track = [(0.1, 1, 69)], [(0.1, 1024)], [(101, 0), (100, 0), (6, 12), (38, 0)]
    assert read_curve(write_midi(tmp_path / "a.mid", track))[50] == pytest.approx(70.5)


def test_a_score_and_a_broken_midi_file_are_refused(tmp_path):
    path = write_midi(tmp_path / "a.mid", ([(0, 1, 69)], [], []))
    with pytest.raises(ViolinidError, match="no pitch bends"):
        read_curve(path)
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(ViolinidError, match="not a whole MIDI file"):
        read_curve(path)


def test_a_bridge_glides_within_a_note_steps_between_notes_and_leaves_pauses():
    gap = np.nan
    curve = np.array([gap, 60, gap, 60.2, gap, gap, 64, gap, gap, gap, 64])
    np.testing.assert_allclose(bridged(curve, 2), [gap, 60, 60.1, 60.2, 60.2, 64, 64, gap, gap, gap, 64])


def test_a_curve_alone_gives_notes_and_vibrato_but_no_levels(tmp_path):
    (tmp_path / "a.f0.csv").write_text(PLAIN)
    (section,) = sections(Take(tmp_path / "a.f0.csv", start=0.2), Preparation())
    found = Gestures()(section)
    np.testing.assert_allclose(found["notes"], [[0.2, 1], [1.5, 2.5]], atol=0.02)
    vibrato = found["gestures"][0, COLUMN["vibrato"] :]
    assert vibrato[1] == pytest.approx(30, abs=1.5)
    assert vibrato[2] == pytest.approx(6, abs=0.1)
    assert np.isnan(found["gestures"][:, [COLUMN["level"], COLUMN["attack"], COLUMN["tone"]]]).all()


def test_with_audio_the_curve_replaces_the_tracker(tmp_path):
    soundfile.write(tmp_path / "a.wav", held_note(60).samples, RATE)
    (tmp_path / "a.csv").write_text(PLAIN)
    (section,) = sections(Take(tmp_path / "a.wav", start=0.3, pitch=tmp_path / "a.csv"), Preparation())
    np.testing.assert_allclose(section.pitch.midi[:60], melody(0.3 + np.arange(60) / 100), atol=0.01)
    assert not section.pitch.voiced[75:115].any()
    assert np.isfinite(Gestures()(section)["gestures"][:, COLUMN["level"]]).all()


def test_a_published_curve_is_read(real_data):
    path = real_data / "etudes" / "f0_as_published" / "01Zp_9Fk8xGCY00360070.RESYN.csv"
    times, hertz = np.loadtxt(path, delimiter=",").T
    curve = read_curve(path)
    assert len(curve) / 100 == pytest.approx(times[-1], abs=0.02)
    found = hz(curve[np.rint(times * 100).astype(int)])
    assert np.mean(np.abs(found / hertz.clip(min=1) - 1)[hertz > 0] < 0.01) > 0.97
