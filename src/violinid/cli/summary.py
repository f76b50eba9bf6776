"""What a run says when it ends."""

from pathlib import Path
from typing import Any

from violinid.report.verdict import run_verdict

TITLES = {"accuracy": "accuracy", "macro_f1": "macro-F1", "roc_auc": "ROC-AUC", "pr_auc": "PR-AUC"}


def _scores(scores: dict[str, Any]) -> str:
    def one(name: str) -> str:
        interval = " ({:.2f}–{:.2f})".format(*scores["intervals"][name]) if "intervals" in scores else ""
        return f"{TITLES[name]} {scores[name]:.3f}{interval}"

    return (
        ", ".join(one(name) for name in TITLES if scores.get(name) is not None)
        or "no tag has both classes on the test side"
    )


def print_summary(results: dict[str, Any], folder: Path) -> None:
    """From what results.json holds."""
    split, audio = results["split"], results.get("audio", {})
    source = results.get("pretrained", {}).get("pretrained", "none")
    lines = [
        results["model"]
        + f" from {source}" * (source != "none")
        + f" on {results['data']['title']}"
        + " (synthetic audio)" * results["data"]["synthetic"]
        + f", split by {split['by']}, {split['folds']} fold{'s' * (split['folds'] > 1)}"
        + f"; on both sides: {', '.join(split['shared'])}" * bool(split["shared"])
    ]
    if audio.get("seconds"):
        lines.append(
            f"Left out {audio['left_out_seconds'] / 60:.1f} of {audio['seconds'] / 60:.1f} minutes as not playing."
        )
    lines += results["remarks"]
    lines += [f"  {name}: macro-F1 {scores['macro_f1']:.3f}" for name, scores in results.get("table", {}).items()]
    if "controls" in results:
        controls = (
            f"{name.replace('_', ' ')} {scores['macro_f1']:.2f}"
            for name, scores in results["controls"].items()
            if scores
        )
        lines.append(f"Controls, macro-F1: {', '.join(controls)}")
    if results.get("new_music_tested"):
        new = results["new_music"]
        lines.append(
            "New music was tested"
            + (f": {new['count']} answers, accuracy {new['accuracy']:.3f}." if new["count"] else ".")
        )
    if results.get("references", {}).get("count"):
        lines.append(f"References served {results['references']['served']:.0%} of the test takes.")
    if "clip" in results:
        lines.append(f"By clip: {_scores(results['clip'])}")
    lines.append(f"By {results.get('evaluate', {}).get('by', 'recording')}: {_scores(results['recording'])}")
    verdict = run_verdict(results)
    lines = [*verdict, ""] * bool(verdict) + lines
    shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    print(
        *lines,
        f"Model:  {results.get('checkpoint', shown / 'model.ckpt')}",
        f"Report: {shown / 'report.html'}",
        sep="\n",
        flush=True,
    )
