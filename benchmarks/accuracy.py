"""The default method on cnsm_scales: python benchmarks/accuracy.py DATA OUT [OVERRIDE...]

Through an unseen channel, against strangers, and in a new session. Finished runs in OUT are reused.
"""

import csv
import json
import subprocess
import sys
from collections.abc import Iterable
from itertools import compress
from pathlib import Path

import numpy as np
from channel import degrade
from sklearn.metrics import f1_score, roc_auc_score

import violinid
from violinid.allocator import keep_pages
from violinid.data.folder import audio_files
from violinid.evaluation.metrics import calibration_error, equal_error_rate
from violinid.inference.answers import WEAK_MATCH, Identification

Rows = list[dict[str, str]]
SCALES, OUT, OVERRIDES = Path(sys.argv[1]).resolve() / "cnsm_scales", Path(sys.argv[2]), sys.argv[3:]


def manifest(name: str) -> Rows:
    return [
        row | {"path": str(SCALES / row["path"])} for row in csv.DictReader((SCALES / name).read_text().splitlines())
    ]


def finetune(name: str, rows: Rows, *overrides: str) -> dict:
    if not (OUT / name / "results.json").exists():
        (OUT / name).mkdir(parents=True, exist_ok=True)
        with (OUT / f"{name}.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows([rows[0].keys(), *(row.values() for row in rows)])
        command = ["finetune", str(OUT / f"{name}.csv"), f"hydra.run.dir={OUT / name}", *overrides, *OVERRIDES]
        subprocess.run([sys.executable, "-m", "violinid", *command], check=True, stdout=subprocess.DEVNULL)
    return json.loads((OUT / name / "results.json").read_text())


def answers(name: str, train: Rows, paths: list[str]) -> list[Identification]:
    """What the model saved by a run with one hold-out on ``train`` says of each path."""
    finetune(name, train, "split.folds=1")
    return list(violinid.load(OUT / name).identify_many(paths))


def macro_f1(rows: Rows, said: list[Identification]) -> float:
    truth = [row["performer"] for row in rows]
    return f1_score(truth, [answer.performer or "" for answer in said], labels=sorted(set(truth)), average="macro")


def verdicts(said: Iterable[Identification]) -> str:
    kinds = [(each.known is False, WEAK_MATCH in each.remarks, not each.familiar) for each in said]
    return "known: false {:.3f}, weak match {:.3f}, not familiar {:.3f}".format(*np.mean(kinds, axis=0))


def pair_eer(first: list[tuple[dict, Identification]], second: list[tuple[dict, Identification]]) -> float:
    pairs = [(one, other) for one in first for other in second if one[0] is not other[0]]
    same = [one[0]["performer"] == other[0]["performer"] for one, other in pairs]
    return equal_error_rate(np.array(same), np.array([one[1].embedding @ other[1].embedding for one, other in pairs]))


def channel_and_strangers(rows: Rows) -> None:
    players = sorted({row["performer"] for row in rows})
    strangers = np.random.default_rng(1).permutation(players)[:9].reshape(3, 3)
    tested, degraded, enrolled = [], [], []
    for violin, unknown in zip(sorted({row["instrument"] for row in rows}), strangers, strict=True):
        train, test = (
            [row for row in rows if row["instrument"] != violin],
            [row for row in rows if row["instrument"] == violin],
        )
        copies = [OUT / "degraded" / f"{Path(row['path']).stem}.mp3" for row in test]
        for row, copy in zip(test, copies, strict=True):
            if not copy.exists():
                degrade(Path(row["path"]), copy)
        tested += test
        degraded += answers(f"without-{violin}", train, list(map(str, copies)))
        said = answers(
            f"strangers-{violin}",
            [row for row in train if row["performer"] not in unknown],
            [row["path"] for row in test],
        )
        model = violinid.load(OUT / f"strangers-{violin}")
        for name in unknown:
            model = model.enroll(name, [row["path"] for row in train if row["performer"] == name])
        enrolled += model.identify_many(row["path"] for row in test)
        known = np.array([row["performer"] not in unknown for row in test])
        print(
            f"Strangers {' '.join(unknown)}, on {violin}: "
            f"AUROC {roc_auc_score(known, [answer.likeness for answer in said]):.3f}; "
            f"strangers {verdicts(compress(said, ~known))}; known players {verdicts(compress(said, known))}",
            flush=True,
        )
    elsewhere = [*audio_files(SCALES.parent / "bach_solo"), *(SCALES.parent / "bach10_violin").glob("??.flac")]
    models = [violinid.load(folder) for folder in sorted(OUT.glob("without-*/"))]
    print(f"Other violinists, in Bach: {verdicts(each for model in models for each in model.identify_many(elsewhere))}")
    print(f"With the three strangers enrolled afterwards: macro-F1 {macro_f1(tested, enrolled):.3f}")
    print(f"Through an unseen room, EQ and MP3: macro-F1 {macro_f1(tested, degraded):.3f}", flush=True)


def new_session(rows: Rows) -> None:
    extracted = []
    for session in "12":
        test = [row for row in rows if row["session"] != session]
        said = answers(
            f"session-{session}", [row for row in rows if row["session"] == session], [row["path"] for row in test]
        )
        extracted += zip(test, said, strict=True)
    names = sorted({row["performer"] for row in rows})
    probabilities = np.array([[answer.probabilities[name] for name in names] for _, answer in extracted])
    error = calibration_error(probabilities, np.array([names.index(row["performer"]) for row, _ in extracted]))
    print(
        f"Saved models in a new session: {verdicts(answer for _, answer in extracted)}; calibration error {error:.3f}"
    )
    # Pairs need one embedding space that has heard neither take, so each half of the players judges the other.
    within, across = [], []
    for half in (0, 1):
        test = [row for row in rows if row["performer"] not in names[half::2]]
        said = answers(f"players-{half}", [row for row in rows if row not in test], [row["path"] for row in test])
        first, second = (
            [each for each in zip(test, said, strict=True) if each[0]["session"] == session] for session in "12"
        )
        within += [pair_eer(first, first), pair_eer(second, second)]
        across.append(pair_eer(first, second))
    print(
        f"Verification of players never trained on: EER {np.mean(within):.3f} within a session, "
        f"{np.mean(across):.3f} across"
    )


if __name__ == "__main__":
    keep_pages()
    channel_and_strangers(manifest("manifest.csv"))
    new_session(manifest("two_sessions.csv"))
