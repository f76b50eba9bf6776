import numpy as np
import pytest
from helpers import write_noise
from hypothesis import given, settings
from hypothesis import strategies as st

from violinid import ViolinidError
from violinid.analysis.annotations import audacity_labels, read_annotation

NAN = np.nan
SPANS = [[0.5, 1.25], [1.5, 2.0]]
INSTANTS = [[0.5, NAN], [1.5, NAN]]


def read(folder, text, layout="auto", audio=None):
    (folder / "notes.txt").write_bytes(text.encode())
    return read_annotation(folder / "notes.txt", layout, audio)


@pytest.mark.parametrize("layer", ["instants", "notes", "regions"])
def test_csv_and_svl_of_one_layer_agree(layer, real_data):
    as_csv, as_svl = (
        read_annotation(real_data / f"annotations/sonic_visualiser/{layer}.{suffix}") for suffix in ("csv", "svl")
    )
    np.testing.assert_allclose(as_csv, as_svl, atol=1e-6)
    assert np.isnan(as_csv[:, 1]).all() == (layer == "instants")


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("audacity/audacity_labels_de.txt", [43352.824046, 43525.837661]),
        ("audacity/audacity_labels_en.txt", [43352.824046, 43525.837661]),
        ("audacity/audacity_labels_empty_value.txt", [1, 4]),
        ("audacity/spinetail.txt", [0.101385, 0.367520]),
        ("sonic_visualiser/selected-notes.csv", [9.78, 12.32]),
        ("sonic_visualiser/selected-regions.csv", [9.2, 13.6]),
    ],
)
def test_real_exports(name, first, real_data):
    assert read_annotation(real_data / "annotations" / name)[0] == pytest.approx(first)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\ufeff0.5\t1.25\ta, b\r\n\\\t100\t200\r\n1.5\t2\r\n", SPANS),
        ("0,500000\t1,250000\t69\n1,500000\t2,000000\t71", SPANS),
        ("0.500000\t0.500000\t\n1.500000\t1.500000\tx\n", INSTANTS),
        ("0.500000000\t440\t0.750000000\t0.3\tA4\n1.500000000\t494\t0.500000000\t0.3\n", SPANS),
        ("0.500000000|1|0.750000000\n1.500000000|2|0.500000000|B\n", SPANS),
        ("0.500000000 1 0.750000000\n1.500000000 2 0.500000000\n", SPANS),
        ("0,5;440;0,75;0,3;A4\n1,5;494;0,5;0,3;B4\n", SPANS),
        ("Bars 1-2\n\nTIME,VALUE,DURATION,LABEL\n0.5,1,0.75,A\n1.5,2,0.5\n", SPANS),
        ("Label,Duration (s),Time (s)\nA,0.75,0.5\nB,0.5,1.5\n", SPANS),
        ("5.0E-01\t1.25E+00\n1.5E+00\t2.0E+00\n", SPANS),
        *((f"{0.5:.{n}E}\t{1.25:.{n}E}\ta\n{1.5:.{n}E}\t{2:.{n}E}\tb\n", SPANS) for n in range(2, 10)),
        ("StartTime,EndTime\n0.5,1.25\n1.5,2\n", SPANS),
        ("start,end,label\n0.5,1.25,69\n1.5,2,71\n", SPANS),
        ("0.500000000,1.1\n1.500000000,1.2\n", INSTANTS),
        ("0.500000000\t3.2\t1.1\n1.500000000\t4.5\t1.2\n", INSTANTS),
        ("0.500000000,1.250000000,200,900,a\n1.500000000,2.000000000,200,900,b\n", SPANS),
    ],
)
def test_layouts(text, expected, tmp_path):
    np.testing.assert_allclose(read(tmp_path, text), expected)


@pytest.mark.parametrize(
    "text",
    [
        "FRAME,VALUE,DURATION,LABEL\n8000,1,12000,A\n24000,2,8000,B\n",
        "STARTFRAME,ENDFRAME,EXTENTSTART,EXTENTEND,LABEL\n8000,20000,200,900,a\n24000,32000,200,900,b\n",
        "Label\tStart (samples)\tEnd (samples)\na\t8000\t20000\nb\t24000\t32000\n",
    ],
)
def test_frames_take_the_rate_of_the_audio(text, tmp_path):
    np.testing.assert_allclose(read(tmp_path, text, audio=write_noise(tmp_path / "a.wav", 2)), SPANS)
    with pytest.raises(ViolinidError, match="Export seconds"):
        read(tmp_path, text)


def test_frames_with_grouped_digits_are_not_taken_for_decimals(tmp_path):
    with pytest.raises(ViolinidError, match=r"line 2: write the frame '8\.000'"):
        read(tmp_path, "STARTFRAME;ENDFRAME\n8.000;20.000\n", audio=write_noise(tmp_path / "a.wav", 2))


def test_an_ambiguous_file_names_the_remedy_which_works(tmp_path):
    text = "0.5,1.25,69\n1.5,2.0,71\n"
    with pytest.raises(ViolinidError, match=r"notes\.txt, line 1: .*notes_format"):
        read(tmp_path, text)
    np.testing.assert_allclose(read(tmp_path, text, "audacity"), SPANS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no times"),
        ("0.5\n1.x\n", "line 2: '1.x' is not a time"),
        ("0.500000\t1.000000\n2.000000\t1.500000\n", "line 2: the end is before the start"),
        ("n/a\n0.5\n1.5\n", "line 1: 'n/a' is not a time"),
        ("TIME\n#REF!\n1.5\n", "line 2: '#REF!' is not a time"),
        ("0.5\n-1.5\n", "line 2: the time is negative"),
        ("0,5\n1,25\n", "line 1: .*one number or two"),
        ("557\n81879\n304122\n", "line 1: .*sample frames"),
        ("<sv>\n<data>", "line 2 is broken XML"),
        ("<html/>", "one Sonic Visualiser layer"),
    ],
)
def test_a_broken_file_gets_its_line(text, message, tmp_path):
    with pytest.raises(ViolinidError, match=message):
        read(tmp_path, text)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 10**6), st.integers(1, 5000), st.text('a1.,; "|', max_size=5)), min_size=1, max_size=8
    ),
    st.sampled_from(",\t|/: "),
)
def test_any_written_layer_reads_back(tmp_path_factory, notes, delimiter):
    folder = tmp_path_factory.getbasetemp()
    spans = np.array([(start, start + length) for start, length, _ in notes]) / 1000
    np.testing.assert_allclose(read(folder, audacity_labels(spans, [label for _, _, label in notes])), spans)
    exported = "".join(delimiter.join([f"{start:.9f}", "440", f"{end - start:.9f}", "0.5\n"]) for start, end in spans)
    np.testing.assert_allclose(read(folder, exported), spans)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.text('019.,;:e-\t\n "\\<a', max_size=30))
def test_any_text_gives_times_or_a_message(tmp_path_factory, text):
    try:
        assert (read(tmp_path_factory.getbasetemp(), text)[:, 0] >= 0).all()
    except ViolinidError as error:
        assert "notes.txt" in str(error)
