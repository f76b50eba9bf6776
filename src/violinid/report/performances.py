"""Performances of one passage, note by note, with no model."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from violinid.analysis.pitch import FRAME_RATE
from violinid.analysis.section import Preparation
from violinid.audio.dsp import inside, joined
from violinid.core.errors import ViolinidError
from violinid.core.take import Take
from violinid.core.times import clock
from violinid.features.aligned import Aligned
from violinid.features.measurements import Curves, Measurements
from violinid.features.note_table import COLUMNS, cells, note_table, usual_level
from violinid.features.style import MEASURES, Style, style_of
from violinid.inference.extraction import AudioInput, extract_all
from violinid.methods.base import TakeFeatures
from violinid.report import figures
from violinid.report.differences import Difference, largest_differences
from violinid.report.habits import difference, median_rows
from violinid.report.page import render
from violinid.report.viewer import curves_lane, notes_lane, seconds_of, viewer

FEWEST_NOTES = 7  # Any two pieces share a shorter run.
SLOW_STEP = 0.05  # Seconds between values of tempo and level.
TEMPO_SECONDS, LEVEL_SECONDS = 0.35, 0.05  # The deviations of their smoothing.
FINE_CENTS, EDGE_SECONDS = 80, 0.015  # Beyond either, the pitch is on its way to another note.
FIGURE_SECONDS = 20
TABLE_HEADER = ["note", "take", *COLUMNS]


def _smoothed(values: np.ndarray, steps: float) -> np.ndarray:
    known = np.isfinite(values)
    weights = gaussian_filter1d(known.astype(float), steps)
    return np.where(known, gaussian_filter1d(np.nan_to_num(values), steps) / weights.clip(min=1e-9), np.nan)


@dataclass(frozen=True)
class Performance:
    """One take, on the time of the first."""

    name: str
    extracted: TakeFeatures
    aligned: Aligned

    def _read(self, name: str, times: np.ndarray) -> np.ndarray:
        """One of its curves at these seconds of the axis, where a note sounds."""
        curve, table, own = self.extracted.features[name], self.aligned.table, self.aligned.own_times(times)
        sounding = inside(own + 1e-6, joined(np.column_stack([table["onset_s"], table["offset_s"]]), 0.05))
        return np.where(sounding, np.interp(own * FRAME_RATE, np.arange(len(curve)), curve), np.nan)

    def pitch(self, times: np.ndarray) -> np.ndarray:
        """MIDI pitches, with its own A taken for 440 Hz."""
        sharp = np.nan_to_num(12 * np.log2(self.aligned.table["tuning_hz"][0] / 440))
        return self._read("pitch_curve", times) - sharp - self.aligned.shift

    def level(self, times: np.ndarray) -> np.ndarray:
        """dB from its median note, every ``SLOW_STEP``."""
        if self.extracted.take.curve_only:
            return np.full(len(times), np.nan)
        level = self._read("level_curve", times) - usual_level(self.extracted.features)
        return _smoothed(level, LEVEL_SECONDS / SLOW_STEP)

    def pace(self, times: np.ndarray) -> np.ndarray:
        """Its seconds for each second of the axis, every ``SLOW_STEP``."""
        axis, own = self.aligned.spans
        pair = (np.searchsorted(axis[:, 0], times, "right") - 1).clip(min=0)
        timed = self.aligned.in_step & (self.aligned.places > 0) & (self.aligned.rows > 0)  # A file may start mid-note.
        ratios = np.where(timed, (np.diff(own) / np.diff(axis))[:, 0], np.nan)[pair]
        return _smoothed(
            np.where(np.isfinite(self.aligned.own_times(times)), ratios, np.nan), TEMPO_SECONDS / SLOW_STEP
        )


@dataclass(frozen=True)
class Performances:
    """Takes of the same music. The first gives the time axis."""

    takes: list[Performance]
    remarks: list[str]

    @property
    def names(self) -> list[str]:
        """Those of the takes."""
        return [each.name for each in self.takes]

    @property
    def _shared_rows(self) -> list[np.ndarray]:
        shared = np.unique(np.concatenate([each.aligned.places for each in self.takes[1:]]))
        return [shared, *(np.unique(each.aligned.rows) for each in self.takes[1:])]

    @cached_property
    def styles(self) -> dict[str, Style]:
        """Each take's habits in the notes that it shares with the first."""
        return {
            each.name: style_of([{"measurements": each.extracted.features["measurements"][own]}])
            for each, own in zip(self.takes, self._shared_rows, strict=True)
        }

    @cached_property
    def differences(self) -> list[Difference]:
        """The notes where they differ most."""
        return largest_differences([each.aligned for each in self.takes])

    def note_at(self, place: int) -> str:
        """A note of the first take, such as ``A4 at 0:03.2``."""
        note = self.takes[0].aligned.table[place]
        return f"{note['name']} at {clock(note['onset_s'])}"

    def table(self) -> list[list[str]]:
        """A header, each take's tuning and tempo, and the medians of its habits."""

        def tempo(each: Aligned) -> str:
            axis, own = np.diff(each.spans[:, each.in_step]).sum((1, 2))
            return f"{100 * axis / own:.0f}" if own else "–"

        matched = [len(rows) for rows in self._shared_rows]
        tunings = [each.aligned.table["tuning_hz"][0] for each in self.takes]
        return [
            ["median", *self.names],
            ["Notes matched", *(f"{n} of {len(e.aligned.table)}" for n, e in zip(matched, self.takes, strict=True))],
            ["Tuning (Hz of A)", *(f"{hertz:.1f}" if np.isfinite(hertz) else "–" for hertz in tunings)],
            ["Tempo (% of the first)", *(tempo(each.aligned) for each in self.takes)],
            *median_rows(list(self.styles.values())),
        ]

    def sentences(self) -> list[str]:
        """How each take differs from the first."""
        first, *others = self.names
        return [difference(name, self.styles[name], first, self.styles[first]) for name in others]

    def difference_lines(self) -> list[str]:
        """The three largest differences, for a terminal."""
        lines = [
            f"  {self.note_at(each.place)}, in {each.aspect}: "
            + "; ".join(f"{self.names[take]} {reading}" for take, reading in each.readings.items())
            for each in self.differences[:3]
        ]
        return ["They differ most at:", *lines] if lines else []

    def aligned_rows(self) -> Iterator[list[str | float]]:
        """The rows under ``TABLE_HEADER``: for each note of the first take, one for every take that plays it."""
        pairs = sorted(
            (place, number, row)
            for number, each in enumerate(self.takes)
            for place, row in zip(each.aligned.places.tolist(), each.aligned.rows.tolist(), strict=True)
        )
        for place, number, row in pairs:
            yield [place + 1, self.takes[number].name, *cells(self.takes[number].aligned.table[row])]

    @cached_property
    def lanes(self) -> list[figures.CurveLane]:
        """Pitch, its fine detail, tempo and level. A pitch curve has no level."""
        seconds, first = seconds_of(self.takes[0].extracted), self.takes[0].aligned.table
        fine, slow = np.arange(0, seconds, 1 / FRAME_RATE), np.arange(0, seconds, SLOW_STEP)
        pitches = np.array([each.pitch(fine) for each in self.takes])
        note = (np.searchsorted(first["onset_s"], fine, "right") - 1).clip(min=0)
        within = np.minimum(fine - first["onset_s"][note], first["offset_s"][note] - fine) > EDGE_SECONDS
        cents = np.where(within, 100 * (pitches - first["midi"][note]), np.nan)
        paces = np.ma.masked_invalid([each.pace(slow) for each in self.takes])
        # Where a take is missing, its usual pace stands in, or the mean would jump.
        mean = np.where(paces.mask, np.ma.median(paces, axis=1).filled(1)[:, None], paces).mean(0)
        tempos = np.where(paces.count(0) > 1, (100 * mean / paces).filled(np.nan), np.nan)
        lanes = [
            figures.CurveLane("Pitch", pitches, 1 / FRAME_RATE, 220, {"least": 6, "pitch": True}),
            figures.CurveLane(
                "Intonation and vibrato (cents from the note)",
                np.where(np.abs(cents) <= FINE_CENTS, cents, np.nan),
                1 / FRAME_RATE,
                130,
                {"least": 60, "base": 0},
            ),
            figures.CurveLane("Tempo (% of the takes' mean)", tempos, SLOW_STEP, 70, {"least": 20, "base": 100}),
            figures.CurveLane(
                "Dynamics (dB from the take's median note)",
                np.array([each.level(slow) for each in self.takes]),
                SLOW_STEP,
                80,
                {"least": 12, "base": 0},
            ),
        ]
        return [lane for lane in lanes if np.isfinite(lane.values).any()]

    def curves_figure(self) -> str:
        """The lanes as SVG: all of a short passage, and of a long one the stretch where the takes differ most."""
        first, shared = self.takes[0].aligned.table, self.takes[1].aligned.places
        start, end = first["onset_s"][shared[0]], first["offset_s"][shared[-1]]
        if end - start > FIGURE_SECONDS:
            centre = first["onset_s"][self.differences[0].place] if self.differences else start
            start = np.clip(centre - FIGURE_SECONDS / 2, start, end - FIGURE_SECONDS)
        return figures.aligned_curves(self.lanes, self.names, (start - 0.1, min(end, start + FIGURE_SECONDS) + 0.1))

    @cached_property
    def habits_figure(self) -> str:
        """The distribution of each habit, as SVG."""
        return figures.style_distributions(self.styles) or ""

    def html(self) -> str:
        """The page, with the takes' audio in it."""
        colours = figures.colours(len(self.takes))
        pitch, *others = (curves_lane(each, colours) for each in self.lanes)
        notes = [
            notes_lane(
                each.name, number, each.aligned.table[each.aligned.rows], each.aligned.on_axis(), colours[number]
            )
            for number, each in enumerate(self.takes)
        ]
        return render(
            "performances.html",
            comparison=self,
            colours=colours,
            onsets=[each.aligned.column("onset_s").round(3) for each in self.takes],
            measures=MEASURES.values(),
            viewer=viewer([pitch, *notes, *others], [each.extracted for each in self.takes]),
        )


def _names(paths: Sequence[Path]) -> list[str]:
    """The files' names, with as many of their folders as tell them apart."""
    whole = [os.path.abspath(path) for path in paths]  # noqa: PTH100
    if len(set(whole)) < len(whole):
        raise ViolinidError(f"{max(whole, key=whole.count)} is given twice. Give each take once.")
    names = [path.name for path in paths]
    return names if len(set(names)) == len(names) else [os.path.relpath(p, os.path.commonpath(whole)) for p in whole]


def compare_performances(paths: Sequence[Path], preparation: Preparation) -> Performances:
    """Align each take with the first. One of other music is left out with a remark.

    Raises ViolinidError for a take with too few notes, or if no take plays the music of the first.
    """
    if len(paths) < 2:
        raise ViolinidError("There is one take to compare. Give two or more, or a model and then a take.")
    names = _names(paths)
    extracted = extract_all([AudioInput(Take(path)) for path in paths], preparation, [Measurements(), Curves()])
    tables = [note_table(each.features) for each in extracted]
    for path, table in zip(paths, tables, strict=True):
        if len(table) < FEWEST_NOTES:
            raise ViolinidError(
                f"{path} has {len(table)} notes of solo violin, and aligning needs {FEWEST_NOTES}. "
                "Give a longer passage, or add --keep sound if playing was missed."
            )
    first, *others = map(Performance, names, extracted, (Aligned.of(tables[0], table) for table in tables))
    remarks = []
    for each in others:
        if not each.aligned.is_same_music:
            shared = f"{each.aligned.share:.0%} of the shorter is in both"
            remarks.append(f"{each.name} and {first.name} are different music: {shared}.")
        elif each.aligned.shift:
            side = "higher" if each.aligned.shift > 0 else "lower"
            remarks.append(f"{each.name} sounds a semitone {side} than {first.name}, and is drawn at its pitch.")
    if not (same := [each for each in others if each.aligned.is_same_music]):
        raise ViolinidError(
            f"{' '.join(remarks)} Give performances of one passage, or compare a take with a model's performers: "
            "violinid compare MODEL TAKE."
        )
    left_out = ["Takes of different music are left out."] * (len(same) < len(others))
    return Performances([first, *same], remarks + left_out)
