"""Where presence.SOLO_THRESHOLD comes from: python benchmarks/detector_threshold.py

All of the audio is synthetic, so the real recordings that test the detector have no say in it.
"""

from dataclasses import replace

import numpy as np

from violinid.analysis import pitch, presence
from violinid.audio import decode
from violinid.audio.dsp import inside
from violinid.audio.effects import through_random_channel
from violinid.core.parallel import threaded
from violinid.data.synth import RATE, Piece, Player, perform

SCENES, SECONDS = 120, 6
THRESHOLDS = np.arange(0.30, 0.70, 0.01)
PLAYERS = Player.cast(200, np.random.default_rng(0))


def played(piece: Piece, rng: np.random.Generator, players: int = 1) -> np.ndarray:
    """One line at unit level. The members of a section keep time together, and each is a little out of tune."""
    timing = rng.integers(2**31)
    wave = sum(
        perform(
            replace(PLAYERS[rng.integers(len(PLAYERS))], lilt=0),
            replace(piece, pitches=piece.pitches + rng.normal(0, 0.1)),
            np.random.default_rng(timing),
            violin=int(rng.integers(1000)),
        ).samples[RATE // 5 :][: SECONDS * RATE]
        for _ in range(players)
    )
    return wave / wave.std()


def line(lowest: int, rng: np.random.Generator) -> Piece:
    beat = 0.12 * 7 ** rng.random()
    piece = Piece.compose(200, rng, lowest, beat)
    notes = np.searchsorted(piece.seconds.cumsum(), 1.25 * SECONDS) + 1
    return Piece(piece.pitches[:notes], piece.seconds[:notes])


def ensemble(rng: np.random.Generator, lowest_pitches: tuple[int, ...]) -> np.ndarray:
    wave = sum(played(line(lowest, rng), rng, 3) * 10 ** (rng.normal(0, 2) / 20) for lowest in lowest_pitches)
    return wave / wave.std()


def scene(number: int) -> pitch.PitchTrack:
    """Even numbers have a soloist, alone or up to 12 dB over an ensemble. Odd ones are tutti."""
    rng = np.random.default_rng([1, number])
    if number % 2:
        wave = ensemble(rng, (36, 48, 55, 60))
    else:
        wave = played(line(int(rng.integers(55, 68)), rng), rng)
        if number % 4:
            wave = wave + ensemble(rng, (36, 48, 55)) * 10 ** (-rng.uniform(0, 12) / 20)
    extracted = through_random_channel((0.05 * wave).astype(np.float32), RATE, number)
    return pitch.track_pitch(decode.resample(extracted, RATE, pitch.RATE))


def kept(track: pitch.PitchTrack, threshold: float) -> float:
    return inside(np.arange(len(track.midi)) / pitch.FRAME_RATE, presence.solo_violin(track, threshold)).mean()


if __name__ == "__main__":
    tracks = list(threaded(scene, range(SCENES)))
    shares = np.array([[kept(track, threshold) for track in tracks] for threshold in THRESHOLDS])
    solo, tutti = shares[:, ::2].mean(1), shares[:, 1::2].mean(1)
    for row in zip(THRESHOLDS, solo, tutti, strict=True):
        print("threshold {:.2f}: keeps {:.3f} of the solos and {:.3f} of the tutti".format(*row))
    print(f"The fewest mistakes by time are at {THRESHOLDS[np.argmax(solo - tutti)]:.2f}.")
