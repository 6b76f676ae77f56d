import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from toy_checkpoints import write_toy_checkpoints

import lgss_jax
from lgss_jax.synthetic.movie import render_movie

WIDTHS = {"place": 16, "cast": 8}
TINY = {
    "epochs": 3,
    "batch_size": 16,
    "model.window": 4,
    "model.channels": 4,
    "model.lstm_units": 8,
    "model.head_units": 8,
}


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the user's caches out of the tests, and lets all processes share compilations."""
    import jax

    folder = tmp_path_factory.mktemp("cache")
    if "PYTEST_XDIST_WORKER" in os.environ:  # The workers' folders lie side by side.
        common = tmp_path_factory.getbasetemp().parent / "compiled"
        common.mkdir(exist_ok=True)
        (folder / "compiled").symlink_to(common)
    os.environ["LGSS_CACHE"] = str(folder)
    os.environ["LGSS_DATA"] = str(tmp_path_factory.mktemp("user-data"))
    jax.config.update("jax_compilation_cache_dir", str(folder / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


@pytest.fixture(scope="session")
def shared():
    if not os.environ.get("LGSS_TEST_DATA"):
        pytest.skip("LGSS_TEST_DATA is not set")
    return Path(os.environ["LGSS_TEST_DATA"]).resolve()


def write_films(folder, count=6, shots=60, widths=WIDTHS):
    for seed in range(count):
        film = lgss_jax.synthetic_film(seed, shots + seed, widths, noise=0.3)
        film.save(folder / f"{film.name}.npz")
    return folder


def tiny_config(data, **overrides):
    return lgss_jax.load_config("paper", {**TINY, "data.path": str(data), **overrides})


def tiny_flags(data, **overrides):
    return [f"--config.{key}={value}" for key, value in {**TINY, "data.path": data, **overrides}.items()]


def command(*words):
    return [sys.executable, "-m", "lgss_jax", *map(str, words)]


def lgss(*words, succeeds=True, **options):
    done = subprocess.run(command(*words), capture_output=True, text=True, **options)
    assert (done.returncode == 0) == succeeds, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="session")
def films(tmp_path_factory):
    return write_films(tmp_path_factory.mktemp("films"))


@pytest.fixture(scope="session")
def run(films, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("run")
    lgss_jax.train(tiny_config(films), workdir)
    return workdir


def ffmpeg(*words):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs the ffmpeg program")
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, words)], check=True)


@pytest.fixture(scope="session")
def movie(tmp_path_factory):
    """A generated film's path, and its true shots and scenes."""
    path = tmp_path_factory.mktemp("movie") / "movie.mp4"
    return path, render_movie(path, size=(192, 108))


@pytest.fixture(scope="session")
def spoken(tmp_path_factory):
    """Synthetic speech."""
    if not shutil.which("espeak-ng"):
        pytest.skip("needs the espeak-ng program")
    path = tmp_path_factory.mktemp("speech") / "speech.wav"
    words = "Good morning. The train to London will leave the station at seven."
    subprocess.run(["espeak-ng", "-s", "140", "-w", path, words], check=True)
    return path


@pytest.fixture(scope="session")
def toy_weights(tmp_path_factory):
    """Folders with tiny random DINOv2 and SigLIP checkpoints, so that no test needs a download."""
    return write_toy_checkpoints(tmp_path_factory.mktemp("weights"))


def weight_flags(weights):
    return [f"--weights={role}={folder}" for role, folder in weights.items()]


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Some tests log file names that are not UTF-8, which a worker could not send in its report."""
    report = yield
    report.sections = [(title, text.encode(errors="replace").decode()) for title, text in report.sections]
    return report
