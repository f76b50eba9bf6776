"""Pitch, segmentation, the thesis's features, alignment and the violin detector."""

import librosa
import numpy as np
import pytest

from violinid.analysis import pitch, presence
from violinid.analysis.crepe import crepe_pitch
from violinid.analysis.section import Preparation, cut, sections
from violinid.analysis.timing import Timing
from violinid.audio import decode
from violinid.audio.dsp import inside
from violinid.core.take import Take
from violinid.data.folder import audio_files
from violinid.data.synth import RATE, Piece, Player, perform
from violinid.features.profiles import Profiles
from violinid.features.timbre import timbre_frames
from violinid.features.vibrato import Vibrato
from violinid.methods import densities

STEMS = ("01", "03", "05", "07", "09")


def section_of(samples, rate=RATE):
    return next(cut([samples], rate, Take(None, piece="p"), Preparation()))


def held_note(midi, **traits):
    return perform(Player(**traits), Piece(np.array([midi]), np.array([1.6])), np.random.default_rng(midi))


@pytest.mark.parametrize("midi", [55, 60, 67, 76, 84, 93, 100])  # G3 to E7.
@pytest.mark.parametrize(("rate", "extent"), [(5.0, 15), (6.0, 42), (7.5, 28)])
def test_vibrato_is_recovered(midi, rate, extent):
    ((found_extent, found_rate, _, _),) = Vibrato()(
        section_of(held_note(midi, vibrato_hz=rate, vibrato_cents=extent).samples)
    )["vibrato"]
    assert found_rate == pytest.approx(rate, rel=0.03)
    assert found_extent == pytest.approx(extent, rel=0.10)


def test_a_plain_note_has_no_vibrato():
    section = section_of(held_note(69, vibrato_cents=0).samples)
    assert (len(section.notes), len(Vibrato()(section)["vibrato"])) == (1, 0)


def test_slurs_and_repeated_notes_are_separate_notes():
    rng = np.random.default_rng(0)
    played = perform(Player(legato=0.97), Piece(np.array([69, 69, 69, 76, 76]), np.full(5, 0.5)), rng)
    np.testing.assert_allclose(section_of(played.samples).notes[:, 0], played.notes[:, 0], atol=0.05)
    phase = 2 * np.pi * pitch.hz(np.repeat([69, 70, 72, 71], 4000)).cumsum() / 16_000  # One unbroken bow.
    slurred = sum(np.sin(partial * phase) / partial for partial in range(1, 9)).astype(np.float32)
    np.testing.assert_allclose(section_of(slurred, 16_000).notes[:, 0], [0, 0.25, 0.5, 0.75], atol=0.03)


def test_crepe_finds_the_pitch_repeats_itself_and_leaves_silence_unvoiced():
    samples = np.pad(decode.resample(held_note(69, vibrato_cents=0).samples, RATE, 16_000), (0, 8000))
    found = crepe_pitch(samples, "tiny")
    assert np.median(found[10:40]) == pytest.approx(440, rel=0.01)
    assert not found[-10:].any()
    assert np.array_equal(found, crepe_pitch(samples, "tiny"))


def test_timbre_agrees_with_librosa():
    samples = decode.resample(held_note(64).samples, RATE, 44_100)
    samples += np.float32(1e-3) * np.random.default_rng(0).standard_normal(len(samples), np.float32)
    audio = {"y": samples, "sr": 44_100}
    feature = librosa.feature
    expected = [
        feature.spectral_centroid(**audio),
        feature.spectral_bandwidth(**audio),
        feature.spectral_contrast(**audio),
        feature.mfcc(**audio, n_mfcc=13),
        feature.rms(y=samples),
        feature.zero_crossing_rate(samples),
    ]
    ours, theirs = timbre_frames(samples)[3:-3], np.vstack(expected).T[3:-3]
    np.testing.assert_array_less(np.percentile(np.abs(ours - theirs), 95, axis=0), 0.02 * theirs.std(0))


@pytest.mark.parametrize("density", densities.DENSITIES)
def test_divergences_agree_with_the_closed_form(density):
    rng = np.random.default_rng(0)
    samples = [rng.normal(0, 1, (400_000, 2)), rng.normal(0.8, 1.4, (400_000, 2))]
    counts = np.concatenate(
        [
            densities.grid_counts(each, np.array([[-6, -6], [7, 7]]), 480, np.zeros(len(each), int), 1)
            for each in samples
        ]
    )
    exact = 2 * (np.log(1.4) + (1 + 0.8**2) / (2 * 1.4**2) - 0.5)
    if density == "gmm":  # The matching approximation is exact for one component each.
        one = [tuple(np.full((1, 2, 1), value) for value in mixture) for mixture in ((1, 0, 1), (1, 0.8, 1.4**2))]
        assert densities.mixture_divergence(*one) == pytest.approx(exact)
    assert densities.divergence(counts[:1], counts, density, 1.0)[0] == pytest.approx(
        [0, exact], abs=0.25 if density == "gmm" else 0.015
    )


@pytest.mark.parametrize(("accompaniment", "least"), [(0, 0.95), (0.5, 0.85)])
def test_pitch_on_bach10(accompaniment, least, real_data):
    right = []
    for stem in STEMS:
        violin, winds = (
            decode.read(real_data / f"bach10_violin/{stem}{part}.flac", 16_000) for part in ("", ".accompaniment")
        )
        track = pitch.track_pitch(violin + winds * accompaniment * violin.std() / winds.std())
        times, hz = np.loadtxt(real_data / f"bach10_violin/{stem}.f0.csv", delimiter=",").T
        frames = np.rint(times[hz > 0] * pitch.FRAME_RATE).astype(int)
        right += list(track.voiced[frames] & (np.abs(track.midi[frames] - pitch.to_midi(hz[hz > 0])) < 0.5))
    print(f"pitch within 50 cents: {np.mean(right):.3f}")
    assert np.mean(right) >= least


def test_onsets_on_bach10(real_data):
    hits = total = 0
    for stem in STEMS:
        found = next(sections(Take(real_data / f"bach10_violin/{stem}.flac"), Preparation())).notes[:, 0]
        true = np.loadtxt(real_data / f"bach10_violin/{stem}.notes.txt")[:, 0]
        hits += (
            np.abs(found[:, None] - true).min(0) <= 0.1
        ).sum()  # True onsets lie over 0.2 s apart, so none shares a hit.
        total += len(found) + len(true)
    print(f"onset F-measure: {2 * hits / total:.3f}")
    assert 2 * hits / total >= 0.8


@pytest.mark.parametrize("seed", [0, 1])
def test_performances_are_aligned_and_a_skipped_passage_is_left_out(seed):
    rng = np.random.default_rng(seed)
    piece = Piece.compose(70, rng, beat=0.35)
    everything, skipping = np.arange(70), np.r_[:25, 45:70]
    played, audio = [], []
    for number, (player, notes) in enumerate(zip(Player.cast(4, rng), [everything] * 3 + [skipping], strict=True)):
        performance = perform(player, Piece(piece.pitches[notes], piece.seconds[notes]), rng, number, number)
        played.append(np.full(70, np.nan))
        played[-1][notes] = performance.notes[:, 0]
        audio.append((Take(f"{number}.wav", piece="p"), Profiles()(section_of(performance.samples))))
    reference = Timing.learn(audio, strict=True).references["p"]
    template = next(
        truth
        for truth, (_, features) in zip(played, audio, strict=True)
        if np.array_equal(features["onsets"], reference.template)
    )
    stands_for = np.abs(reference.template[:, None] - template).argmin(0)
    aligned = np.array([reference.matched(*each)[stands_for] for each in audio])
    share = np.mean((np.abs(aligned - played) <= 0.05)[np.isfinite(played)])
    print(f"aligned within 50 ms: {share:.3f}")
    assert share >= 0.9
    assert np.isnan(aligned[3, 27:43]).all()
    assert np.abs(np.diff(reference.timed(reference.matched(*audio[3])).deviation)).max() < 1


@pytest.mark.parametrize("seed", [0, 1])
def test_the_violin_is_found_in_spliced_audio(seed, real_data):
    rng = np.random.default_rng(seed)
    violins = [decode.read(path, 16_000, 5, 45) for path in audio_files(real_data / "bach_solo")]
    for stem in STEMS:
        violin, winds = (
            decode.read(real_data / f"bach10_violin/{stem}{part}.flac", 16_000) for part in ("", ".accompaniment")
        )
        violins.append(violin + winds * rng.choice([0, 0.5, 1]) * violin.std() / winds.std())
    others = [decode.read(path, 16_000) for path in audio_files(real_data / "not_solo_violin")]
    parts = [(part, True) for part in violins] + [
        (piece, False) for part in others for piece in np.array_split(part, len(part) // 400_000 + 1)
    ]
    parts = [parts[index] for index in rng.permutation(len(parts))]
    samples = np.concatenate([part / part.std() * np.float32(rng.uniform(0.02, 0.1)) for part, _ in parts])
    truth = np.concatenate([np.full(len(part), is_violin) for part, is_violin in parts])[::160]
    kept = np.concatenate(
        [section.kept + section.offset for section in cut([samples], 16_000, Take(None), Preparation())]
    )
    found = inside(np.arange(len(truth)) / 100, kept)
    print(f"precision {truth[found].mean():.3f}, recall {found[truth].mean():.3f}")
    assert truth[found].mean() >= 0.9
    assert found[truth].mean() >= 0.9


def test_the_playing_in_the_scales_is_kept(real_data):
    kept = []
    for path in audio_files(real_data / "cnsm_scales"):
        track = pitch.track_pitch(decode.read(path, 16_000))
        playing = np.flatnonzero(track.level > np.percentile(track.level, 90) - 20)  # By level alone.
        kept += list(inside(playing / pitch.FRAME_RATE, presence.solo_violin(track)))
    print(f"playing kept: {np.mean(kept):.4f}")
    assert np.mean(kept) >= 0.98
