import csv
import errno
import os
import shutil
import signal
import sys

import av
import numpy as np
import pytest
from conftest import ffmpeg
from footage import converted, luma, probe, run, write_cards
from PIL import Image

from lgss_jax import InputError, detect_shots, export
from lgss_jax.exports import clips as clip_exports
from lgss_jax.exports.formats import ExportOptions
from lgss_jax.features.extraction import Footage
from lgss_jax.shots.transitions import Transition
from lgss_jax.video.codecs import Encoding
from lgss_jax.video.sound import Sound

TAGS = ("pix_fmt", "color_space", "color_transfer", "color_primaries", "color_range")
BT709 = "-colorspace bt709 -color_trc bt709 -color_primaries bt709 -color_range tv"
BT2020 = "-pix_fmt yuv420p10le -colorspace bt2020nc -color_primaries bt2020 -color_range tv -color_trc"
CLICKS = "aevalsrc='if(lt(mod(t,0.5),0.01),sin(6000*t),0)':s=44100:d=12"


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    """Cuts every 50 frames, keyframes every 30, and a click every half second."""
    folder = tmp_path_factory.mktemp("cards")
    silent = write_cards(folder / "silent.mp4")
    ffmpeg("-i", silent, "-f", "lavfi", "-i", CLICKS, "-c:v", "copy", "-c:a", "flac", folder / "cards.mkv")
    return folder / "cards.mkv"


def clips_of(video, folder, trim=False, **encoding):
    shots = video if hasattr(video, "spans") else detect_shots(video)
    [made] = export(shots, folder, ["clips"], options=ExportOptions(Encoding(**encoding), trim))
    return sorted(path for path in made.iterdir() if path.suffix != ".csv")


def green(path, options, matrix="bt709"):
    scale = (
        f"format=rgb24,scale=out_color_matrix={matrix}:out_range={'pc' if 'range pc' in options else 'tv'}"
    )
    ffmpeg("-f", "lavfi", "-i", "color=0x20c040:96x64:d=0.2", "-vf", scale, *options.split(), path)
    return path


def first_pixel(path):
    with av.open(path) as container:
        frame = next(container.decode(video=0))
        depth = np.uint16 if frame.format.components[0].bits > 8 else np.uint8
        return [int(np.frombuffer(plane, depth)[0]) for plane in frame.planes]


@pytest.mark.parametrize(
    ("options", "matrix", "codec"),
    [
        (f"-pix_fmt yuv420p {BT709}", "bt709", "h264"),
        (f"-pix_fmt yuv420p {BT709}", "bt709", "av1"),
        (f"-pix_fmt yuv422p10le {BT709}", "bt709", "prores"),
        (f"-pix_fmt yuv444p {BT709}", "bt709", "ffv1"),
        ("-pix_fmt yuv420p", "bt601", "h264"),
        ("-pix_fmt yuvj420p -colorspace bt709 -color_range pc", "bt709", "h264"),
        (f"{BT2020} smpte2084", "bt2020", "h264"),
        (f"{BT2020} arib-std-b67", "bt2020", "hevc"),
    ],
)
def test_clips_keep_values_and_tags(tmp_path, options, matrix, codec):
    source = green(tmp_path / "a.mp4", options, matrix)
    [clip] = clips_of(source, tmp_path, codec=codec)
    before, after = (probe(path)["streams"][0] for path in (source, clip))
    assert after["codec_name"] == codec and [after.get(tag) for tag in TAGS] == [
        before.get(tag) for tag in TAGS
    ]
    assert first_pixel(clip) == pytest.approx(first_pixel(source), abs=3)


@pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="only root can take real-time priority"
)
def test_av1_does_not_leave_its_caller_at_real_time_priority(tmp_path):
    before = os.sched_getscheduler(0)
    clips_of(green(tmp_path / "a.mp4", "-pix_fmt yuv420p"), tmp_path, codec="av1")
    assert os.sched_getscheduler(0) == before


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_clips_keep_hdr10_metadata(tmp_path, codec):
    display = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)"
    x265 = f"-c:v libx265 -x265-params log-level=error:{display}:max-cll=900,300"
    source = green(tmp_path / "a.mp4", f"{BT2020} smpte2084 {x265}", "bt2020")

    def metadata(path):
        with av.open(path) as container:
            data = next(container.decode(video=0)).side_data
            return [bytes(data[key]) for key in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL")]

    assert metadata(clips_of(source, tmp_path, codec=codec)[0]) == metadata(source)


@pytest.mark.parametrize(
    ("field", "codec"), [("tff", "h264"), ("bff", "h264"), ("bff", "prores"), ("tff", "ffv1")]
)
def test_clips_keep_fields_pixel_shape_and_timecode(cards, tmp_path, field, codec):
    options = f"-t 3 -an -vf setfield={field},setsar=4/3 -flags +ildct+ilme -timecode 10:00:00:00"
    source = converted(cards, tmp_path / "a.mp4", options)
    before, after = (
        probe(path)["streams"][0] for path in (source, clips_of(source, tmp_path, codec=codec)[1])
    )
    assert after["field_order"] == before["field_order"] != "progressive"
    assert after["sample_aspect_ratio"] == "4:3"
    assert detect_shots(clips_of(source, tmp_path, codec=codec)[1]).media.timecode == "10:00:02:00"


@pytest.mark.parametrize(("layout", "channels"), [("5.1(side)", 6), ("7.1", 8), ("hexadecagonal", 16)])
def test_clips_keep_every_track_and_channel(cards, tmp_path, layout, channels):
    tones = "|".join(f"0.3*sin(2*PI*{40 + 10 * channel}*t)" for channel in range(channels))
    maps = f"-t 1 -map 0:v -map 1 -map 0:a -c:a pcm_s16le -metadata:s:a:1 language=fra {tmp_path / 'a.mov'}"
    ffmpeg("-i", cards, "-f", "lavfi", "-i", f"aevalsrc={tones}:c={layout}:s=48000", *maps.split())
    [clip] = clips_of(tmp_path / "a.mov", tmp_path)
    _, wide, french = probe(clip)["streams"]
    assert (wide["channels"], french["channels"], french["tags"]["language"]) == (channels, 1, "fra")
    with av.open(clip) as container:
        own_layout = container.streams.audio[0].cctx.layout.name
    with Sound(clip, 0, 48_000, own_layout, track=0) as sound:
        hertz = np.abs(np.fft.rfft(sound.read(0, 1))).argmax(axis=1)
    assert hertz.tolist() == list(range(40, 40 + 10 * channels, 10))


@pytest.mark.parametrize(
    ("options", "matrix"), [(f"-pix_fmt yuv420p {BT709}", "bt709"), ("-pix_fmt yuv444p10le", "bt601")]
)
def test_the_browsers_copy_has_the_right_colours(tmp_path, options, matrix):
    clip_exports.write_browser_copy(
        Footage(green(tmp_path / "a.mp4", options, matrix)), tmp_path / "copy.mp4"
    )
    stream = probe(tmp_path / "copy.mp4")["streams"][0]
    assert [stream[tag] for tag in TAGS] == ["yuv420p", "bt709", "bt709", "bt709", "tv"]
    assert first_pixel(tmp_path / "copy.mp4") == pytest.approx([144, 87, 63], abs=3)


def test_the_browsers_copy_of_hdr_is_the_thumbnail(tmp_path):
    sources = green(tmp_path / "a.mp4", f"{BT2020} arib-std-b67", "bt2020"), tmp_path / "copy.mp4"
    clip_exports.write_browser_copy(Footage(sources[0]), sources[1])
    stills = [next(export(detect_shots(path), tmp_path, ["stills"])[0].iterdir()) for path in sources]
    before, after = (Image.open(path).getpixel((9, 9)) for path in stills)
    assert (
        after == pytest.approx(before, abs=6) and probe(sources[1])["streams"][0]["color_transfer"] == "bt709"
    )


def first_click(path):
    with av.open(path) as container:
        origin = next(container.decode(video=0)).time
    with Sound(path, origin, 16_000) as sound:
        return (np.abs(sound.read(0.05, 0.6)[0]) > 0.2).argmax() / 16_000 + 0.05


@pytest.mark.parametrize("offset", [0, 50])
def test_clips_hold_exactly_their_frames_and_their_sound(cards, tmp_path, offset):
    source = converted(cards, tmp_path / "film.mkv", f"-c copy -output_ts_offset {offset}")
    paths, pictures = clips_of(detect_shots(source, start=5.2), tmp_path), luma(cards)
    assert [path.name for path in paths] == [f"film-shot-00{number}.mp4" for number in range(4)]
    for path, first, stop in zip(paths, [130, 150, 200, 250], [150, 200, 250, 300], strict=True):
        assert np.abs(luma(path) - pictures[first:stop]).mean(axis=(1, 2)).max() < 1.5
        assert first_click(path) == pytest.approx(0.5 - first / 25 % 0.5, abs=0.005)


@pytest.mark.parametrize(("name", "sound"), [("a.mkv", "copy"), ("a.mp4", "aac"), ("a.ts", "aac")])
def test_copied_clips_are_the_sources_frames_and_say_what_moved(cards, tmp_path, caplog, name, sound):
    source = converted(cards, tmp_path / name, f"-c:v copy -c:a {sound}")
    paths, pictures = clips_of(source, tmp_path, codec="copy"), luma(cards)
    rows = list(csv.DictReader((paths[0].parent / "moved-cuts.csv").read_text().splitlines()))
    edges = [0, 60, 90, 150, 210, 240, 300]
    assert [int(row["first_frame"]) for row in rows] == edges[:-1] and rows[1]["start_moved_seconds"] == "0.4"
    for path, first, stop in zip(paths, edges, edges[1:], strict=False):
        np.testing.assert_array_equal(luma(path), pictures[first:stop])
    assert first_click(paths[1]) == pytest.approx(0.1, abs=0.03)


def test_copies_of_an_mp4_that_hides_its_first_keyframe(cards, tmp_path):
    whole = converted(cards, tmp_path / "whole.mp4", "-c:v copy -c:a aac")
    trimmed = converted(whole, tmp_path / "a.mp4", "-c copy", before="-ss 0.4")
    np.testing.assert_array_equal(luma(clips_of(trimmed, tmp_path, codec="copy")[0]), luma(cards)[10:60])
    copy = probe(export(detect_shots(trimmed), tmp_path, ["mkv"])[0])
    first_cut = float(copy["streams"][0]["start_time"]) + 2  # Matroska shows the hidden frames too.
    assert float(copy["chapters"][1]["start_time"]) == pytest.approx(first_cut, abs=0.002)


def test_a_copied_shot_inside_one_gop_is_not_lost(cards, tmp_path):
    shots = detect_shots(cards).with_spans(np.array([[0, 61], [62, 65], [66, 299]]))
    assert [len(luma(path)) for path in clips_of(shots, tmp_path, codec="copy")] == [60, 30, 240]


def test_clips_and_stills_can_leave_out_transitions(cards, tmp_path):
    shots, pictures = detect_shots(cards, end=6), luma(cards)
    shots.transitions[:] = [Transition("dissolve", 40, 59), Transition("cut", 100, 100)]
    assert [len(luma(path)) for path in clips_of(shots, tmp_path, trim=True)] == [40, 40, 50]
    [folder] = export(shots, tmp_path, ["stills"], options=ExportOptions(stills=2, still_format="png"))
    stills = sorted(folder.iterdir())
    assert stills[3].name == "cards-shot-001-2.png"
    for path, frame in zip(stills, [10, 30, 70, 90, 112, 137], strict=True):
        grey = np.asarray(Image.open(path).convert("L"), float) * 219 / 255 + 16
        assert np.abs(pictures - grey).mean(axis=(1, 2)).argmin() == frame


def test_stills_are_full_size_and_clips_upright(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "testsrc=960x540:d=0.1", "-pix_fmt", "yuv420p", tmp_path / "flat.mp4")
    turned = converted(tmp_path / "flat.mp4", tmp_path / "a.mp4", "-c copy -metadata:s:v rotate=90")
    stills, clips, copy = export(detect_shots(turned), tmp_path, ["stills", "clips", "mp4"])
    assert Image.open(stills / "a-shot-000.jpg").size == (540, 960)
    assert luma(clips / "a-shot-000.mp4").shape[1:] == (960, 540)
    assert probe(copy)["streams"][0]["side_data_list"] == probe(turned)["streams"][0]["side_data_list"]


def test_wrong_settings():
    for settings in (
        {"codec": "divx"},
        {"quality": 99},
        {"codec": "copy", "quality": 20},
        {"preset": "warp"},
    ):
        with pytest.raises(InputError):
            Encoding(**settings)


@pytest.fixture
def tree(cards, tmp_path):
    """Two videos of one name in different folders, and one whose name is Latin-1."""
    (tmp_path / "in/day 2").mkdir(parents=True)
    short = converted(cards, tmp_path / "in/a.mkv", "-t 3 -c copy")
    for name in ("day 2/a.mkv", os.fsdecode(b"\xe9t\xe9.mkv")):
        shutil.copy(short, tmp_path / "in" / name)
    return tmp_path / "in"


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_outputs_mirror_the_tree_and_a_rerun_finishes_the_job(tree, monkeypatch):
    formats = "json,csv,edl,otio,xml,html,thumbnails,stills,clips,mkv,mp4"
    words = ("shots", tree, "-f", formats, "--json", "-o")
    assert len(run(*words, tree.parent / "whole").splitlines()) == 3
    encode = clip_exports.encode_clips

    def interrupted(source, clips, encoding):
        encode(source, clips, encoding)
        if "day 2" in str(source.path):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(clip_exports, "encode_clips", interrupted)
        run(*words, tree / "out", succeeds=False)
    finished = tree / "out/a.shots.clips/a-shot-000.mp4"
    made = finished.stat().st_mtime_ns
    assert not list(tree.rglob(".*")) and not (tree / "out/day 2/a.shots.clips").exists()
    run(*words, tree / "out")
    assert listing(tree / "out") == listing(tree.parent / "whole") and finished.stat().st_mtime_ns == made
    assert "day 2/a.shots.clips/a-shot-001.mp4" in listing(tree / "out")


def test_extract_mirrors_the_tree_and_can_be_rerun(tree):
    for _ in range(2):
        run("extract", tree, "--modalities=colour", "-o", tree.parent / "out")
    assert listing(tree.parent / "out")[:3] == ["a.npz", "day 2", "day 2/a.npz"]
    run("extract", tree, "--modalities=colour", "--end=1", "-o", tree.parent / "out", succeeds=False)


def test_nothing_else_is_replaced(cards, tmp_path):
    shots = detect_shots(cards, end=3)
    [table] = export(shots, tmp_path, ["csv"])
    with pytest.raises(InputError, match="already exists, from other settings"):
        export(detect_shots(cards, end=5), tmp_path, ["json", "csv"])
    table.write_text("my notes")
    with pytest.raises(InputError, match="already exists"):
        export(shots, tmp_path, ["csv"])
    assert table.read_text() == "my notes" and listing(tmp_path) == [table.name]
    export(shots, tmp_path, ["csv"], overwrite=True)
    assert table.read_text().startswith("shot,")


@pytest.mark.parametrize("codec", ["h264", "copy"])
def test_a_full_disk_during_clips(cards, tmp_path, codec):
    resource = pytest.importorskip("resource")
    shots, limits = detect_shots(cards), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))  # Writes fail as they do on a full disk.
    try:
        with pytest.raises(OSError, match=r"cards\.shots\.clips") as caught:
            export(shots, tmp_path, ["clips", "vtt"], options=ExportOptions(Encoding(codec)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert caught.value.errno == errno.EFBIG and listing(tmp_path) == ["cards.shots.vtt"]


def test_a_dv_tape_is_copied_into_mov(cards, tmp_path):
    options = "-t 0.4 -s 720x576 -pix_fmt yuv420p -ar 48000 -ac 2"
    tape = converted(cards, tmp_path / "tape.dv", options)
    [clip] = clips_of(tape, tmp_path, codec="copy")
    assert clip.suffix == ".mov" and np.array_equal(luma(clip), luma(tape))
    assert [stream["codec_name"] for stream in probe(clip)["streams"][:2]] == ["dvvideo", "pcm_s16le"]


def test_clips_keep_the_names_of_a_movs_sound_tracks(cards, tmp_path):
    video = converted(cards, tmp_path / "a.mov", "-t 1 -c:v copy -c:a aac -metadata:s:a title=Commentary")
    [clip] = clips_of(video, tmp_path, codec="ffv1")
    assert probe(clip)["streams"][1]["tags"]["title"] == "Commentary"
