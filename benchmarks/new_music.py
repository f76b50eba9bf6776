"""New music, new sessions and honest answers: python benchmarks/new_music.py DATA ETUDES OUT [--only TEST...]

DATA holds cnsm_scales, glazunov and bach_solo, and ETUDES is the folder of `violinid download etudes`. Finished runs
in OUT are reused. No weights in a test were trained on its players.
"""

import argparse
import csv
import json
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

import violinid
from violinid.allocator import keep_pages
from violinid.core.confusion import confusion, summary
from violinid.core.take import Take
from violinid.evaluation.metrics import equal_error_rate
from violinid.evaluation.results import SURE
from violinid.features.cache import FeatureCache
from violinid.features.overview import Kept
from violinid.inference.answers import Identification
from violinid.inference.model import Model
from violinid.inference.pairs import SAME_MUSIC_MEAN, SAME_MUSIC_SPREAD, compare_pairs
from violinid.methods.base import TakeFeatures

Rows = list[dict[str, str]]
SHELVES = {
    **dict.fromkeys(("KayserOp20", "DontOp37", "DanclaOp84"), "1"),
    **dict.fromkeys(("Kreutzer", "MazasOp36", "FiorilloOp3", "SittOp32", "RodeOp22"), "2"),
}


def audio(folder: str, name: str = "manifest.csv") -> Rows:
    rows = csv.DictReader((OPTIONS.data / folder / name).read_text().splitlines())
    return [row | {"path": str(OPTIONS.data / folder / row["path"])} for row in rows]


def caprice_rows() -> Rows:
    rows = []
    for path in sorted(OPTIONS.etudes.glob("**/dataset/Paganini/*.mid")):
        _, opus, performer = path.name.split("_")[:3]
        number = int(opus.split("-")[1])
        rows.append({"path": str(path), "performer": performer, "piece": str(number), "quarter": str(number % 4)})
    return rows


def book_rows() -> Rows:
    """The players who recorded books on two shelves or more. A shelf is a group of books."""
    rows = [
        {"path": "", "pitch": str(path), "performer": path.name[:2], "book": book, "shelf": SHELVES.get(book, "0")}
        | {"piece": f"{book}/{path.parent.name}"}
        for path in sorted(OPTIONS.etudes.glob("**/f0/*/*/*.RESYN.csv"))
        if (book := path.parents[1].name)
    ]
    shelves = Counter(performer for performer, _ in {(row["performer"], row["shelf"]) for row in rows})
    return [row for row in rows if shelves[row["performer"]] > 1]


def of(rows: Rows, performers: Sequence[str]) -> Rows:
    return [row for row in rows if row["performer"] in performers]


def halves(rows: Rows) -> list[tuple[Rows, Rows]]:
    """Five of the soloists and the other five, both ways round."""
    names = np.random.default_rng(0).permutation(sorted({row["performer"] for row in rows})).reshape(2, -1).tolist()
    return [(of(rows, names[half]), of(rows, names[1 - half])) for half in (0, 1)]


def manifest(name: str, rows: Rows) -> Path:
    OPTIONS.out.mkdir(parents=True, exist_ok=True)
    with (OPTIONS.out / f"{name}.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([rows[0].keys(), *(row.values() for row in rows)])
    return OPTIONS.out / f"{name}.csv"


def run_command(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "violinid", *arguments], check=True, stdout=subprocess.DEVNULL)


def finetune(name: str, rows: Rows, *overrides: str, references: Rows | None = None) -> Path:
    folder = OPTIONS.out / name
    if not (folder / "results.json").exists():
        given = [f"data.references={manifest(f'{name}-references', references)}"] if references else []
        run_command("finetune", str(manifest(name, rows)), f"hydra.run.dir={folder}", *given, *overrides, *OPTIONS.set)
    return folder


def sureness(share: float, right: float | None) -> str:
    return f"{share:.0%} of the answers reach {SURE}" + (f", and {right:.0%} of those are right" if share else "")


def report_runs(title: str, folders: Sequence[Path]) -> None:
    runs = [json.loads((folder / "results.json").read_text()) for folder in folders]
    scores = [run["recording"]["macro_f1"] for run in runs]
    each = ", ".join(
        "{:.3f} ({:.2f}–{:.2f})".format(score, *run["recording"]["intervals"]["macro_f1"])
        for score, run in zip(scores, runs, strict=True)
    )
    sure = np.array([run["sure"]["share"] * run["recording"]["count"] for run in runs])
    right = sure @ [run["sure"]["right"] or 0 for run in runs] / max(sure.sum(), 1)
    views = {name: np.mean([run["table"][name]["macro_f1"] for run in runs]) for name in runs[0]["table"]}
    print(f"{title}: macro-F1 {np.mean(scores):.3f} from {each}")
    print(f"  {sureness(sure.sum() / sum(run['recording']['count'] for run in runs), right)}")
    print("  views:", ", ".join(f"{name} {score:.2f}" for name, score in views.items()))
    print("  controls:", ", ".join(f"{k} {v['macro_f1']:.2f}" for k, v in runs[0]["controls"].items() if v), flush=True)


def report_answers(title: str, rows: Rows, said: Sequence[Identification]) -> None:
    names = sorted(said[0].probabilities)
    truth = np.array([names.index(row["performer"]) for row in rows])
    probabilities = np.array([[answer.probabilities[name] for name in names] for answer in said])
    guess, sure = probabilities.argmax(1), probabilities.max(1) >= SURE
    print(
        f"{title}: macro-F1 {summary(confusion(truth, guess, len(names)))['macro_f1']:.3f}, "
        f"log loss {-np.log(probabilities[np.arange(len(truth)), truth]).mean():.3f} "
        f"(a guess is {np.log(len(names)):.3f}), {np.mean([answer.familiar for answer in said]):.0%} familiar, "
        f"{sureness(sure.mean(), (guess == truth)[sure].sum() / max(sure.sum(), 1))}",
        flush=True,
    )


def identify(run: Path, rows: Rows, references: Path | None = None) -> list[Identification]:
    return list(violinid.load(run).identify_many([row["path"] for row in rows], references=references))


def cached(model: Model, rows: Rows) -> list[TakeFeatures]:
    """The features that the model would take from these files, read only once for all models."""
    takes = [Take(Path(row["path"])) for row in rows]
    features = FeatureCache(model.preparation).get(takes, [Kept(), *model.identifier.extractors])
    return [TakeFeatures(take, features[take]) for take in takes]


def caprices() -> None:
    report_runs("Caprices, no references", [finetune("caprices", caprice_rows(), "split.by=quarter", "refit=false")])


def own_references() -> None:
    rows = caprice_rows()
    run = finetune("own-references", rows, "split.by=quarter", "refit=false", references=rows)
    report_runs("Caprices, as their own references", [run])


def _five(half: int) -> Path:
    known, others = halves(caprice_rows())[half]
    return finetune(f"five-{half}", known, "split.by=quarter", references=others)


def five() -> None:
    report_runs("Five soloists, the other five as references", [_five(0), _five(1)])


def books() -> None:
    """The package's contour weights were trained on these players, so others are trained without them."""
    rows, weights = book_rows(), OPTIONS.out / "without-books" / "model.ckpt"
    if not weights.exists():
        without = ",".join(sorted({row["performer"].lstrip("0") for row in rows}))
        data = [f"data.path={OPTIONS.etudes}", f"data.without=[{without}]", f"checkpoints={weights.parent}"]
        run_command(
            "train", "model=contour", "data=etudes", *data, "training.epochs=12", f"hydra.run.dir={weights.parent}"
        )
    run = finetune("books", rows, "split.by=shelf", "refit=false", f"model.contour.pretrained={weights}")
    report_runs("Books, by shelf", [run])


def sessions() -> None:
    rows = audio("cnsm_scales", "two_sessions.csv")
    report_runs("A new session", [finetune(f"sessions-{n}", rows, f"seed={n}", "refit=false") for n in range(3)])


def session_references() -> None:
    rows = audio("cnsm_scales", "two_sessions.csv")
    runs = [finetune(f"session-references-{n}", rows, f"seed={n}", "refit=false", references=rows) for n in range(3)]
    report_runs("A new session, its takes as references", runs)


def violins() -> None:
    report_runs("Another violin", [finetune("violins", audio("cnsm_scales"), "split.by=instrument", "refit=false")])


def _four() -> dict[str, Rows]:
    concerto = audio("glazunov")
    return {"scales": of(audio("cnsm_scales"), [row["performer"] for row in concerto]), "glazunov": concerto}


def concerto() -> None:
    sets = _four()
    for train, test in (("scales", "glazunov"), ("glazunov", "scales")):
        run = finetune(train, sets[train])
        report_answers(f"From {train} to {test}", sets[test], identify(run, sets[test]))
        said = identify(run, sets[test], manifest(f"{test}-references", sets[test]))
        report_answers("  with the test takes as references", sets[test], said)


def no_grounds() -> None:
    three = ("P02", "P08", "P09")
    run, rows = finetune("three", of(audio("cnsm_scales"), three)), of(audio("glazunov"), three)
    report_answers("Three players, from scales to glazunov", rows, identify(run, rows))
    for path in sorted((OPTIONS.data / "bach_solo").iterdir()):
        answer = violinid.load(run).identify(path)
        print(f"  {path.name}: {answer.ranking[0][1]:.2f}, known {answer.known}, familiar {answer.familiar}")


def verify_glazunov() -> None:
    """The model of glazunov is trained on every second take, and judges the others."""
    sets, rng = _four(), np.random.default_rng(0)
    for name, train, test in (
        ("scales", sets["scales"], sets["glazunov"]),
        ("half-of-glazunov", sets["glazunov"][::2], sets["glazunov"][1::2]),
    ):
        model, pairs = violinid.load(finetune(name, train)), list(combinations(test, 2))
        verdicts = defaultdict(Counter)
        for first, second in (pairs[number] for number in rng.permutation(len(pairs))[:60]):
            kind = "one player" if first["performer"] == second["performer"] else "two players"
            verdicts[kind][model.verify(first["path"], second["path"]).same] += 1
        print(f"`same` in glazunov, trained on {name}:", {kind: dict(each) for kind, each in verdicts.items()})


def verify_caprices() -> None:
    """True pairs are different pieces, and neither take serves the other. All are compared at once, as by `verify`."""
    rows, pairs = caprice_rows(), defaultdict(list)
    for half, (known, others) in enumerate(halves(rows)):
        model = violinid.load(finetune(f"known-{half}", known, "split.by=quarter", "split.folds=1"))
        takes = cached(model, others)
        first, second = np.triu_indices(len(others), 1)
        player, piece = (np.array([row[column] for row in others]) for column in ("performer", "piece"))
        for title, judge in (("its training takes", model), ("all ten", model.with_references(manifest("all", rows)))):
            similarity = compare_pairs(judge.identifier, takes).similarity
            assert np.isclose(judge.verify(others[0]["path"], others[1]["path"]).similarity, similarity[0], atol=0.02)
            pairs[title].append([similarity, player[first] == player[second], piece[first] == piece[second]])
    for title, parts in pairs.items():
        similarity, same, one_piece = map(np.concatenate, zip(*parts, strict=True))
        rates = [equal_error_rate(same[chosen], similarity[chosen]) for chosen in (same != one_piece, ~one_piece)]
        print(
            "Soloists never trained on, against {}: EER {:.3f} where false pairs are the same piece, "
            "{:.3f} where they are different pieces".format(title, *rates),
            flush=True,
        )


def chance_pairs() -> None:
    """Where the constants of inference/pairs.py come from: pairs of two players in Wohlfahrt's first 30 studies."""
    takes = {tuple(path.name.split("_")[1:3]): path for path in sorted(OPTIONS.etudes.glob("**/Wohlfahrt/*.mid"))}
    rows = [
        {"path": str(path), "performer": performer, "piece": piece}
        for (piece, performer), path in takes.items()
        if int(piece.split("-")[1]) <= 30
    ]
    model = violinid.load(finetune("known-0", halves(caprice_rows())[0][0], "split.by=quarter", "split.folds=1"))
    pairs = compare_pairs(model.with_references(manifest("wohlfahrt", rows)).identifier, cached(model, rows))
    player, (first, second) = np.array([row["performer"] for row in rows]), np.triu_indices(len(rows), 1)
    chosen = pairs.relative & (player[first] != player[second])
    same, other = (pairs.similarity[chosen & (pairs.same_music == kind)] for kind in (True, False))
    same = same * SAME_MUSIC_SPREAD + SAME_MUSIC_MEAN
    spread = same.std() / other.std()
    print(f"Two players in one piece: mean {same.mean() - spread * other.mean():.3f}, spread {spread:.2f}", flush=True)


def amount() -> None:
    """Trained on excerpts of the caprices outside one quarter, and tested on that quarter's whole takes."""
    rows = caprice_rows()
    train, test = ([row for row in rows if (row["quarter"] == "0") == held] for held in (False, True))
    pieces = np.random.default_rng(0).permutation(sorted({row["piece"] for row in train})).tolist()
    for minutes, count in ((1, 6), (3, 18), (10, 4), (10, 18), (60, 18)):
        # An hour is all that there is. A take that ends sooner is used whole, so the minutes used are printed.
        end = {"end": str(60 * minutes / count)} if minutes < 60 else {}
        excerpts = [row | end for row in train if row["piece"] in pieces[:count]]
        run = finetune(f"amount-{minutes}-{count}", excerpts, "split.by=piece", "split.folds=1")
        model, used = violinid.load(run), json.loads((run / "results.json").read_text())["audio"]["seconds"] / 600
        takes, truth = cached(model, test), np.array([model.classes.index(row["performer"]) for row in test])
        scores = []
        for judge in (model.identifier, model.identifier.with_references(takes)):
            guess = np.array([judge.scores(judge.summarise([each])[0].stats.total()).argmax() for each in takes])
            scores.append(summary(confusion(truth, guess, len(model.classes)))["macro_f1"])
        title = f"{used:.1f} minutes a player from {count} pieces"
        print("{}: macro-F1 {:.2f}, and {:.2f} with the test takes as references".format(title, *scores), flush=True)


TESTS = {
    test.__name__: test
    for test in (
        *(caprices, own_references, five, books, sessions, session_references, violins, concerto),
        *(no_grounds, verify_glazunov, verify_caprices, chance_pairs, amount),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for argument in ("data", "etudes", "out"):
        parser.add_argument(argument, type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", choices=TESTS, default=list(TESTS), metavar="TEST", help=", ".join(TESTS))
    parser.add_argument("--set", nargs="+", default=[], metavar="OVERRIDE", help="settings for every run")
    OPTIONS = parser.parse_args()
    keep_pages()
    for chosen in OPTIONS.only:
        TESTS[chosen]()
