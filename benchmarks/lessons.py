"""Who plays when: python benchmarks/lessons.py RUN SPEECH

Lessons are spliced from the test takes of RUN's last fold, so train it with refit=false. Two players take turns of
seven seconds, at one level: back to back, and then with stretches of the SPEECH file between them.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

import violinid
from violinid.allocator import keep_pages
from violinid.audio import decode

RATE, TURN_SECONDS, TURNS, SPEECH_SECONDS = 44_100, 7, 6, 4
TICKS = 100  # A second.


def held_out_turns(run: Path) -> dict[str, list[np.ndarray]]:
    """Each player's test takes, cut into turns from where the sound begins to where it ends."""
    rows = list(csv.DictReader((run / "split.csv").read_text(encoding="utf-8-sig").splitlines()))
    turns = defaultdict(list)
    for row in rows:
        if (row["fold"], row["side"]) == (rows[-1]["fold"], "test"):
            samples = decode.read(Path(row["path"]), RATE)
            loud = np.flatnonzero(np.abs(samples) > np.abs(samples).max() / 10)
            for start in range(loud[0], loud[-1] - TURN_SECONDS * RATE, TURN_SECONDS * RATE):
                turns[row["label"]].append(samples[start : start + TURN_SECONDS * RATE])
    return {name: own for name, own in turns.items() if len(own) >= TURNS // 2}


def lesson(turns: dict[str, list[np.ndarray]], speech: np.ndarray | None, rng: np.random.Generator) -> tuple:
    """The samples, and for every tick its player, 'speech', or '' where a turn is silent."""
    pair = rng.choice(sorted(turns), 2, replace=False)
    orders = [rng.permutation(len(turns[name])) for name in pair]
    parts = []
    for number in range(TURNS):
        parts.append((turns[pair[number % 2]][orders[number % 2][number // 2]], pair[number % 2]))
        if speech is not None:
            parts.append(
                (speech[rng.integers(len(speech) - SPEECH_SECONDS * RATE) :][: SPEECH_SECONDS * RATE], "speech")
            )
    truth = []
    for samples, name in parts:
        level = samples.reshape(-1, RATE // TICKS).std(1)
        truth += np.where((level > np.percentile(level, 90) / 10) | (name == "speech"), name, "").tolist()
    return np.concatenate([0.03 * samples / samples.std() for samples, _ in parts]), np.array(truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--lessons", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    keep_pages()
    model, turns = violinid.load(options.run), held_out_turns(options.run)
    for title, speech in (("back to back", None), ("with speech", decode.read(options.speech, RATE))):
        rng, truths, answers = np.random.default_rng(options.seed), [], []
        for _ in range(options.lessons):
            samples, truth = lesson(turns, speech, rng)
            said = np.full(len(truth), "", object)
            for passage in model.identify(samples, RATE, timeline=True).timeline:
                said[round(passage.start * TICKS) : round(passage.end * TICKS)] = passage.performer or ""
            truths.append(truth)
            answers.append(said)
        truth, said = np.concatenate(truths), np.concatenate(answers)
        playing = ~np.isin(truth, ("", "speech"))
        line = f"{title}: {np.mean((said == truth)[playing]):.1%} of the playing is named rightly"
        line += f" and {np.mean((said == '')[playing]):.1%} not at all"
        print(
            line
            + (f"; {np.mean(said[truth == 'speech'] != ''):.1%} of the speech is named" if speech is not None else "")
        )


if __name__ == "__main__":
    main()
