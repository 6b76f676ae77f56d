import json

import numpy as np
import pytest
from conftest import ffmpeg
from footage import converted, run, write_cards

from lgss_jax import InputError, detect_shots
from lgss_jax.features.extraction import Footage
from lgss_jax.support.inputs import files_in
from lgss_jax.support.text_rows import read_text
from lgss_jax.video import parallel
from lgss_jax.video.extent import Extent, locate
from lgss_jax.video.filters import upright
from lgss_jax.video.frame_times import frame_times
from lgss_jax.video.pictures import read_pictures
from lgss_jax.video.positions import seconds_in
from lgss_jax.video.sound import Sound
from lgss_jax.video.source import Video

BT709 = "-vf scale=out_color_matrix=bt709 -colorspace bt709 -color_trc bt709 -color_primaries bt709"


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    return write_cards(tmp_path_factory.mktemp("cards") / "cards.mp4")


def decoded(path, **options):
    with Video(path, **options) as video:
        pictures = [frame.to_ndarray().tobytes() for frame in video.frames()]
        return pictures, video.frame_times(), video.first_frame


@pytest.mark.parametrize(
    ("name", "options", "seeks"),
    [
        ("a.mp4", "-c copy", True),
        ("late.ts", "-c copy -output_ts_offset 50", True),
        ("open-gop.mkv", "-x264-params open-gop=1:keyint=20:b-adapt=0", True),
        ("dropped.mkv", "-vf select=mod(n+1\\,7) -fps_mode vfr -g 20", True),
        ("hidden-frames.webm", "-c:v libvpx -g 40 -auto-alt-ref 1 -lag-in-frames 16", True),
        ("a.avi", "-c:v libx264", False),
        ("a.h264", "-c copy", False),
    ],
)
def test_a_range_has_the_frames_numbers_and_times_of_the_whole(cards, tmp_path, name, options, seeks):
    path, extent = converted(cards, tmp_path / name, options), Extent(5.1, 9.0)
    pictures, times, _ = decoded(path)
    first, stop = np.searchsorted(times, [5.0999, 8.9999])
    part, part_times, part_first = decoded(path, extent=extent)
    assert part_first == first and part == pictures[first:stop]
    assert part_times == pytest.approx(times[: stop + 1])
    assert (len(locate(path, extent).skipped) > first - 41) == seeks


@pytest.mark.parametrize(
    ("name", "options", "damaged", "stays_parallel"),
    [
        ("a.mp4", "-c copy -metadata:s:v rotate=90", False, True),
        ("open-gop.mkv", "-x264-params open-gop=1:keyint=22:b-adapt=0", False, True),
        ("dropped.mkv", "-vf select=mod(n+1\\,7) -fps_mode vfr -g 20", False, True),
        ("refreshing.mkv", "-x264-params intra-refresh=1:keyint=20", False, False),
        ("damaged.mp4", "-c copy", True, False),
    ],
)
def test_several_decoders_give_what_one_does(
    cards, tmp_path, monkeypatch, name, options, damaged, stays_parallel
):
    monkeypatch.setattr(parallel, "LEAST_PACKETS", 20)
    path = converted(cards, tmp_path / name, options)
    if damaged:
        data = bytearray(path.read_bytes())
        data[len(data) // 2 : len(data) // 2 + 2000] = bytes(2000)
        path.write_bytes(data)

    def read(**options):
        with Video(path, **options) as video:
            first_opened = video.container
            pictures = [frame.to_ndarray().tobytes() for frame in video.shrunk_frames(upright)]
            sound = pictures[:100] if damaged else pictures  # FFmpeg's patches vary with its threads.
            result = sound, video.frame_times().tolist(), video.damaged_packets
            return result, video.container is first_opened

    assert read() == (read(threads=4)[0], stays_parallel)


def test_shots_of_a_range(cards):
    found = detect_shots(cards, start=3, end=7)
    assert found.spans.tolist() == [[75, 99], [100, 149], [150, 174]]
    assert Footage(cards, extent=Extent(3, 7)).times == pytest.approx(np.array([[3, 4], [4, 6], [6, 7]]))
    assert len(Footage(cards).shots) == 6  # The range's result is cached apart.
    assert detect_shots(cards, start=11, end=99).spans.tolist() == [[275, 299]]
    for start, end, cause in (
        (12, None, "no frame from 12 s on; it ends at 12 s"),
        (5, 4, "must come after"),
    ):
        with pytest.raises(InputError, match=cause):
            detect_shots(cards, start=start, end=end)


def test_half_of_a_mov_with_a_timecode_track(cards, tmp_path):
    path = converted(cards, tmp_path / "a.mov", "-c:v mjpeg -timecode 10:00:00:00 -movflags faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"truncated.*--allow-truncated"):
        detect_shots(path)
    footage = Footage(path, extent=Extent(allow_truncated=True))
    assert footage.shots[:3, 0].tolist() == [0, 50, 100] and len(footage.thumbnails()) < 6
    with pytest.raises(InputError, match="truncated"):
        Footage(path)


def test_vp8_is_decoded_exactly(cards, tmp_path):
    path = converted(cards, tmp_path / "a.webm", "-t 4 -c:v libvpx -g 999 -b:v 30k")
    assert decoded(path, fast=True)[0] == decoded(path)[0]


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_looks_like_the_picture_that_it_was_made_from(cards, tmp_path, transfer):
    plain = converted(cards, tmp_path / "sdr.mp4", f"-frames:v 1 {BT709} -crf 1")
    tags = f"-colorspace bt2020nc -color_trc {transfer} -color_primaries bt2020"
    light = f"zscale=t={transfer}:p=bt2020:m=bt2020nc:npl=203,format=yuv420p10le"
    deep = converted(plain, tmp_path / "hdr.mp4", f"-vf {light} {tags} -crf 1")
    before, after = (np.asarray(dict(read_pictures(p, [0], np.zeros(1)))[0], float) for p in (plain, deep))
    with Video(deep) as video:
        unmapped = next(video.frames()).to_ndarray(format="rgb24")
    assert np.abs(before - after).mean() < min(8, np.abs(before - unmapped).mean() / 2)


def test_sound_is_the_same_after_skipping(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "aevalsrc=sin(300*t*t):s=16000:d=12", tmp_path / "a.flac")
    with (
        Sound(tmp_path / "a.flac", 0, 16_000) as whole,
        Sound(tmp_path / "a.flac", 0, 16_000, skips=True) as skipping,
    ):
        np.testing.assert_array_equal(whole.read(0, 11)[:, 160_000:], skipping.read(10, 11))


def test_folders_are_searched_to_any_depth(tmp_path):
    names = ["a.mp4", "day 1/b.MOV", "day 1/late/c.mkv", "dvd.m2v", "hdv.m2t"]
    for name in (*names, ".hidden/d.mp4", "notes.txt", "out/a.scenes.clips/a-scene-001.mp4", "a.shots.mov"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "day 1/loop").symlink_to(tmp_path)
    assert files_in(tmp_path) == [tmp_path / name for name in names]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_in_any_usual_encoding(tmp_path, encoding):
    text = "1\n00:00:01,000 --> 00:00:02,000\nOù est le café ? Il était déjà fermé, à côté de la forêt.\n"
    (tmp_path / "a.srt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(tmp_path / "a.srt") == text


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([*range(40), *range(38, 48), *range(50, 80)], range(81)),  # Ten frames are early.
        ([*range(40), 140, *range(41, 80)], range(81)),  # One is far ahead.
        ([*range(40), 39, *range(41, 80)], range(81)),  # One repeats.
        (
            [*range(40), *range(10), *range(12, 42)],
            [*range(50), *range(52, 83)],
        ),  # A restart, and a true gap.
    ],
)
def test_wrong_stamps_do_not_delay_the_frames_after_them(stamps, times):
    assert frame_times(np.array(stamps) / 25, 25) == pytest.approx(np.array(times) / 25)


def test_half_of_a_wmv(cards, tmp_path):
    path = converted(cards, tmp_path / "a.wmv", "-c:v wmv2")
    assert len(decoded(path)[0]) == 300
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"truncated.* of the 12\.0 s"):
        decoded(path)


@pytest.mark.parametrize(
    ("rate", "timecode", "start", "end"),
    [
        ("25", "10:00:00:00", "10:00:01:05", "10:00:03:00"),
        ("25", "10:00:00:00", "00:00:01:05", "3"),
        ("25", "23:59:58:00", "23:59:59:05", "00:00:01:00"),
        ("30000/1001", "01:00:59;00", "01:01:00;02", "01:01:01:17"),
    ],
)
def test_a_range_in_timecode(cards, tmp_path, rate, timecode, start, end):
    video = converted(cards, tmp_path / "a.mov", f"-t 3.5 -r {rate} -preset ultrafast -timecode {timecode}")
    shots = json.loads(run("shots", video, "--json", "--start", start, "--end", end))["shots"]
    assert (shots[0]["first_frame"], shots[-1]["last_frame"]) == (30, 74)


def test_timecodes_that_the_video_does_not_have(cards, tmp_path):
    video = converted(cards, tmp_path / "a.mov", "-c copy -timecode 10:00:00:00")
    run("extract", video, "--modalities=colour", "--end=10:00:01:00", "-o", tmp_path)
    for source in (video, tmp_path / "a.npz"):
        assert seconds_in(source, "10:00:00:10") == 0.4
        for position, cause in (
            ("09:59:59:00", "starts at 10:00:00:00"),
            ("10:00:00:25", "no timecode at 25"),
        ):
            with pytest.raises(InputError, match=cause):
                seconds_in(source, position)


def test_a_range_that_ends_in_a_dissolve_has_the_cut_of_the_whole(cards, tmp_path):
    blend = "[0]trim=end=2[a];[1]trim=start=4:end=6,setpts=PTS-STARTPTS[b];[a][b]xfade=duration=1:offset=1"
    path = converted(cards, tmp_path / "a.mp4", f"-i {cards} -filter_complex {blend} -pix_fmt yuv420p")
    [whole] = detect_shots(path).transitions
    cut = whole.next_shot
    for first, stop in ((cut - 2, cut + 20), (0, cut + 2)):
        found = detect_shots(path, start=first / 25, end=stop / 25)
        assert found.spans.tolist() == [[first, cut - 1], [cut, stop - 1]]
        assert [one[:3] for one in found.transitions] == [("dissolve", cut - 2, cut + 1)]
