import csv
import datetime
import io
import unicodedata
import zipfile
from pathlib import Path

import openpyxl
import pytest
from helpers import write_noise
from hypothesis import given, settings
from hypothesis import strategies as st

from violinid import ViolinidError
from violinid.data.manifest import read_manifest
from violinid.data.splits import shared_columns, split_rows
from violinid.data.targets import read_targets

CLEAN = "path,performer,start,end\nÄ/a.wav,007,0.5,61.5\nÄ/b.wav,NA,,\n"
SAVED_AS = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": "path;performer;start;end\nÄ/a.wav;007;0,5;61,5\nÄ/b.wav;NA;;\n",
    "tabs": CLEAN.replace(",", "\t"),
    "case and spaces": " Path , PERFORMER ,Start,End \n Ä/a.wav , 007 , 0.5 ,61.5\nÄ/b.wav,NA\u00a0\n",
    "title and blank rows": "My takes, 2026,,\n,,,\n\n" + CLEAN.replace("\nÄ/b", "\n,,,\nÄ/b") + ",,,\n",
    "excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "backslashes": CLEAN.replace("/", "\\"),
    "clock times": CLEAN.replace("0.5", "0:00.5").replace("61.5", "1:01.5"),
    "another unicode form and case": unicodedata.normalize("NFD", CLEAN).replace("a.wav", "A.WAV"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
}


@pytest.fixture
def folder(tmp_path):
    write_noise(tmp_path / "Ä/a.wav", 62, rate=4000)
    write_noise(tmp_path / "Ä/b.wav")
    return tmp_path


def read(folder, text):
    (folder / "m.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_targets(folder / "m.csv")


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_manifest_as_people_save_it(form, folder):
    rows = read(folder, SAVED_AS[form])
    assert [(row.take.path, row.label, row.take.start, row.take.end) for row in rows] == [
        (folder / "Ä/a.wav", "007", 0.5, 61.5),
        (folder / "Ä/b.wav", "NA", 0, float("inf")),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,player\nÄ/a.wav,x\n", "no 'performer' column. Its columns are: path, player"),
        ("path,performer\nÄ/a.wav,\n", "line 2: 'performer' is empty"),
        ("path,performer\nÄ/c.wav,x\n", "c.wav does not exist"),
        ("path,performer\nÄ/a.wav,Smith, J\n", "line 2 has more cells"),
        ('path,performer\nÄ/a.wav,"x\nÄ/b.wav,y\n', "line 2 opens a quote"),
        ("path,performer,start\nÄ/a.wav,x,soon\n", "line 2: start is 'soon'"),
        ('path,performer,start\nÄ/a.wav,x,"1,234"\n', "thousands or decimals"),
        ("path,performer,end\nÄ/a.wav,x,01:00:00\n", "the file lasts 62.0 s"),
        ("path,performer,start,end\nÄ/a.wav,x,5,4\n", "not after the start"),
        ("path,performer\nÄ/a.wav,x\nÄ/a.wav,y\n", "line 3 lists .* again"),
        ("path,performer,Performer\n", "twice"),
        ("path,performer\n", "holds no recordings"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_faulty_manifest_gets_its_cause(text, message, folder):
    with pytest.raises(ViolinidError, match=message):
        read(folder, text)


def test_an_oversized_manifest_is_refused_unread(tmp_path):
    with (tmp_path / "m.csv").open("wb") as stream:
        stream.truncate(101 * 10**6)
    with pytest.raises(ViolinidError, match="limit of 100 MB"):
        read_targets(tmp_path / "m.csv")


def test_spellings_of_one_name_are_one_performer(folder):
    names = ["Dvořák Jr", "Dvořák Jr", "dvořák  jr", unicodedata.normalize("NFD", "Dvořák Jr"), "DvořákJr"]
    rows = read(folder, "path,performer,start\n" + "".join(f"Ä/a.wav,{name},{at}\n" for at, name in enumerate(names)))
    assert [row.label for row in rows] == ["Dvořák Jr"] * 5


def test_a_folder_gives_sessions_and_ignores_clutter(tmp_path):
    for name in ("ann/cd1/disc/a.WAV", "ann/b.wav", "bo/cd2/c.flac"):
        write_noise(tmp_path / name)
    for name in ("ann/._b.wav", "ann/cover.jpg", "__MACOSX/ann/b.wav", ".Trash/x/y.wav"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("clutter")
    (tmp_path / "bo/loop").symlink_to(tmp_path)
    assert [(row.label, row.value("session")) for row in read_targets(tmp_path)] == [
        ("ann", ""),
        ("ann", "cd1"),
        ("bo", "cd2"),
    ]
    write_noise(tmp_path / "loose.wav")
    with pytest.raises(ViolinidError, match=r"loose\.wav"):
        read_targets(tmp_path)


NAMES = st.text("abÉß漢0 ,;\"'=<", min_size=1, max_size=8).map(lambda name: " ".join(name.split())).filter(bool)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(NAMES, st.integers(0, 99_999)), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_any_written_manifest_reads_back(tmp_path_factory, rows, delimiter, ending):
    text = io.StringIO()
    times = [f"{hundredths / 100:.2f}".replace(".", "," if delimiter == ";" else ".") for _, hundredths in rows]
    cells = [
        ["path", "performer", "start"],
        *(["a.wav", name, time] for (name, _), time in zip(rows, times, strict=True)),
    ]
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows(cells)
    path = tmp_path_factory.getbasetemp() / "property.csv"
    path.write_bytes(text.getvalue().encode())
    assert [
        (entry.columns["performer"], round(entry.start * 100)) for entry in read_manifest(path, "performer")
    ] == rows


@settings(derandomize=True, deadline=None, database=None)
@given(st.text('a1,;:."\n\r\\/~-\t', max_size=40))
def test_any_text_gives_rows_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "property.csv"
    path.write_bytes(f"path,performer,start\n{text}".encode())
    try:
        assert all(entry.start >= 0 for entry in read_manifest(path, "performer"))
    except ViolinidError as error:
        assert "property.csv" in str(error)


def write_xlsx(path, *sheets, merge=None):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(path)
    return path


def test_an_excel_manifest_reads_as_it_is_shown(folder):
    rows = [
        ["My takes"],
        [],
        ["Path", "Performer", "Session", "Start", "End"],
        ["Ä/a.wav", "007", 1955, 1.234, datetime.time(0, 1, 1, 500_000)],
        ["Ä/b.wav", "NA", None, None, datetime.timedelta(seconds=0.75)],
    ]
    write_xlsx(folder / "manifest.xlsx", [["Notes to self"]], rows, merge="C4:C5")
    assert [(row.label, row.value("session"), row.take.start, row.take.end) for row in read_targets(folder)] == [
        ("007", "1955", 1.234, 61.5),
        ("NA", "1955", 0, 0.75),
    ]


def test_a_libreoffice_manifest_reads(folder):
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    time = '<table:table-cell office:value-type="time" office:time-value="PT00H01M01.5S"/>'
    number = '<table:table-cell office:value-type="float" office:value="7"/>'
    rows = [text("path") + text("performer") + text("end"), text("Ä/a.wav") + number + time]
    with zipfile.ZipFile(folder / "m.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        book.writestr(
            "content.xml", f'<office:spreadsheet><table:table table:name="A">{table}</table:table></office:spreadsheet>'
        )
    assert [(row.label, row.take.end) for row in read_targets(folder / "m.ods")] == [("7", 61.5)]


def test_a_faulty_workbook_gets_its_cause(folder):
    header = ["path", "performer", "start"]
    for sheets, message in [
        ([[header, ["Ä/a.wav", "x", "#REF!"]]], "row 2: start is '#REF!'"),
        ([[header], [header]], "Several sheets"),
        ([[["path", "player"]]], "no 'performer' column. Its columns are: path, player"),
    ]:
        with pytest.raises(ViolinidError, match=message):
            read_targets(write_xlsx(folder / "m.xlsx", *sheets))
    (folder / "m.xlsx").write_text("path,performer")
    with pytest.raises(ViolinidError, match="not a readable workbook"):
        read_targets(folder / "m.xlsx")


def test_rows_in_another_case_list_each_folder_once(tmp_path, monkeypatch):
    (tmp_path / "takes").mkdir()
    files = [tmp_path / f"takes/t{number}.wav" for number in range(50)]
    for file in files:
        file.touch()
    (tmp_path / "m.csv").write_text("path,performer\n" + "".join(f"TAKES/{file.name.upper()},x\n" for file in files))
    listed, glob = [], Path.glob
    monkeypatch.setattr(Path, "glob", lambda folder, pattern: listed.append(folder) or glob(folder, pattern))
    assert [entry.files["path"] for entry in read_manifest(tmp_path / "m.csv", "performer")] == files
    assert len(listed) == len(set(listed))


def test_folders_that_link_to_each_other_are_read_once_in_their_own_place(tmp_path):
    places = {"ann": tmp_path / "set/ann", "bo": tmp_path / "set/bo", "cy": tmp_path / "other disk/cy"}
    for place in places.values():
        write_noise(place / "a.wav", 0.1)
        for name, other in places.items():
            (place / f"see {name}").symlink_to(other)
    (tmp_path / "set/cy").symlink_to(places["cy"])
    assert [(row.label, row.take.path) for row in read_targets(tmp_path / "set")] == [
        (name, place / "a.wav") for name, place in places.items()
    ]


def test_performers_who_share_session_names_keep_the_session_split(tmp_path):
    for name, sessions in {"ann": ("1955", "live"), "bo": ("1955", "studio"), "cy": ("live", "studio")}.items():
        for session in sessions:
            write_noise(tmp_path / name / session / "1.wav", 0.1)
            write_noise(tmp_path / name / session / "2.wav", 0.1)
    rows = read_targets(tmp_path)
    for by in (None, "session"):
        split = split_rows(rows, by, 1, 0)
        assert (split.by, shared_columns(rows, split, "performer"), len(split.folds[0].test)) == ("session", [], 6)
