"""The evidence at the cuts, from videos whose every cut is known."""

import json
import shutil

import numpy as np
import pytest
from conftest import ffmpeg, tiny_config, write_films
from footage import run

import lgss_jax
from lgss_jax import Film
from lgss_jax.cut_evidence import LONGEST_SECONDS, CutEvidence
from lgss_jax.features import soundtrack
from lgss_jax.features.cuts import CutInputs, cut_rows
from lgss_jax.features.modalities import open_modalities
from lgss_jax.features.sound_levels import SoundLevels
from lgss_jax.labelling.footage import MendableFootage
from lgss_jax.retrieval import analysis
from lgss_jax.shots.settings import DEFAULT_SETTINGS
from lgss_jax.shots.transitions import Shots, Transition
from lgss_jax.video.writer import write_video

FPS, RATE = 25, 16_000
SHOTS = 75 * np.arange(5)[:, None] + np.array([0, 74])
PLAIN, NEW_SOUND, DIP, FADE = range(4)  # The cuts, at 3, 6, 9 and 12 s.
SUBTITLES = "1\n00:00:02,000 --> 00:00:04,000\nAcross\n\n2\n00:00:06,000 --> 00:00:07,500\nFrom the cut\n"
NO_SOUND = SoundLevels(0, np.zeros((0, 1)))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    random, frames = np.random.default_rng(0), []
    for _ in SHOTS:
        card = (random.integers(0, 110, (4, 16, 3)) + random.integers(20, 140, 3)).repeat(16, 0).repeat(16, 1)
        frames += [np.roll(card, -frame, axis=1)[:, :96] for frame in range(75)]
    light = np.interp(np.arange(len(frames)), [283, 295, 304, 316], [1, 0, 0, 1])
    sound = random.normal(0, 0.01, 15 * RATE)
    sound[6 * RATE :] *= 10 ** (12 / 20)
    sound[int(8.85 * RATE) : int(9.15 * RATE)] /= 10 ** (20 / 20)
    sound[int(1.8 * RATE) : int(2.8 * RATE)] += 0.3 * np.sin(np.arange(RATE) * 0.1)  # As loud as a voice.
    path = tmp_path_factory.mktemp("evidence") / "film.mp4"
    pictures = (np.array(frames) * light[:, None, None, None]).astype(np.uint8)
    write_video(path, pictures, FPS, sound=sound, sample_rate=RATE)
    return path


@pytest.fixture
def video(original, tmp_path):
    return type(original)(shutil.copy(original, tmp_path))


def evidence(video, **options):
    rows = lgss_jax.extract(video, ["cut"], **options).features["cut"]
    assert not rows[-1].any()
    return CutEvidence(*rows[:-1].T)


@pytest.mark.parametrize("shots", [None, SHOTS])
def test_picture_and_sound_at_known_cuts(video, shots):
    found = evidence(video, shots=shots)
    assert found.fade.tolist() == [0, 0, 0, 1] and not found.dissolve.any() and not found.wipe.any()
    assert found.black_seconds == pytest.approx([0, 0, 0, 0.45], abs=0.1)
    assert found.picture_change.min() > 0.3 and found.has_picture.all() and found.has_sound.all()
    assert found.sound_change[NEW_SOUND] == pytest.approx(12, abs=1.5)
    assert np.delete(found.sound_change, NEW_SOUND).max() < 3
    assert found.sound_dip == pytest.approx([0, 0, 19, 0], abs=2)
    assert not found.has_subtitles.any() and not found.silence_before.any()


def test_a_listed_cut_that_is_none_or_a_frame_off(video):
    found = evidence(video, shots=np.array([[0, 29], [30, 75], [76, 149]]))
    assert found.picture_change[0] < 0.2 < 0.3 < found.picture_change[1]


def test_a_range_has_the_evidence_of_the_whole_video(video):
    video.with_suffix(".srt").write_text(SUBTITLES)
    whole, part = evidence(video), evidence(video, start=3.5, end=14.5)
    np.testing.assert_allclose(np.array(part), np.array(whole)[:, 1:], atol=0.2)
    assert lgss_jax.extract(video, ["cut"], start=3.5, end=5).features["cut"].shape == (1, len(whole))


@pytest.mark.parametrize("options", ["-an", "-af volume=0"])
def test_silence_is_no_evidence(video, tmp_path, options):
    ffmpeg("-i", video, "-c:v", "copy", *options.split(), tmp_path / "silent.mkv")
    found = evidence(tmp_path / "silent.mkv")
    assert not np.any([found.has_sound, found.sound_change, found.sound_dip]) and found.fade[FADE]


def test_subtitles_beside_or_inside_a_video_whose_clock_starts_late(video, tmp_path):
    video.with_suffix(".srt").write_text(SUBTITLES)
    inputs = ["-i", video, "-i", video.with_suffix(".srt")]
    ffmpeg(*inputs, "-c", "copy", "-output_ts_offset", 100, tmp_path / "inside.mkv")
    for found in (evidence(video), evidence(tmp_path / "inside.mkv"), evidence(tmp_path / "inside.mkv")):
        assert found.has_subtitles.all() and found.line_spans.tolist() == [1, 0, 0, 0]
        assert found.silence_before == pytest.approx([0, 2, 1.5, 4.5], abs=0.1)
        assert found.silence_after == pytest.approx([0, 0, LONGEST_SECONDS, LONGEST_SECONDS], abs=0.1)
        assert found.sound_change.argmax() == NEW_SOUND and found.sound_dip.argmax() == DIP


@pytest.mark.parametrize(
    "text",
    [
        b"\x00\xff\x00\x01" * 50,
        b"no cues here",
        b"1\n10:00:02,000 --> 10:00:04,000\nTimed by another clock\n",
        b"1\n00:00:02,000 --> 01:00:04,000\nA mistyped end\n",
    ],
)
def test_bad_subtitles_count_as_none(video, text):
    expected = evidence(video)
    video.with_suffix(".srt").write_bytes(text)
    np.testing.assert_equal(evidence(video), expected)


def test_changed_subtitles_count_and_the_sound_is_read_once(video, tmp_path, monkeypatch):
    flags = ["extract", video, "--modalities=colour,cut", "-o", tmp_path]
    run(*flags)
    monkeypatch.delattr(soundtrack, "reading_levels")
    video.with_suffix(".srt").write_text(SUBTITLES)
    run(*flags, succeeds=False)  # The file there is no longer this job's result.
    run(*flags, "--overwrite")
    assert CutEvidence(*Film.load(tmp_path / "film.npz").features["cut"].T).line_spans[PLAIN]


def test_an_index_finds_the_scenes_again_when_the_subtitles_move(video, toy_weights, tmp_path, monkeypatch):
    films = []

    def segment(*arguments, **options):
        scenes = lgss_jax.segment(*arguments, **options)
        films.append(scenes.film)
        return scenes

    monkeypatch.setattr(analysis, "segment", segment)
    for text in ("", SUBTITLES, SUBTITLES.replace("Across", "Other words")):
        video.with_suffix(".srt").write_text(text)
        lgss_jax.index_video(video, tmp_path / "index", weights=toy_weights)
    assert [CutEvidence(*film.features["cut"].T).line_spans[PLAIN] for film in films] == [0, 1]


def test_mended_shots_get_the_evidence_of_their_own_cuts(video):
    modalities = open_modalities(["colour", "cut"])
    footage = MendableFootage(video, None, DEFAULT_SETTINGS, modalities)
    footage.film(modalities)
    mended = np.array([[0, 74], [75, 224], [225, 259], [260, 374]])
    expected = lgss_jax.extract(video, ["colour", "cut"], shots=mended)
    np.testing.assert_equal(footage.with_shots(mended).film(modalities).features, expected.features)


def detected(luma, transitions=()):
    signatures = np.full((len(luma), 4, 4, 3), 128, np.uint8)
    signatures[..., 0] = np.reshape(luma, (-1, 1, 1))
    times = np.arange(len(luma) + 1) / FPS
    return Shots("", list(transitions), times, 0, times[:-1], (0.0, 0.0), signatures)


def test_gaps_overlaps_and_black_shots():
    luma = np.repeat([100, 16, 100, 200, 16], [50, 25, 425, 100, 25])
    shots = [[0, 49], [50, 74], [75, 99], [120, 139], [142, 169], [160, 199], [500, 599], [600, 624]]
    video = detected(luma, [Transition("wipe", 595, 604)])
    found = CutEvidence(*cut_rows(CutInputs(video, np.array(shots), NO_SOUND, np.zeros((0, 2))))[:-1].T)
    assert found.black_seconds == pytest.approx([1, 1, 0, 0, 0, 0, 1])
    assert found.dissolve.tolist() == [0, 0, 1, 0, 0, 0, 0] and found.wipe.tolist() == [0] * 6 + [1]
    assert (found.picture_change > 0).tolist() == [1, 1, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("seed", range(5))
def test_dialogue_against_brute_force(seed):
    random = np.random.default_rng(seed)
    comes = random.integers(0, 200, 25) + 0.5
    lines = np.column_stack([comes, comes + random.integers(0, 9, 25)])
    shots = FPS * np.arange(200)[:, None] + np.array([0, FPS - 1])
    rows = cut_rows(CutInputs(detected(np.full(200 * FPS, 99)), shots, NO_SOUND, lines))
    for cut, row in enumerate(rows[:-1], start=1):
        found = CutEvidence(*row)
        assert found.line_spans == any(start < cut < end for start, end in lines)
        assert found.silence_before == min([30, *(max(cut - end, 0) for start, end in lines if start < cut)])
        assert found.silence_after == min([30, *(max(start - cut, 0) for start, end in lines if end > cut)])


def test_a_model_on_raw_features_takes_the_evidence_only_by_name(tmp_path):
    from lgss_jax.scenes.networks import build_module
    from lgss_jax.training.input.dataset import open_dataset

    def modalities(**overrides):
        config = tiny_config(tmp_path, **overrides)
        return set(open_dataset(config, build_module(config.model.to_dict())).schema.shapes)

    for path in sorted(write_films(tmp_path).iterdir()):
        assert modalities() == {"place", "cast"}  # Also while only some of the files have it.
        film = Film.load(path)
        rows = np.ones((len(film), len(CutEvidence._fields)), np.float32)
        film.replace(features={**film.features, "cut": rows}).save(path, overwrite=True)
    assert modalities() == {"place", "cast"}
    assert modalities(**{"data.modalities": ("place", "cut")}) == {"place", "cut"}


def test_it_is_extracted_by_default(video, toy_weights):
    record = json.loads(run("segment", video, "--json", f"--weights=place={toy_weights['place']}"))
    assert record["modalities"] == ["colour", "cut", "place"]
