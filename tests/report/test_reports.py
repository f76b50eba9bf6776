import csv
import json
import shutil

import pytest
from helpers import QUICK_NETWORK, results, run, table
from playwright.sync_api import sync_playwright

ODD_NAME = '<b>&"=1+1'


@pytest.fixture(scope="module")
def odd_run(players, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    names = {"ann": ODD_NAME, "bo": "=SUM($A$1)", "cy": "_漢字"}
    with (folder / "m.csv").open("w", encoding="utf-8") as stream:
        rows = ([players / f"{who}/{piece}.flac", name] for who, name in names.items() for piece in range(4))
        csv.writer(stream).writerows([["path", "performer"], *rows])
    run("finetune", folder / "m.csv", "model=musicnn", "pretrained=none", *QUICK_NETWORK, f"hydra.run.dir={folder}")
    return folder


def test_the_report_in_a_browser(odd_run):
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on the PATH")
    complaints, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto((odd_run / "report.html").as_uri())
        figures = page.locator("svg").all()
        assert len(figures) == 4
        for figure in figures:
            assert figure.bounding_box()["height"] > 100
            assert figure.locator("path").count() > 3
        assert page.locator("#performers td:first-child").all_inner_texts() == [ODD_NAME, "=SUM($A$1)", "_漢字"]
        for figure in figures[2:]:
            assert {ODD_NAME, "=SUM($A$1)", "_漢字"} <= set(figure.locator("text").all_text_contents())
    assert complaints == []
    assert requests == [(odd_run / "report.html").as_uri()]


def test_names_stay_text_in_a_spreadsheet(odd_run):
    assert {row["performer"] for row in table(odd_run / "predictions.csv")} == {ODD_NAME, "'=SUM($A$1)", "_漢字"}


def test_no_run_hides_another(brief, tmp_path):
    run("finetune", brief, "-m", "model=gestures", "data.keep=violin,all", "--out", tmp_path / "sweep")
    base = results(tmp_path / "sweep/0")
    assert base["settings"]["data"]["tracker"] == "comb"
    melodia = base["settings"] | {"data": base["settings"]["data"] | {"tracker": "melodia"}}
    for name, changes in {"2": {"settings": melodia}, "3": {"recording": {"macro_f1": 0.123}}}.items():
        (tmp_path / "sweep" / name).mkdir()
        (tmp_path / f"sweep/{name}/results.json").write_text(json.dumps(base | changes))
    run("report", tmp_path / "sweep", "--out", tmp_path)
    assert [row["model"].removeprefix("gestures data.keep=") for row in table(tmp_path / "comparison.csv")] == [
        "violin data.tracker=comb",
        "all data.tracker=comb",
        "violin data.tracker=melodia",
        f"violin data.tracker=comb ({tmp_path}/sweep/3)",
    ]


def test_runs_are_tabled_by_protocol_setting_and_seed(fusion_run, tmp_path):
    base = results(fusion_run)
    variants = [
        {"seed": 0, "recording": {"macro_f1": 0.8}},
        {"seed": 1, "recording": {"macro_f1": 0.6}},
        {"pretrained": {"pretrained": "mtat", "sha256": "1"}, "recording": {"macro_f1": 0.9}},
        {"split": base["split"] | {"by": "clip"}, "recording": {"macro_f1": 0.99}},
        {"data": base["data"] | {"digest": "other"}, "recording": {"macro_f1": 0.2}},
        {"model": "gestures", "settings": {"copies": 0}, "recording": {"macro_f1": 0.3}},
        {"model": "gestures", "settings": {"copies": 1}, "recording": {"macro_f1": 0.4}},
    ]
    for number, changes in enumerate(variants):
        (tmp_path / str(number)).mkdir()
        (tmp_path / f"{number}/results.json").write_text(json.dumps(base | changes))
    text = run("report", tmp_path, "--out", tmp_path).out
    assert text.count("### ") == 3
    assert "| model | scratch | mtat |" in text
    assert "| fusion | 0.700 ± 0.141 (2) | 0.900 |" in text
    assert "| gestures copies=1 | 0.400 |" in text
    assert len(table(tmp_path / "comparison.csv")) == 6
    assert (tmp_path / "comparison.html").read_text().count("<svg") == 3
