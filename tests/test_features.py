import errno
import json
import os
import shutil

import numpy as np
import pytest
from conftest import ffmpeg, lgss, weight_flags
from scipy import signal

import lgss_jax
from lgss_jax import Film, InputError
from lgss_jax.features import audio, description
from lgss_jax.features.extraction import Footage
from lgss_jax.features.modalities import Modality
from lgss_jax.video.pictures import read_pictures
from lgss_jax.video.sound import Sound
from lgss_jax.video.source import Video


def test_extract_writes_a_feature_file(movie, toy_weights, tmp_path):
    flags = ["-o", tmp_path, "--modalities=place,colour,audio,speech,background", *weight_flags(toy_weights)]
    assert json.loads(lgss("extract", movie[0], *flags, "--json").stdout)["shots"] == len(movie[1])
    film = Film.load(tmp_path / "movie.npz")
    np.testing.assert_equal(film.shots, movie[1].shots)
    assert film.features["audio"].shape[1:] == (257, 90) and film.encoders["place"].startswith("dinov2:")
    assert film.mask("background").all() and not film.mask("speech").any()
    film.with_modalities(["place"]).save(tmp_path / "movie.npz", overwrite=True)  # Now it is the user's work.
    assert "already exists" in lgss("extract", movie[0], *flags, succeeds=False).stderr


def test_a_silent_video_has_its_sound_masked(movie, tmp_path):
    ffmpeg("-i", movie[0], "-an", "-c", "copy", tmp_path / "silent.mkv")
    scenes = lgss_jax.segment(tmp_path / "silent.mkv", modalities=["colour", "audio", "background"])
    assert not scenes.film.mask("audio").any()
    np.testing.assert_allclose(
        scenes.film.scores, lgss_jax.segment(movie[0], modalities=["colour"]).film.scores, atol=0.02
    )


def test_colour_matches_the_shared_features(shared):
    theirs = Film.load(shared / "data/ovsd/ovsd_05.npz").part(0, 19)
    ours = lgss_jax.extract(shared / "data/video/ovsd_05_first_100s.mp4", ["colour"], shots=theirs.shots)
    assert np.median(np.vecdot(ours.features["colour"], theirs.features["colour"])) > 0.9


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", "-c copy"),
        ("open.mkv", "-x264-params open-gop=1:keyint=25:scenecut=0"),
        ("a.mpg", "-bf 2"),
        ("a.avi", "-c:v libx264"),
    ],
)
def test_skipping_gives_the_same_pictures_as_decoding_all(movie, tmp_path, name, options):
    ffmpeg("-i", movie[0], "-an", "-t", 12, *options.split(), tmp_path / name)
    with Video(tmp_path / name) as video:
        count, stamps = sum(1 for _ in video.frames()), video.stamps
    everything = dict(read_pictures(tmp_path / name, range(count), np.full(count, np.nan)))
    wanted = [0, 23, 24, 74, 99, 100, 170, count - 1]
    found = dict(read_pictures(tmp_path / name, wanted, stamps))
    assert list(found) == wanted and all(found[frame] == everything[frame] for frame in wanted)


def test_pictures_are_upright_and_without_bars(movie, tmp_path):
    ffmpeg("-i", movie[0], "-t", 2, "-vf", "pad=192:192:0:42", tmp_path / "bars.mp4")
    ffmpeg("-i", tmp_path / "bars.mp4", "-c", "copy", "-metadata:s:v", "rotate=90", tmp_path / "turned.mp4")
    grab = Modality("pixels", "test", lambda shots: [np.asarray(picture) for [picture] in shots])
    flat, turned = (
        Footage(tmp_path / name).describe([grab])["pixels"][0] for name in ("bars.mp4", "turned.mp4")
    )
    assert 96 <= len(flat) <= 108 and flat.max(axis=(1, 2)).min() > 50
    assert np.abs(np.rot90(flat).astype(int) - turned).mean() < 2


def test_an_interrupted_run_resumes_and_a_renamed_video_is_cached(movie, tmp_path, monkeypatch):
    monkeypatch.setattr(description, "BATCH_SHOTS", 8)
    seen = []

    def describe(shots):
        if len(seen) == 1 and interrupt:
            raise KeyboardInterrupt
        seen.append(len(shots))
        return [np.ones(2)] * len(shots)

    modality, interrupt = Modality("counted", "test", describe), True
    with pytest.raises(KeyboardInterrupt):
        Footage(movie[0]).describe([modality])
    interrupt = False
    for path in (movie[0], shutil.copy(movie[0], tmp_path / "renamed.mp4")):
        assert len(Footage(path).describe([modality])["counted"]) == sum(seen) == len(movie[1])


def test_spectrogram_against_scipy():
    samples = np.random.default_rng(0).uniform(-1, 1, 5 * audio.RATE).astype(np.float32)
    samples[:2] = -1, 1
    stft = signal.ShortTimeFFT(signal.get_window("hann", 512), 128, audio.RATE).stft(samples, p0=0, p1=626)
    expected = 20 * np.log10(np.abs(np.hstack([stft[:, at - 15 : at + 15] for at in (156, 313, 469)])))
    np.testing.assert_allclose(audio.spectrogram(samples), expected, atol=0.02)
    assert audio.spectrogram(samples[:600]).shape == (257, 90)


def test_speech_and_background_are_told_apart(spoken):
    with Sound(spoken, 0.0, audio.RATE) as sound:
        voice = sound.read(0, 5)[0]
    hiss = np.random.default_rng(0).normal(0, 0.01, len(voice)).astype(np.float32)
    hum = 0.01 * np.sin(np.arange(len(voice)) * 0.05, dtype=np.float32) + hiss / 10
    (speech_a, back_a), (speech_b, back_b), (nobody, back_c) = map(
        audio.speech_and_background, (voice + hiss, voice + hum, hiss)
    )
    assert nobody is None
    assert np.linalg.norm(back_a - back_c) < np.linalg.norm(back_a - back_b) / 2
    assert np.linalg.norm(speech_a - speech_b) < np.linalg.norm(back_a - back_b)


def test_failed_and_partial_downloads(movie, toy_weights, tmp_path):
    offline = {**os.environ, "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    assert "--modalities colour" in lgss("segment", movie[0], succeeds=False, env=offline).stderr
    partial = shutil.copytree(toy_weights["place"], tmp_path / "partial")
    os.truncate(partial / "model.safetensors", 9000)
    with pytest.raises(InputError, match="incomplete or damaged; delete"):
        lgss_jax.extract(movie[0], weights={"place": partial})


def test_a_full_disk_leaves_nothing_and_says_what_to_do(tmp_path, monkeypatch):
    from lgss_jax.cli.output import describe_error

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(OSError, match="No space") as error:
        lgss_jax.synthetic_film(0, 5).save(tmp_path / "a.npz")
    assert "a.npz: No space left on device; free some space" in describe_error(error.value)
    assert not any(tmp_path.iterdir())
