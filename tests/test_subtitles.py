import pytest
from conftest import ffmpeg
from search_media import mux, write_cards, write_subrip

from lgss_jax import InputError
from lgss_jax.video.sidecars import sidecars_in
from lgss_jax.video.subtitles import Cue, read_subtitles, video_cues

SUBRIP = r"""1
00:00:01,000 --> 00:00:03,500
{\an8}The <i>set</i> {a, b} is in C:\new\Notes
if x < y and y > z, press <Enter> at AT&T

2
00:00:04,000 --> 00:00:05,000
1984

3
00:00:06,000 --> 00:00:07,000

4
01:00:08.25 --> 01:00:09,000 X1:10 X2:20
From 10:00:00,000 to 11:00:00,000
"""
WEBVTT = """WEBVTT - a title
Kind: captions

STYLE
::cue { color: red }

NOTE before
the first cue

opening-line
00:01.000 --> 00:03.500 align:start
<v Ann>Tom &amp; Jerry<00:00:02.000><c.loud> run</c><00:00:03.000> &lt;home&gt;

NOTE between cues

NOTE
and another

second line's id
00:00:04.000 --> 00:00:05.000
NOTE the {braces}

NOTE at the end
"""
SUBSTATION = r"""[Script Info]
ScriptType: v4.00+

[V4+ Styles]

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,{\i1}One,\Ntwo
Comment: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,a remark
Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,{\p1}m 0 0 l 9 9
"""
CASES = {
    "a.srt": (
        SUBRIP,
        [
            Cue(1, 3.5, r"The set {a, b} is in C:\new\Notes if x < y and y > z, press <Enter> at AT&T"),
            Cue(4, 5, "1984"),
            Cue(3608.25, 3609, "From 10:00:00,000 to 11:00:00,000"),
        ],
    ),
    "a.vtt": (WEBVTT, [Cue(1, 3.5, "Tom & Jerry run <home>"), Cue(4, 5, "NOTE the {braces}")]),
    "a.ass": (SUBSTATION, [Cue(1, 2, "One, two")]),
    "none.vtt": ("WEBVTT\nKind: captions\n\nNOTE nothing is said\n", []),
    "none.srt": ("\n", []),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("name", CASES)
def test_speech_is_kept_and_markup_is_not(tmp_path, name, newline):
    text, cues = CASES[name]
    (tmp_path / name).write_text(text, newline=newline)
    assert read_subtitles(tmp_path / name) == cues


FRENCH = "Voilà, le café est déjà fermé à côté de l'hôtel."


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *((encoding, FRENCH) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        ("utf-8", "Да"),
        ("utf-8", "Où est le café ? Il était déjà fermé, à côté de la forêt."),
        ("cp1251", "Доброе утро. Поезд отходит через семь часов."),
        ("cp1253", "Καλημέρα, τι κάνεις; Το τρένο φεύγει στις επτά."),  # noqa: RUF001
        ("cp932", "おはようございます。電車は七時に出発します。"),
    ],
)
def test_encodings(tmp_path, encoding, text):
    assert read_subtitles(write_subrip(tmp_path / "a.srt", (1, 2, text), encoding=encoding)) == [
        Cue(1, 2, text)
    ]


@pytest.mark.parametrize("name", ["a.srt", "a.vtt", "a.ass"])
def test_a_track_inside_the_video_reads_like_the_file(tmp_path, name):
    text, cues = CASES[name]
    (tmp_path / name).write_text(text)
    video = mux(tmp_path / "inside.mkv", write_cards(tmp_path / "cards.mp4", [0]), tmp_path / name)
    first = video_cues(video, origin=0.5)[0]
    assert first == Cue(cues[0].start - 0.5, cues[0].end - 0.5, cues[0].text)


def test_a_bad_cue_or_file_costs_only_itself(tmp_path, caplog):
    (tmp_path / "a.srt").write_text(SUBRIP.replace("00:00:04,000", "00:0x"))
    (tmp_path / "a.en.srt").write_text("just words")
    first, _, last = CASES["a.srt"][1]
    (tmp_path / "a.mp4").touch()
    assert video_cues(tmp_path / "a.mp4") == [first, last]
    assert "a.srt, line 7" in caplog.text and "a.en.srt: malformed subtitles" in caplog.text
    with pytest.raises(InputError, match=r"a\.en\.srt: malformed subtitles"):
        read_subtitles(tmp_path / "a.en.srt")


def test_subtitle_files_go_to_their_own_video(tmp_path):
    expected = {
        "Rocky.mp4": ["Rocky.srt", "rocky.en.SRT", "Rocky.vi.srt", "Rocky.pt-BR.forced.vtt"],
        "Rocky.II.mp4": ["Rocky.II.srt", "Rocky.II.en.srt"],
        "film.mp4": ["film.German.srt", "film.mp4.srt", "film.mp4.de.ass", "film.English (SDH).srt"],
        "talk.mp4": ["talk.de.srt"],
        "talk.en.mp4": ["talk.en.srt"],
    }
    strays = ["Rocky.III.srt", "Rocky.Balboa.srt", "Rocky.2.srt", "film.mkv.srt", "film2.srt", "film.txt"]
    for name in [*expected, *strays, *(name for names in expected.values() for name in names)]:
        (tmp_path / name).touch()
    found = {video: {file.name for file in files} for video, files in sidecars_in(tmp_path).items()}
    assert found == {video: set(names) for video, names in expected.items()}


def test_tracks_come_one_after_another(movie, tmp_path):
    inputs = ["-i", movie[0]]
    for name, second in (("en", 1), ("de", 2)):
        blocks = (f"00:00:0{at},000 --> 00:00:0{at},900\n{name} {at}\n\n" for at in (second, second + 2))
        (tmp_path / f"{name}.srt").write_text("".join(f"1\n{block}" for block in blocks))
        inputs += ["-i", tmp_path / f"{name}.srt"]
    ffmpeg(*inputs, "-map", 0, "-map", 1, "-map", 2, "-c", "copy", tmp_path / "both.mkv")
    assert [cue.text for cue in video_cues(tmp_path / "both.mkv")] == ["en 1", "en 3", "de 2", "de 4"]
    assert [cue.track for cue in video_cues(tmp_path / "both.mkv")] == 2 * ["track-1"] + 2 * ["track-2"]
