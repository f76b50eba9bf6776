"""The upper voice of double stops, where the tracker followed the lower."""

import numpy as np
import torch
from scipy.ndimage import median_filter

from violinid.analysis import pitch
from violinid.analysis.viterbi import best_path
from violinid.audio.dsp import chunks, runs

NARROWEST, WIDEST = 2.5, 17.0  # Semitones: from a minor third to a tenth.
LEAST_SALIENCE = 0.14  # Of the upper voice, once the lower is struck out.
BALANCE_DB = 10.0  # One bow sounds both strings, so they are about as loud.
FADED_DB = 6.0  # A note that has fallen this far is only ringing on.
EARLIER_FRAMES = (10, 20, 35, 50)
SHORTEST_FRAMES = 20
STRIDE = 3  # Frames between looks for a second voice, which must last far longer.
NUMBERS = np.arange(1, 7)


def _second_salience(power: torch.Tensor, midi: torch.Tensor) -> torch.Tensor:
    """(frames, candidates) salience of what is left when the partials of ``midi`` are struck out."""
    whitened = pitch.whiten(power)
    fundamental = 440 * 2 ** ((midi[:, None] - 69) / 12)
    frequency = torch.arange(power.shape[1], device=power.device) * pitch.BIN_HZ
    free = (frequency - (frequency / fundamental).round_() * fundamental).abs_() > 2.5 * pitch.BIN_HZ
    floor = (whitened * free).sum(1, keepdim=True) / free.sum(1, keepdim=True)
    # Lower voices compete too, or their overtones would pass for a voice above.
    interval = (torch.from_numpy(pitch.CANDIDATES).to(midi) - midi[:, None]).abs_()
    possible = (interval > NARROWEST) & (interval < WIDEST) & ((interval - 12).abs() > 0.6)
    return ((whitened - floor) * free) @ pitch.combs(power.device) * possible


def _level(power: np.ndarray, frames: np.ndarray, midi: np.ndarray, other: np.ndarray) -> np.ndarray:
    """dB in ``frames`` of the first partials of ``midi``, less those that it shares with ``other``."""
    frequency, spacing = pitch.hz(midi)[:, None] * NUMBERS, pitch.hz(other)[:, None]
    own = np.abs(frequency - np.rint(frequency / spacing) * spacing) > 2.5 * pitch.BIN_HZ
    decibels = pitch.peaks(power[frames], frequency)[1]
    return 10 * np.log10((10 ** (decibels / 10) * own * (frequency < pitch.HIGHEST_HZ)).sum(1) + 1e-14)


def upper_voice(power: torch.Tensor, track: pitch.PitchTrack) -> pitch.PitchTrack:
    """``track``, moved up wherever a second voice is held above it. Octaves stay on their lower note."""
    parts = map(_second_salience, chunks(power[::STRIDE]), chunks(torch.from_numpy(track.midi[::STRIDE]).to(power)))
    salience, spectra = torch.cat(list(parts)).numpy(force=True), power.numpy(force=True)
    nearest = ((np.arange(len(power)) + STRIDE // 2) // STRIDE).clip(max=len(salience) - 1)
    path = best_path(salience, pitch.STEP_COST / STRIDE, pitch.JUMP_COST / STRIDE)[nearest]
    upper, strength = pitch.CANDIDATES[path], salience[nearest, path]
    strength[upper < track.midi] = 0
    frames = np.flatnonzero(track.voiced & (strength > LEAST_SALIENCE))
    if not len(frames):
        return track
    voices = upper[frames], track.midi[frames]
    level = _level(spectra, frames, *voices)
    earlier = [_level(spectra, (frames - back).clip(min=0), *voices) for back in EARLIER_FRAMES]
    held = np.zeros(len(path), bool)
    held[frames] = (level > _level(spectra, frames, *voices[::-1]) - BALANCE_DB) & (
        level > np.max(earlier, axis=0) - FADED_DB
    )
    held = median_filter(held, 7)
    chosen = np.zeros(len(path), bool)
    for first, last in runs(held):
        if last - first >= SHORTEST_FRAMES:
            chosen[first:last] = True
    # A sure stretch carries on through the whole of its note, for as long as the upper voice can be made out.
    same_note = (strength > LEAST_SALIENCE / 2) & (np.abs(np.diff(upper, prepend=upper[0])) < 0.7)
    for first, last in runs(same_note):
        chosen[first:last] = chosen[first:last].any()
    if not chosen.any():
        return track
    moved = pitch.measure(spectra[chosen], upper[chosen], track.salience[chosen])
    columns = {name: values.copy() for name, values in vars(track).items()}
    for name, values in columns.items():
        values[chosen] = getattr(moved, name)
    return pitch.PitchTrack(**columns)
