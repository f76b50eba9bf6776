import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from helpers import ROOT, run, table
from playwright.sync_api import sync_playwright

import violinid
from violinid.audio import decode
from violinid.data.synth import RATE, Piece, Player, perform
from violinid.inference.evidence import weigh

ODD = ["<!--<script>&\"'$x$.flac", "=1+_漢字.flac"]
PITCHES = np.array([62, 66, 69, 67, 64, 71, 74, 73, 69, 76, 72, 65, 60, 63])


def write(path, pitches=PITCHES, beat=0.3, **traits):
    piece = Piece(pitches, np.full(len(pitches), beat))
    soundfile.write(path, perform(Player(**traits), piece, np.random.default_rng(len(path.name))).samples, RATE)
    return path


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """The second is slower, leaves out two notes, and plays the seventh 35 cents sharp."""
    folder = tmp_path_factory.mktemp("pair")
    first = write(folder / ODD[0], vibrato_cents=0)
    second = write(folder / ODD[1], (PITCHES + 0.35 * (PITCHES == 74))[2:], 0.4, vibrato_cents=0)
    return folder, run("compare", first, second, "--out", folder / "pair.html").out


@pytest.fixture(scope="module")
def lesson(players, tmp_path_factory):
    """Two takes by ann, four seconds of silence, and one by bo."""
    parts = [decode.read(players / name, RATE) for name in ("unseen/ann.flac", "ann/0.flac", "unseen/bo.flac")]
    path = tmp_path_factory.mktemp("lesson") / ODD[0]
    soundfile.write(path, np.concatenate([*parts[:2], np.zeros(4 * RATE), parts[2]]), RATE)
    return path, (len(parts[0]) + len(parts[1])) / RATE


def test_takes_are_aligned_note_by_note(pair):
    folder, printed = pair
    rows = table(folder / "pair.aligned.csv")
    own, other = ({row["note"]: row for row in rows if row["take"].lstrip("'") == name} for name in ODD)
    assert len(own) == 14 and list(other) == [str(note) for note in range(3, 15)]
    assert all(row["name"] == own[note]["name"] for note, row in other.items())
    assert re.search(r"They differ most at:\n  D5 at \S+, in intonation", printed)
    tempo = next(line for line in printed.splitlines() if line.startswith("Tempo")).split()[-1]
    assert int(tempo) == pytest.approx(75, abs=9)
    for kind in ("curves", "habits"):
        assert set(ODD) <= {each.text for each in ElementTree.parse(folder / f"pair.{kind}.svg").iter()}


def test_different_music_is_called_so(pair, tmp_path):
    takes = [pair[0] / name for name in ODD]
    other = write(tmp_path / "other.flac", np.sort(PITCHES)[::-1])
    assert "different music" in run("compare", takes[0], other, "--out", tmp_path / "p.html", status=1).err
    assert not (tmp_path / "p.html").exists()
    lower = write(tmp_path / "baroque.flac", PITCHES - 1)
    printed = run("compare", takes[0], other, lower, "--out", tmp_path / "p.html").out
    assert "other.flac and" in printed and "a semitone lower" in printed
    assert {row["take"] for row in table(tmp_path / "p.aligned.csv")} == {ODD[0], "baroque.flac"}


def test_compare_refuses_what_cannot_act(pair, fusion_run):
    takes = [pair[0] / name for name in ODD]
    for arguments, cause in [
        (takes[:1], "two or more"),
        ([takes[0], takes[0]], "twice"),
        ([*takes, "--device", "cpu"], "need a model"),
        ([fusion_run, *takes], "exactly one take"),
    ]:
        assert cause in run("compare", *arguments, status=1).err
    assert "one take" in run("identify", fusion_run, *takes, "--report", "why.html", status=1).err


def test_the_evidence_is_the_decisions_own(fusion_run, lesson):
    model, (path, change) = violinid.load(fusion_run), lesson
    answer = model.identify(path)
    names = list(answer.probabilities)
    evidence = weigh(model, model.audio_input(path), names)
    assert names[:2] == ["ann", "bo"]
    assert sum(vote.lead for vote in evidence.votes) == pytest.approx(evidence.lead, rel=1e-3)
    early, late = evidence.spans[:, 1] < change, evidence.spans[:, 0] > change
    assert set(evidence.support[early].argmax(1)) == {0} and set(evidence.support[late].argmax(1)) == {1}
    assert evidence.leads_without[early].max() < evidence.leads_without[late].min()
    assert evidence.lead < evidence.leads_without[late].min()


@pytest.mark.parametrize("name", ["attention_crnn_knn", "fusion"])
def test_stored_models_explain_themselves(name, tmp_path):
    stored = ROOT / "tests/format_1"
    best = violinid.load(stored / f"{name}.ckpt").identify(stored / "take.flac").performer
    run("identify", stored / f"{name}.ckpt", stored / "take.flac", "--report", tmp_path / "why.html")
    assert f"Support for {best}" in (tmp_path / "why.html").read_text(encoding="utf-8")


def test_stored_styles_are_shown_but_not_compared(tmp_path):
    stored = ROOT / "tests/format_1"
    lines = run("compare", stored / "fusion.ckpt", stored / "take.flac", "--out", tmp_path / "p.html").out.splitlines()
    assert next(line for line in lines if line.startswith("Vibrato rate")).endswith("*")
    assert not any("vibrato" in line for line in lines if line.startswith("Beside"))


def test_a_take_without_playing_gets_a_page(fusion_run, tmp_path):
    soundfile.write(tmp_path / "rest.wav", np.zeros(8000), 16_000)
    run("identify", fusion_run, tmp_path / "rest.wav", "--report", tmp_path / "why.html")
    assert "Nobody is named." in (tmp_path / "why.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """At a phone's width. It must ask for nothing but files, log nothing, and not scroll sideways."""
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.close()
    assert faults == []


def played_from(page, target, take):
    """Where the take's audio starts to sound after a click."""
    target.click()
    page.wait_for_function(f"sound{take}.played.length && !sound{take}.paused")
    return page.evaluate(f"sound{take}.played.start(0)")


def test_the_aligned_page_in_a_browser(pair, page):
    page.goto((pair[0] / "pair.html").as_uri())
    assert page.inner_text("h1") == f"{ODD[0]} and {ODD[1]}, compared"
    assert set(ODD) <= set(page.locator("#lanes text").all_text_contents())
    curves = page.locator("#lanes .curve").all()
    assert len(curves) == 8 and all(curve.bounding_box()["width"] > 150 for curve in curves)
    onsets = [float(row["onset_s"]) for row in table(pair[0] / "pair.aligned.csv") if row["note"] == "7"]
    note = page.locator('#lanes .note[data-take="1"]', has_text="D5")
    assert played_from(page, note, 1) == pytest.approx(onsets[1], abs=0.01)
    assert played_from(page, page.locator("#differences button").first, 0) == pytest.approx(onsets[0], abs=0.01)
    assert page.evaluate("sound1.paused")
    with page.expect_download() as saved:
        page.click("#save")
    assert ODD[1] in {each.text for each in ElementTree.parse(saved.value.path()).iter()}


def test_the_page_of_reasons_in_a_browser(fusion_run, lesson, page, tmp_path):
    path, change = lesson
    run("identify", fusion_run, path, "--report", tmp_path / "why.html")
    page.goto((tmp_path / "why.html").as_uri())
    assert page.inner_text("h1") == f"Why: {ODD[0]}"
    onset = violinid.notes(path)["onset_s"][3]
    assert played_from(page, page.locator("#lanes .note").nth(3), 0) == pytest.approx(onset, abs=0.01)
    assert float(page.locator("#weightiest button").first.get_attribute("data-onset")) < change
    assert "goes to bo" in page.inner_text("#against")
    assert page.locator("#votes tr").count() > 3
    for _ in range(3):
        page.click("#wider")
    assert max(each.bounding_box()["width"] for each in page.locator("#lanes .unused").all()) > 30


def test_the_other_pages_in_a_browser(fusion_run, lesson, page, tmp_path):
    run("compare", fusion_run, lesson[0], "--out", tmp_path / "take.html")
    run("report", fusion_run, "--out", tmp_path)
    for name, count in {"comparison.html": 1, "take.html": 2}.items():
        page.goto((tmp_path / name).as_uri())
        assert page.locator("svg").count() == count
        for figure in page.locator("svg").all():
            assert figure.bounding_box()["width"] > 300 and figure.locator("path").count() > 3
    assert page.inner_text("h1") == f"{ODD[0]}, compared"


def test_the_tree_in_a_browser(players, page, tmp_path):
    names = [*ODD, "third.flac"]
    for name, player in zip(names, ("ann", "bo", "cy"), strict=True):
        shutil.copy(players / player / "0.flac", tmp_path / name)
    run("cluster", tmp_path, "--out", tmp_path / "sorted")
    page.goto((tmp_path / "sorted/clusters.html").as_uri())
    assert {text.partition(" · ")[2] for text in page.locator("svg text").all_text_contents()} >= set(names)
    assert set(page.locator("td:first-child").all_inner_texts()) == set(names)
