import csv
import html
import itertools
import json
import shutil
import subprocess
import sys
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import opentimelineio as otio
import pysubs2
import pytest
from conftest import ffmpeg
from footage import converted, luma, probe, run, write_cards

from lgss_jax import Film, InputError, Scenes, detect_shots, export, extract, read_shot_list
from lgss_jax.exports.ad_breaks import ad_breaks, best_spaced
from lgss_jax.features.extraction import Footage
from lgss_jax.features.modalities import open_modalities
from lgss_jax.support.timecode import Timebase, parse_clock

HOSTILE = '=1+1 <img src=x onerror=alert(1)> "q" ; #[CHAPTER]\n001 --> %d & \\'
ADAPTERS = {"otio": "otio_json", "edl": "cmx_3600", "xml": "fcp_xml"}
STEREO = "-f lavfi -i anullsrc=cl=stereo:d=12"


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    return write_cards(tmp_path_factory.mktemp("cards") / "cards.mp4")


def scenes_of(film, ends, footage=None, titles=None):
    prediction = np.isin(np.arange(len(film) - 1), ends)
    return Scenes(film.replace(prediction=prediction, scores=0.1 + 0.8 * prediction), footage, titles or {})


def plain_film(seconds, fps=25.0):
    edges = np.round(np.array(seconds) * fps).astype(int)
    return Film("film", np.stack([edges[:-1], edges[1:] - 1], axis=1), fps=fps)


def exported(result, folder, formats=None):
    return {path.suffix[1:]: path for path in export(result, folder, formats)}


def timeline(path, rate=25):
    options = {"rate": rate} if path.suffix == ".edl" else {}
    return otio.adapters.read_from_string(path.read_text(), ADAPTERS[path.suffix[1:]], **options)


def starts(track):
    return [clip.source_range.start_time for clip in track.find_clips()]


def chapters(path):
    return [(float(one["start_time"]), one["tags"]["title"].strip()) for one in probe(path)["chapters"]]


def test_exports_read_back_and_hostile_text_stays_text(cards, tmp_path):
    footage = Footage(shutil.copy(cards, tmp_path / f"{HOSTILE}.mp4"))
    scenes, title = scenes_of(footage.film([]), [1, 2], footage, {2: HOSTILE}), HOSTILE.replace("\n", " ")
    files = exported(scenes, tmp_path / "out") | exported(scenes, tmp_path / "out", ["mp4", "mkv"])
    expected = [(0, "Scene 1"), (4, title), (6, "Scene 3")]
    records = json.loads(files["json"].read_text())["scenes"]
    assert [(scene["title"], scene["transition"]) for scene in records[:2]] == [
        ("Scene 1", None),
        (HOSTILE, "cut"),
    ]
    rows = list(csv.DictReader(files["csv"].read_text().splitlines()))
    assert [row["start"] for row in rows] == ["0.0", "4.0", "6.0"]
    assert rows[1]["title"] == f"'{title}" and rows[0]["video"].startswith("'=1+1")
    assert [(cue.start / 1000, html.unescape(cue.text)) for cue in pysubs2.load(files["vtt"])] == expected
    for kind in ("ffmetadata", "mp4", "mkv"):
        assert chapters(files[kind]) == expected
    for kind in ADAPTERS:
        assert [time.to_seconds() for time in starts(timeline(files[kind]).video_tracks()[0])] == [0, 4, 6]
    assert list(timeline(files["xml"]).find_clips())[1].name == title
    page = files["html"].read_text()
    assert "<img src=x" not in page and HOSTILE in html.unescape(page) and "https:" not in page
    assert sorted(path.name for path in files["thumbnails"].iterdir())[-1] == "scene-003.jpg"


@pytest.mark.parametrize(
    ("rate", "timecode", "second_shot"),
    [("25", "10:00:00:00", "10:00:02:00"), ("30000/1001", "01:00:59;00", "01:01:00;22")],
)
def test_timelines_are_in_the_sources_timecode(cards, tmp_path, rate, timecode, second_shot):
    options = f"{STEREO} -vf setpts=N/({rate})/TB -r {rate} -timecode {timecode} -shortest"
    video, fps = converted(cards, tmp_path / "tape.mov", options), float(Fraction(rate))
    extract(video, ["colour"]).save(tmp_path / "features.npz")
    of_features = scenes_of(Film.load(tmp_path / "features.npz"), range(5))
    for result in (detect_shots(video), of_features):
        files = exported(result, tmp_path, list(ADAPTERS))
        for path in files.values():
            read = timeline(path, fps)
            first, second = starts(read.video_tracks()[0])[:2]
            assert [time.to_timecode(fps, ";" in timecode) for time in (first, second)] == [
                timecode,
                second_shot,
            ]
            assert starts(read.audio_tracks()[0]) == starts(read.video_tracks()[0])
            assert "tape.mov" in path.read_text() and ".npz" not in path.read_text()
        for kind in ("otio", "xml"):
            media = timeline(files[kind]).video_tracks()[0][0].media_reference
            assert media.available_range.start_time.value == first.value
            assert media.available_range.duration.value == 300 and media.target_url.endswith(str(video))
        assert ("FCM: DROP FRAME" in files["edl"].read_text()) == (";" in timecode)
    tree = ElementTree.parse(files["xml"])
    links = {link.text for link in tree.iter("linkclipref")}
    assert links == {clip.get("id") for clip in tree.iter("clipitem")} and len(links) == 18


@pytest.mark.parametrize(("rate", "drop"), [("30000/1001", True), ("60000/1001", True), ("24", False)])
def test_timecode_against_opentimelineio(rate, drop):
    base, fps = Timebase(Fraction(rate), drop), float(Fraction(rate))
    for frame in [
        *range(1795, 1805),
        *range(17_978, 17_986),
        *np.random.default_rng(0).integers(0, 10**6, 300),
    ]:
        text = otio.opentime.RationalTime(frame, fps).to_timecode(fps, drop)
        assert base.timecode(frame) == text and base.frame(text) == frame


def test_times_as_people_type_them():
    assert [parse_clock(text) for text in ("90", "1:30", "00:01:30.5", "100:00", ".5")] == [
        90,
        90,
        90.5,
        6000,
        0.5,
    ]
    for text in ("", "-1", "1:75", "nan", "00:00:01:12"):
        with pytest.raises(InputError, match="not a time"):
            parse_clock(text)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_dropped_frames_leave_the_nominal_rate(cards, tmp_path, name):
    video = converted(cards, tmp_path / name, "-vf select=mod(n+4\\,10) -fps_mode vfr")
    files = exported(detect_shots(video), tmp_path, ["edl", "otio"])
    assert "00:00:10:00 00:00:12:00" in files["edl"].read_text()
    assert starts(timeline(files["otio"]).video_tracks()[0])[-1] == otio.opentime.RationalTime(250, 25)
    assert extract(video, ["colour"]).fps == 25


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_chapters_of_video_that_starts_after_its_sound(cards, tmp_path, name):
    ffmpeg(*STEREO.split(), "-itsoffset", 1.5, "-i", cards, "-c:v", "copy", "-c:a", "aac", tmp_path / name)
    shots = detect_shots(tmp_path / name)
    files = exported(shots, tmp_path, ["vtt", "ffmetadata", "mp4", "mkv"])
    assert shots.as_record()["shots"][1]["start"] == 2
    assert pysubs2.load(files["vtt"])[1].start == pytest.approx(3500, abs=30)
    assert chapters(files["ffmetadata"])[1][0] == pytest.approx(3.5, abs=0.03)
    for kind in ("mp4", "mkv"):
        picture, sound = sorted(probe(files[kind])["streams"], key=lambda s: s["codec_type"] != "video")[:2]
        assert chapters(files[kind])[1][0] == pytest.approx(float(picture["start_time"]) + 2, abs=0.002)
        assert sound["codec_name"] == "aac" and np.array_equal(luma(files[kind]), luma(cards))


def test_a_copy_keeps_subtitles_and_tags_or_says_why_not(cards, tmp_path):
    (tmp_path / "words.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nHello\n")
    options = f"-i {tmp_path / 'words.srt'} -t 3 -c:v libvpx -metadata:s:s language=fra -metadata title=Tape"
    shots = detect_shots(converted(cards, tmp_path / "a.mkv", options))
    with pytest.raises(InputError, match=r"a\.mkv: .*mp4"):
        export(shots, tmp_path, ["mp4", "mkv"])
    copy = probe(tmp_path / "a.shots.mkv")
    assert copy["streams"][1]["tags"]["language"] == "fra" and copy["format"]["tags"]["title"] == "Tape"


def test_a_long_edl_keeps_its_columns(tmp_path):
    [path] = export(scenes_of(plain_film(range(1202), fps=24.58), range(1200)), tmp_path, ["edl"])
    events = [line for line in path.read_text().splitlines() if " AX " in line]
    assert {line.index(" AX ") for line in events} == {4} and len(set(map(len, events))) == 1
    assert len(starts(timeline(path).video_tracks()[0])) == 1201 and "CLIP NAME: film\n" in path.read_text()


def test_youtube_chapters_keep_to_the_rules(tmp_path):
    scenes = scenes_of(plain_film([0, 4, 30, 33, 3700, 3712, 3718]), range(5), titles={3: "A <b> long one"})
    [path] = export(scenes, tmp_path, ["youtube"])
    assert path.read_text() == "00:00 Scene 2\n00:30 A b long one\n01:01:40 Scene 5\n"
    with pytest.raises(InputError, match="YouTube needs 3 chapters"):
        export(scenes_of(plain_film([0, 20, 25, 34]), range(2)), tmp_path / "short", ["youtube", "csv"])
    assert [path.name for path in (tmp_path / "short").iterdir()] == ["film.scenes.csv"]


def test_shots_are_exported_without_jax(cards, tmp_path):
    call = f"lgss_jax.export(lgss_jax.detect_shots({str(cards)!r}), {str(tmp_path)!r})"
    subprocess.run(
        [sys.executable, "-c", f"import sys, lgss_jax; {call}; assert 'jax' not in sys.modules"], check=True
    )
    for kind in ("csv", "json"):
        assert read_shot_list(tmp_path / f"cards.shots.{kind}")[:, 0].tolist() == list(range(0, 300, 50))


def test_the_best_spaced_places_against_brute_force():
    random = np.random.default_rng(0)
    for _ in range(60):
        times, scores = np.sort(random.integers(0, 40, random.integers(9))), random.random(8)
        count, spacing = random.integers(1, 5), random.integers(0, 15)
        options = [
            list(chosen)
            for size in range(count + 1)
            for chosen in itertools.combinations(range(len(times)), size)
            if (np.diff(times[list(chosen)]) >= spacing).all()
        ]
        best = max(options, key=lambda chosen: (len(chosen), scores[chosen].sum()))
        assert best_spaced(times, scores[: len(times)], count, spacing) == best


def test_ad_breaks_prefer_black_and_silence_and_avoid_lines(cards, tmp_path):
    hum = "aevalsrc='0.2*sin(2000*t)*not(between(t,7.7,8.3))':d=12"
    black = "drawbox=c=black:t=fill:enable='between(n,94,99)'"
    ffmpeg("-i", cards, "-f", "lavfi", "-i", hum, "-vf", black, "-c:a", "flac", tmp_path / "a.mkv")
    shots = detect_shots(tmp_path / "a.mkv").with_spans(detect_shots(cards).spans)
    dark, quiet = ad_breaks(shots, 2, spacing=1, margin=1)
    assert (dark.start, dark.black, dark.silent) == (4, 1, 0) and (
        quiet.start,
        quiet.black,
        quiet.silent,
    ) == (8, 0, 1)
    assert [one.start for one in ad_breaks(shots, 2, spacing=0, margin=5)] == [6]
    (tmp_path / "a.srt").write_text("1\n00:00:03,000 --> 00:00:06,500\nA line over two cuts\n")
    assert [one.start for one in ad_breaks(shots, 5, spacing=0, margin=0)] == [2, 8, 10]
    record = json.loads(
        run("shots", tmp_path / "a.mkv", "--ad-breaks=1", "--json", "-f", "vtt", "-o", tmp_path)
    )
    [row] = csv.DictReader((tmp_path / "a.shots.breaks").read_text().splitlines())
    assert record["ad_breaks"][0]["frame"] == 200 and row["timecode"] == "00:00:08:00"


def test_ad_breaks_take_the_lines_that_were_read_for_the_scenes(cards, tmp_path):
    footage = Footage(shutil.copy(cards, tmp_path / "a.mp4"))
    (tmp_path / "a.srt").write_text("1\n00:00:03,000 --> 00:00:05,000\nA line over a cut\n")
    scenes = scenes_of(footage.film(open_modalities(["cut"])), [1, 2], footage)
    (tmp_path / "a.srt").unlink()
    assert [one.start for one in ad_breaks(scenes, 2, spacing=0, margin=0)] == [6]


def test_ad_breaks_hear_speech_that_has_no_subtitles(cards, spoken, tmp_path):
    ffmpeg("-i", cards, "-i", spoken, "-af", "adelay=2500", "-c:v", "copy", tmp_path / "a.mp4")
    assert [one.start for one in ad_breaks(detect_shots(tmp_path / "a.mp4"), 5, 0, 0)] == [2, 8, 10]


def test_timelines_of_an_avi_with_b_frames_start_at_its_first_frame(cards, tmp_path):
    shots = detect_shots(converted(cards, tmp_path / "a.avi", "-t 3 -c:v mpeg4 -bf 2 -q:v 3"))
    for path in export(shots, tmp_path, list(ADAPTERS)):
        assert [time.value for time in starts(timeline(path).video_tracks()[0])] == [0, 50]


@pytest.mark.parametrize(("reel", "in_edl"), [("A001R1AB", "A001R1AB"), ("<Roll&7>_of_9", None)])
def test_timelines_name_the_reel(cards, tmp_path, reel, in_edl):
    options = f"-t 1 -c copy -timecode 01:00:00:00 -metadata:s:v reel_name={reel}"
    files = exported(detect_shots(converted(cards, tmp_path / "a.mov", options)), tmp_path, ["edl", "xml"])
    read = timeline(files["edl"])
    assert read.video_tracks()[0][0].metadata["cmx_3600"].get("reel") == in_edl
    assert ElementTree.parse(files["xml"]).findtext(".//file/timecode/reel/name") == reel


def test_an_mp4_copy_leaves_out_the_fonts_of_an_mkv(cards, tmp_path):
    (tmp_path / "font.ttf").write_bytes(b"letters")
    options = f"-c copy -attach {tmp_path / 'font.ttf'} -metadata:s:t mimetype=font/ttf"
    files = exported(detect_shots(converted(cards, tmp_path / "a.mkv", options)), tmp_path, ["mp4", "mkv"])
    assert len(chapters(files["mp4"])) == 6
    assert probe(files["mkv"])["streams"][1]["tags"]["filename"] == "font.ttf"


def test_a_mov_copy_holds_what_the_others_cannot(cards, tmp_path):
    video = converted(cards, tmp_path / "a.mov", "-t 3 -c:v qtrle -timecode 01:00:00:00")
    with pytest.raises(InputError, match=r"mp4 cannot hold its qtrle video .*; try mov$"):
        export(detect_shots(video), tmp_path, ["mp4", "mov"])
    copy = tmp_path / "a.shots.mov"
    assert chapters(copy) == [(0, "Shot 0"), (2, "Shot 1")] and np.array_equal(luma(copy), luma(video))
    assert probe(copy)["streams"][0]["tags"]["timecode"] == "01:00:00:00"


@pytest.mark.parametrize("name", ["a.avi", "a.h264"])
def test_no_copy_is_made_that_would_play_out_of_order(cards, tmp_path, name):
    video = converted(cards, tmp_path / name, "-t 2 -c:v libx264 -x264-params bframes=2:b-adapt=0")
    with pytest.raises(InputError, match="too irregular"):
        export(detect_shots(video), tmp_path, ["mkv"])


def test_an_output_that_is_no_folder(cards, tmp_path):
    (tmp_path / "list.edl").touch()
    with pytest.raises(InputError, match="-o takes a folder"):
        run("shots", cards, "-o", tmp_path / "list.edl")
