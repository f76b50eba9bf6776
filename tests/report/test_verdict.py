import pytest
from helpers import results, run

from violinid.report.verdict import data_verdict, run_verdict


@pytest.mark.parametrize(
    ("interval", "session", "music", "opening", "advice"),
    [
        ([0.95, 1], True, True, "This model is reliable for new music, in a new session.", None),
        ([0.7, 1], False, True, "This model is often right for new music, in sessions like", "on another day."),
        ([0.4, 1], True, False, "This model is only a weak hint for the music that it was", "in other pieces."),
        ([0.3, 1], False, False, "Do not rely on this model", "on another day and in other pieces."),
    ],
)
def test_the_verdict_goes_by_the_low_end_and_by_what_was_tested(interval, session, music, opening, advice, fusion_run):
    found = results(fusion_run) | {"new_session_tested": session, "new_music_tested": music}
    found["recording"]["intervals"]["accuracy"] = interval
    found["performers"] = {"ann": {"recall": 0.9}, "bo": {"recall": 0.2}}
    sentences = run_verdict(found)
    assert sentences[0].startswith(opening)
    assert [each for each in sentences if each.startswith("Next")] == [f"Next, record each performer {advice}"] * bool(
        advice
    )
    assert sentences[-1] == "More of bo would help most."


def test_a_run_its_report_and_check_open_with_a_verdict(brief, players, tmp_path):
    printed = run("finetune", brief, "model=gestures", "--out", tmp_path).out.splitlines()
    assert printed[:2] == run_verdict(results(tmp_path))[:2]
    page = (tmp_path / "report.html").read_text()
    assert page.index(printed[0]) < page.index("<h2>")
    assert run("check", players / "takes.csv").out.splitlines()[:4] == [
        "Ready to train.",
        "A run will show how the model does in new music.",
        "A run cannot show how the model does in a new session.",
        "Next, record each performer on another day.",
    ]
    assert "cannot be trained" in data_verdict({}, True, False, False, "performer")[0]
