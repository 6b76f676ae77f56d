import json
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
from conftest import ffmpeg, lgss
from scipy.stats import wasserstein_distance

from lgss_jax import InputError, detect_shots, read_shot_list, score_shots
from lgss_jax.shot_training import examples, recipe
from lgss_jax.shots import cuhk
from lgss_jax.shots.chunks import with_context
from lgss_jax.shots.signals import frame_signals
from lgss_jax.shots.transitions import Transition, score_transitions
from lgss_jax.synthetic import gradual
from lgss_jax.synthetic.scenery import World
from lgss_jax.video.writer import write_video

CUTS = [40, 75, 130]


def shot(seed, frames):
    random = np.random.default_rng(5000 + seed)
    return World.random(random, 192).shoot(random, frames, (192, 108), energy=0.3)


def video_of(path, *pieces):
    write_video(path, np.concatenate(pieces).clip(0, 255).astype(np.uint8), 25)
    return path


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    pieces = [shot(seed, frames) for seed, frames in enumerate(np.diff([0, *CUTS, 175]))]
    return video_of(tmp_path_factory.mktemp("video") / "plain.mp4", *pieces)


def cut_times(path):
    return [shot["start"] for shot in detect_shots(path).as_record()["shots"][1:]]


@pytest.mark.parametrize("detector", ["learned", "cuhk"])
def test_shots_tile_the_video(plain, detector):
    record = json.loads(lgss("shots", plain, "--json", "--detector", detector).stdout)
    assert [[s["first_frame"], s["last_frame"]] for s in record["shots"]] == [
        [0, 39],
        [40, 74],
        [75, 129],
        [130, 174],
    ]
    assert [s["end"] for s in record["shots"]] == [1.6, 3.0, 5.2, 7.0]
    assert [t["kind"] for t in record["transitions"]] == ["cut"] * 3


@pytest.mark.parametrize(
    ("kind", "frames"), [("dissolve", 6), ("dissolve", 25), ("dissolve", 72), ("wipe", 20), ("fade", 12)]
)
def test_gradual_transitions(tmp_path, kind, frames):
    old, new = shot(0, 40 + frames), shot(1, 40 + frames)
    random, tail, head = np.random.default_rng(0), old[40:], new[:frames]
    if kind == "fade":
        mixed = np.concatenate([gradual.fade(random, tail, 0 * tail), gradual.fade(random, 0 * head, head)])
    else:
        mixed = getattr(gradual, kind)(random, tail, head)
    [found] = detect_shots(video_of(tmp_path / "a.mp4", old[:40], mixed, new[frames:])).transitions
    assert found.kind == kind and found.confidence > 0.8
    assert [found.first_frame, found.last_frame] == pytest.approx([40, 39 + len(mixed)], abs=2 + frames / 5)


def test_dissolves_with_no_plain_frame_between(tmp_path):
    share = np.linspace(0, 1, 22)[1:-1, None, None, None]
    first, brief, last = shot(0, 60), shot(1, 40), shot(2, 60)
    into, out_of = first[40:] * (1 - share) + brief[:20] * share, brief[20:] * (1 - share) + last[:20] * share
    found = detect_shots(video_of(tmp_path / "a.mp4", first[:40], into, out_of, last[20:])).transitions
    assert [t.next_shot for t in found] == pytest.approx([50, 70], abs=3)


def test_plain_cards_end_only_where_their_level_does(tmp_path):
    levels = np.interp(np.arange(300), [60, 61, 120, 140, 220, 240], [128, 0, 0, 255, 255, 0])
    path = video_of(tmp_path / "a.mp4", levels[:, None, None, None] * np.ones((36, 64, 3)))
    assert detect_shots(path).spans[:, 0] == pytest.approx([0, 61, 130, 230], abs=3)


def test_sensitivity_is_a_bar_on_confidence(tmp_path):
    """A faint copy of a film lies over one that runs on, so that its cuts are ever more doubtful."""
    faint = np.concatenate([shot(seed, 20) for seed in range(1, 13)])
    share = np.geomspace(0.5, 0.005, len(faint))[:, None, None, None]
    path = video_of(tmp_path / "a.mp4", shot(0, len(faint)) * (1 - share) + faint * share)
    few, many = (detect_shots(path, sensitivity=value).transitions for value in (-3, 3))
    assert few == [t for t in many if t.confidence > 1 / (1 + np.exp(-3))] != many


def test_cuhk_finds_a_dissolve_and_a_cut_with_a_mixed_frame(tmp_path):
    a, b, c = (gain * shot(seed, 1).repeat(50, axis=0) for seed, gain in enumerate((1, 0.4, 1)))
    for share in (0.4, 0.6):
        dissolve = gradual.dissolve(np.random.default_rng(0), a[:20], b[:20])
        path = video_of(tmp_path / "a.mp4", a, dissolve, b, share * b[:1] + (1 - share) * c[:1], c)
        mixed, cut = detect_shots(path, "cuhk").transitions
        assert (mixed.kind, mixed.next_shot) == ("gradual", pytest.approx(60, abs=3))
        assert cut[:2] == ("cut", 120)


def test_very_short_shots_are_found_and_flashes_are_not(tmp_path):
    flashing = shot(0, 60)
    flashing[[20, 40, 41]] = 1.6 * flashing[[20, 40, 41]] + 70
    path = video_of(tmp_path / "a.mp4", flashing, shot(1, 2), shot(2, 3), shot(3, 40))
    assert [t.next_shot for t in detect_shots(path).transitions] == [60, 62, 65]


@pytest.mark.parametrize("frames", [1, 2, 90])
@pytest.mark.parametrize("detector", ["learned", "cuhk"])
def test_one_shot(tmp_path, frames, detector):
    found = detect_shots(video_of(tmp_path / "a.mp4", shot(0, frames)), detector)
    assert found.spans.tolist() == [[0, frames - 1]]
    assert found.frame_times[-1] == pytest.approx(frames / 25)


@pytest.mark.parametrize("frames", [3, 10, 25])
def test_a_montage_of_stills_and_plain_cards(tmp_path, frames):
    cards = [np.full((1, 108, 192, 3), colour) for colour in ([220, 30, 30], [30, 30, 220], [30, 200, 30])]
    stills = [*(shot(seed, 1) for seed in range(8)), *cards, shot(9, 1)]
    found = detect_shots(video_of(tmp_path / "a.mp4", *(still.repeat(frames, axis=0) for still in stills)))
    assert found.spans[:, 0].tolist() == list(range(0, 12 * frames, frames))


def test_fading_in_and_out_is_still_one_shot(tmp_path):
    level = np.interp(np.arange(200), [30, 55, 140, 165], [0, 1, 1, 0])[:, None, None, None]
    assert not detect_shots(video_of(tmp_path / "a.mp4", level * shot(0, 200))).transitions


SOUND = "-f lavfi -i sine=d=9"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("variable.mkv", "-vf select='lt(n,50)+gte(n,70)*lt(n,135)+not(mod(n,3))' -fps_mode vfr"),
        ("wrong-rate.mkv", "-c copy -bsf:v h264_metadata=tick_rate=120"),
        ("late.mkv", "-c copy -output_ts_offset 3600"),
        ("late.mp4", "-c copy -output_ts_offset 100"),
        ("no-duration.mkv", "-c copy -live 1"),
        ("rotated.mp4", "-c copy -metadata:s:v rotate=90"),
        ("anamorphic.mp4", "-vf scale=128:108"),
        ("interlaced.mp4", "-vf scale=384:216,fps=50,interlace -flags +ildct+ilme"),
        ("deep.mkv", "-pix_fmt yuv444p10le"),
        ("grey.mkv", "-pix_fmt gray -c:v ffv1"),
        ("bars.mp4", "-vf pad=320:200:64:46"),
        ("small-and-rough.mp4", "-vf scale=96:54 -crf 36"),
        ("dark.mp4", "-vf lutrgb=val/6:val/6:val/6"),
        ("tracks.mkv", f"{SOUND} -map 0 -map 1 -map 1 -c:v copy"),
        ("a.avi", "-c:v mpeg4 -bf 2 -q:v 4"),
        ("h264.avi", "-c:v libx264"),
        ("a.ts", "-c copy"),
        ("a.mpg", "-q:v 4"),
        ("a.webm", "-c:v libvpx -deadline realtime"),
        ("a.flv", "-c copy"),
        ("a.wmv", "-q:v 4"),
        ("a.mov", "-c:v mjpeg"),
        ("a.h264", "-c copy"),
        ('100% "%d" it\'s 映画: №1.mp4', "-c copy"),
    ],
)
def test_the_same_footage_gives_the_same_times(plain, tmp_path, name, options):
    ffmpeg("-i", plain, *options.split(), f"file:{tmp_path / name}")
    assert cut_times(tmp_path / name) == pytest.approx(np.array(CUTS) / 25, abs=0.002)


def test_cover_art_and_a_change_of_size(plain, tmp_path):
    ffmpeg("-i", plain, "-frames:v", 1, "-s", "640x640", tmp_path / "art.png")
    cover = "-map 0 -map 1 -c copy -disposition:v:0 attached_pic"
    ffmpeg("-i", tmp_path / "art.png", "-i", plain, *cover.split(), tmp_path / "covered.mp4")
    ffmpeg("-i", plain, "-vf", "trim=end_frame=100", tmp_path / "1.ts")
    ffmpeg("-i", plain, "-vf", "trim=start_frame=100,scale=384:216", tmp_path / "2.ts")
    (tmp_path / "joined.ts").write_bytes((tmp_path / "1.ts").read_bytes() + (tmp_path / "2.ts").read_bytes())
    for name in ("covered.mp4", "joined.ts"):
        assert cut_times(tmp_path / name) == pytest.approx(np.array(CUTS) / 25, abs=0.002)


def test_a_damaged_packet_is_skipped_and_counted(plain, tmp_path):
    with av.open(plain) as container:
        packet = list(container.demux())[100]
        position, size = packet.pos, packet.size
    data = bytearray(plain.read_bytes())
    data[position : position + size] = b"\xff" * size
    (tmp_path / "damaged.mp4").write_bytes(data)
    assert detect_shots(tmp_path / "damaged.mp4").damaged_packets >= 1
    assert cut_times(tmp_path / "damaged.mp4") == pytest.approx(np.array(CUTS) / 25)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "fast.mp4"])
def test_truncated(plain, tmp_path, name):
    path = tmp_path / name
    ffmpeg("-i", plain, *(["-movflags", "faststart"] if name == "fast.mp4" else []), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"{name}: .*truncated"):
        detect_shots(path)


def test_bad_inputs_do_not_lose_the_good_one(plain, tmp_path):
    ffmpeg(*SOUND.split(), tmp_path / "sound.m4a")
    shutil.copy(plain, tmp_path / "inner.mp4")
    files = {
        "empty.mp4": "",
        "notes.txt": "words\n" * 500,
        "list.mp4": "ffconcat version 1.0\nfile inner.mp4\n",
        "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:7\n#EXTINF:7,\ninner.mp4\n#EXT-X-ENDLIST\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = lgss("shots", *files, "sound.m4a", "absent.mp4", plain, "--json", cwd=tmp_path, succeeds=False)
    assert len(json.loads(done.stdout)["shots"]) == 4
    causes = ["is empty", "not a video", "not a video", "not a video", "sound but no video", "no such file"]
    for line, name, cause in zip(
        done.stderr.splitlines(), [*files, "sound.m4a", "absent.mp4"], causes, strict=True
    ):
        assert name in line and cause in line


def test_real_footage(shared):
    truth = read_shot_list(shared / "data/annotations/ovsd/shots/ovsd_05.txt")
    found = detect_shots(shared / "data/video/ovsd_05_first_100s.mp4")
    assert score_shots(truth[truth[:, 0] < 2400], found)["total"]["f1"] >= 0.9


def test_chunk_size_changes_nothing():
    rows = np.random.default_rng(0).integers(16, 235, (150, 96, 64), np.uint8)
    whole, pieces = (np.concatenate(list(frame_signals(np.array_split(rows, count)))) for count in (1, 30))
    np.testing.assert_allclose(whole, pieces, atol=1e-3)
    assert next(with_context([np.arange(2)], 2)).tolist() == [0, 0, 0, 1, 1, 1]


def test_earth_movers_distance():
    a, b = np.random.default_rng(0).dirichlet(np.ones(64), 2)
    levels = np.arange(64) / 64
    assert cuhk.earth_movers_distance(a.cumsum(), b.cumsum()) == pytest.approx(
        wasserstein_distance(levels, levels, a, b)
    )


def test_scorer():
    truth = [Transition("cut", 10, 10), Transition("gradual", 50, 69), Transition("cut", 90, 90)]
    found = [
        Transition("cut", 11, 11),
        Transition("wipe", 60, 74),
        Transition("cut", 80, 80),
        Transition("cut", 99, 99),
    ]
    result = score_transitions((truth, found))
    assert (result["total"]["recall"], result["total"]["precision"]) == (2 / 3, 2 / 4)
    assert (result["cuts"]["f1"], result["graduals"]["f1"]) == (2 / 5, 1)
    assert (result["frame_accuracy"]["recall"], result["frame_accuracy"]["precision"]) == (10 / 20, 10 / 15)


def test_the_recipe_learns():
    film = examples.make_examples(2, [])
    _, scores = recipe.train([film, film], steps=60)
    assert scores["total"]["f1"] > 0.8


def test_the_hard_cases(shared, tmp_path):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    subprocess.run([sys.executable, shared / "cases/hard_shots.py", tmp_path], check=True)
    for name, ranges in json.loads((tmp_path / "truth.json").read_text()).items():
        times = cut_times(tmp_path / name)
        assert len(times) == len(ranges), name
        assert all(low <= time <= high for time, (low, high) in zip(times, ranges, strict=True)), name
