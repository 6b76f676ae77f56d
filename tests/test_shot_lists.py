from pathlib import Path

import pytest
from footage import converted, write_cards

from lgss_jax import InputError, detect_shots, export, read_shot_list
from lgss_jax.features.extraction import Footage
from lgss_jax.video.extent import Extent

SHOTS = [[0, 49], [50, 149], [150, 299]]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """12 s at 25 frames a second."""
    folder = tmp_path_factory.mktemp("video")
    cards = write_cards(folder / "cards.mp4")
    return detect_shots(converted(cards, folder / "tape.mov", "-c copy -timecode 10:00:00:00"))


@pytest.fixture
def listed(tmp_path):
    def write(text):
        (tmp_path / "shots.txt").write_text(text, newline="")
        return tmp_path / "shots.txt"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "0 49\n50 149\n150 299",
        "\ufeff0\t49\r\n\r\n50\t149\r\n150\t299\r\n",
        "0 49 the start\n50 149 take 2\n150 299",
        "0.000000000000000000e+00 4.900000000000000000e+01\n50 149\n150 299",
        'My shots\nShot;First Frame;Last Frame\n;;\n1;"0";"49"\n2;50.0;149\n3;150;299\n',
        "Scene Number,Start Frame,Start Timecode,End Frame\n1,1,00:00:00.000,50\n2,51,x,150\n3,151,x,300\n",
        "start_frame,length\n0,50\n50,100\n150,150",
        "start_frame,end_frame\n0,50\n50,150\n150,300",
        "start,end\n0,49\n50,149\n150,299",
        'note,last_frame,first_frame\n"wide, then close",49,0\n,149,50\nthe 3 bears,299,150',
        'first,last,note\n0,49,"two\nlines"\n50,149,a 5" nail\n150,299,',
        "start,end\n0,2\n2,6\n6,12",
        "start,end\n0.0,2.001\n2.001,5.99\n5.99,12.0",
        "0 2.001\n2.001 5.99\n5.99 12",
        "Start (s);End (s);Title\n0;2,01;Intro\n2,01;6;A long walk\n6;12;",
        "start_ms,duration_ms\n0,2000\n2000,4000\n6000,6000",
        "Start time\tEnd time\n0:00\t0:02\n0:02\t0:06\n00:00:06.000\t00:00:12.000",
        "In,Out\n10:00:00:00,10:00:02:00\n10:00:02:00,10:00:06:00\n10:00:06:00,10:00:12:00",
        "00:00:00:00 00:00:01:24\n00:00:02:00 00:00:05:24\n00:00:06:00 00:00:11:24",
        "start,title\n0:00,Intro\n0:02,Walk\n0:06,End",
    ],
)
def test_one_list_in_many_forms(video, listed, text):
    assert read_shot_list(listed(text), video).tolist() == SHOTS


@pytest.mark.parametrize(
    "text",
    [
        "0 9\n10 1,200",
        "0 9\n10 1.200",
        "0 9\n10 x",
        "0 9\n10 19.5",
        "first last\nNaN 9\n10 19",
        "\nabout 0,9\n10,19",
        "first,last\n0,1,200",
    ],
)
def test_bad_lists(listed, text):
    with pytest.raises(InputError, match=r"shots\.txt, line 2"):
        read_shot_list(listed(text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 2\n2 6\n6 12", "frames or in seconds"),
        ("start,end\n0,2\n2,5", "frames or in seconds"),
        ("start_seconds,end_seconds\n0,20", "goes to 20 s"),
        ("in,out\n00:00:00:00,00:00:01:29", "no timecode at 25"),
    ],
)
def test_lists_that_do_not_fit_the_video(video, listed, text, cause):
    with pytest.raises(InputError, match=cause):
        read_shot_list(listed(text), video)


def test_a_list_that_covers_little_says_so(video, listed, monkeypatch):
    warnings = []
    monkeypatch.setattr(
        "lgss_jax.shots.lists.log.warning", lambda text, *values: warnings.append(text % values)
    )
    Footage(video.video, listed("0 49\n50 299"))
    Footage(video.video, listed("0 29\n30 59"))
    assert len(warnings) == 1 and "covers only 20%" in warnings[0]


def test_a_list_is_cut_to_the_range(video, listed):
    footage = Footage(video.video, listed("start,end\n0,2\n2,6\n6,12"), extent=Extent(1, 5))
    assert footage.shots.tolist() == [[25, 49], [50, 124]]


CONFORM = """TITLE: Reel 1 v3
FCM: NON-DROP FRAME

001  A001     V     C        04:10:00:00 04:10:02:00 {0}:00:00:00 {0}:00:02:00
* FROM CLIP NAME: 001 wide
002  MUSIC    AA    C        00:00:00:00 00:00:12:00 {0}:00:00:00 {0}:00:12:00
003  A002     AA/V  C        07:00:00:00 07:00:04:00 {0}:00:02:00 {0}:00:06:00
M2   A002       050.0                07:00:00:00
004  A002     V     C        07:00:04:00 07:00:04:00 {0}:00:06:00 {0}:00:06:00
004  A003_LONG_NAME V D  010 09:00:00:00 09:00:06:00 {0}:00:06:00 {0}:00:12:00
005  TITLE    V     K    000 00:00:00:00 00:00:01:00 {0}:00:08:00 {0}:00:09:00
"""


@pytest.mark.parametrize(("name", "hour"), [("tape.mov", "10"), ("tape.mov", "00"), ("cards.mp4", "01")])
def test_an_editors_edl(video, tmp_path, name, hour):
    (tmp_path / "cut.EDL").write_text(CONFORM.format(hour), newline="\r\n")
    shots = read_shot_list(tmp_path / "cut.EDL", detect_shots(Path(video.video).with_name(name)))
    assert shots.tolist() == [[0, 49], [50, 149], [160, 299]]


def test_our_own_edl_is_a_shot_list_in_drop_frame_and_past_midnight(video, tmp_path):
    options = "-t 5 -r 30000/1001 -preset ultrafast -timecode 23:59:57;00"
    shots = detect_shots(converted(video.video, tmp_path / "a.mov", options))
    [edl] = export(shots, tmp_path, ["edl"])
    assert len(shots.spans) == 3 and read_shot_list(edl, shots).tolist() == shots.spans.tolist()
    edl.write_text(edl.read_text().replace(";", ":"))  # The heading alone says drop-frame.
    assert read_shot_list(edl, shots).tolist() == shots.spans.tolist()


@pytest.mark.parametrize(("text", "cause"), [("TITLE: x", "no events"), ("001 AX V C 1 2", "line 1: not an")])
def test_bad_edls(video, tmp_path, text, cause):
    (tmp_path / "cut.edl").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_shot_list(tmp_path / "cut.edl", video)
