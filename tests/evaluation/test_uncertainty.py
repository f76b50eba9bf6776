import json
import shutil

import numpy as np
import pytest
from helpers import ROOT, results, run, table

from violinid.evaluation import metrics
from violinid.evaluation.uncertainty import Answer, paired_difference


def answers(right, first=0):
    return {
        (f"{first + take}.flac", "ab"[take % 2]): [Answer(str(take % 5), "ab"[(take + (not hit)) % 2])]
        for take, hit in enumerate(right)
    }


def test_a_perfect_score_on_few_takes_is_in_doubt():
    for count, least in {2: 0.34, 100: 0.96}.items():
        truth = np.arange(count) % 2
        for interval in metrics.intervals(truth, truth, np.arange(count), 2).values():
            assert interval == pytest.approx([least, 1], abs=0.01)


def test_pairing_parts_runs_whose_intervals_overlap():
    takes = np.arange(100)
    difference, low, high = paired_difference([answers(takes < 60)], [answers(takes < 70)], "accuracy")
    assert difference == pytest.approx(-0.1) and -0.2 < low < high < 0
    difference, low, high = paired_difference([answers(takes >= 40)], [answers(takes < 70)], "accuracy")
    assert difference == pytest.approx(-0.1) and low < 0 < high


def test_two_takes_part_nothing_and_other_takes_are_not_paired():
    assert paired_difference([answers([1, 1])], [answers([0, 0])], "macro_f1").low < 0
    assert paired_difference([answers([1, 1])], [answers([1, 1], first=1)], "macro_f1") is None


def test_report_shows_intervals_and_pairs(fusion_run, tmp_path):
    base, lines = results(fusion_run), (fusion_run / "predictions.csv").read_text(encoding="utf-8").splitlines()

    def write(name, model, seed, wrong, score):
        (tmp_path / name).mkdir()
        rows = [line.split(",") for line in lines[1:]]
        text = [lines[0], *(",".join([*row[:3], "" if wrong else row[2], *row[4:]]) for row in rows)]
        (tmp_path / name / "predictions.csv").write_text("\n".join(text), encoding="utf-8")
        scores = base["recording"] | {"macro_f1": score, "intervals": {"macro_f1": [score, score]}}
        (tmp_path / name / "results.json").write_text(
            json.dumps(base | {"model": model, "seed": seed, "recording": scores})
        )

    write("a", "good", 0, False, 1.0)
    write("b", "good", 1, False, 1.0)
    write("c", "mute", 0, True, 0.0)
    write("d", "edited", 0, True, 0.5)
    outcome = run("report", tmp_path, "--out", tmp_path)
    assert "| good | 1.000 (2 seeds alike) |" in outcome.out and "± 0.000" not in outcome.out
    assert "d/predictions.csv does not agree" in outcome.err
    rows = {row["model"]: row for row in table(tmp_path / "comparison.csv")}
    assert 0.5 < float(rows["good"]["low"]) < 0.8
    assert float(rows["mute"]["difference_from_best"]) == -1 and float(rows["mute"]["difference_high"]) < 0
    assert rows["edited"]["difference_from_best"] == ""
    assert "| lower |" in outcome.out and "| not paired |" in outcome.out


def test_a_stored_perfect_score_gets_its_doubt(tmp_path):
    shutil.copy(ROOT / "tests/format_1/results.json", tmp_path)
    assert "| gestures | 1.000 | 0.81–1.00 | 16 |" in run("report", tmp_path, "--out", tmp_path).out
