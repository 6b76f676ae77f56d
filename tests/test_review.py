import contextlib
import itertools
import json
import re
import shutil
import subprocess

import httpx
import numpy as np
import pytest
from conftest import command, ffmpeg, lgss, weight_flags
from playwright.sync_api import expect, sync_playwright

import lgss_jax
from lgss_jax import Film, InputError
from lgss_jax.features.extraction import Footage
from lgss_jax.scenes.decisions import Labels

HOSTILE = "<img src=x onerror=alert(1)>"


@contextlib.contextmanager
def server(*words, port=0):
    with subprocess.Popen(
        command("review", *words, "--port", port, "--labeller=ann"), stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            line = next(line for line in process.stderr if line.startswith(("Open", "Error")))
            yield re.search(r"http://127\.0\.0\.1:\d+", line)[0], process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def open_page(browser, address):
    page = browser.new_page()
    page.goto(address)
    expect(page.locator("#cut")).to_contain_text("Cut 1 of")
    return page


def test_correct_reload_export_fine_tune_and_segment(browser, movie, toy_weights, tmp_path):
    video, truth = movie
    labels, weights = ["--labels", tmp_path / "labels.sqlite"], weight_flags(toy_weights)
    with server(video, *labels, *weights) as (address, process):
        page, other = open_page(browser, address), open_page(browser, address)
        for label in truth.boundary[:27]:
            page.keyboard.press("y" if label else "n")
        for key in "uyz":
            page.keyboard.press(key)
        expect(page.locator("#cut")).to_contain_text("Cut 29 of")
        expect(page.locator("#progress")).to_contain_text("28 of")
        other.locator("#timeline").click(
            position={"x": other.locator("#timeline").bounding_box()["width"] - 2, "y": 9}
        )
        other.keyboard.press("n")
        expect(other.locator("#verdict")).to_have_text("Saved: same scene")
        page.reload()
        expect(page.locator("#progress")).to_contain_text("29 of")
        page.wait_for_function(
            f"() => Math.abs(document.querySelector('video').currentTime - {truth.edges[29]}) < 0.05"
        )
        page.keyboard.press("l")
        expect(page.locator("#verdict")).to_have_text("Not reviewed")
        page.keyboard.press("b")
        expect(page.locator("#opinion")).not_to_contain_text("model")
        process.kill()
        page.keyboard.press("y")
        expect(page.locator("#error")).to_contain_text("Not saved")

    lgss("export-labels", video, "-o", tmp_path / "data", *labels, "--labeller=ann", *weights)
    expected = [*truth.boundary[:27], *[-1] * (len(truth) - 29), 0]
    assert Film.load(tmp_path / "data/movie.npz").boundary.tolist() == expected
    lgss_jax.prepare("movie_scenes", tmp_path / "data/movienet", tmp_path / "prepared")
    for data in ("data", "prepared"):
        config = lgss_jax.load_config("finetune", {"data.path": tmp_path / data, "epochs": 10})
        lgss_jax.train(config, tmp_path / f"{data}-run")
    tuned, shipped = (
        lgss_jax.segment(video, model, weights=toy_weights).film
        for model in (tmp_path / "data-run", "default")
    )
    assert not np.allclose(tuned.scores, shipped.scores, atol=1e-3)
    assert lgss_jax.score([tuned.replace(boundary=truth.boundary)])["ap"] > 0.7


def test_an_unplayable_format_search_and_hostile_text(browser, movie, toy_weights, tmp_path):
    video = tmp_path / f"{HOSTILE}.avi"
    ffmpeg("-i", movie[0], "-t", 12, "-c:v", "mpeg4", "-q:v", 3, video)
    video.with_suffix(".srt").write_text(f"1\n00:00:01,000 --> 00:00:02,000\ndragons {HOSTILE}\n")
    for path in (video, movie[0]):
        lgss_jax.index_video(path, tmp_path / "index", weights=toy_weights)
    with server(
        video,
        "--labels",
        tmp_path / "l",
        "--index",
        tmp_path / "index",
        "--blind",
        *weight_flags(toy_weights),
    ) as (address, _):
        page = open_page(browser, address)
        page.wait_for_function("() => document.querySelector('video').videoWidth > 0")
        expect(page.locator("#film")).to_have_text(video.name)
        page.fill("#words", "dragons")
        page.keyboard.press("Enter")
        expect(page.locator("#hits")).to_contain_text(HOSTILE, timeout=30_000)
        page.keyboard.press("m")
        shots = len(Footage(video).shots)
        expect(page.locator("#hits figure")).to_have_count(
            shots - 1, timeout=30_000
        )  # None from the other video.
        assert page.locator("img[src=x]").count() == 0

        film = f"{address}/api/films/{Footage(video).cache.content_id}"
        assert httpx.get(film).json()["scores"] is None
        assert httpx.get(film, headers={"Host": "example.com"}).status_code == 403
        for origin in ("http://example.com", "null", "http://127.0.0.1:1"):
            assert (
                httpx.post(
                    f"{film}/decisions", json={"frame": 35, "label": 1}, headers={"Origin": origin}
                ).status_code
                == 403
            )
        for path in (f"api/films/{Footage(movie[0]).cache.content_id}/video", "..%2fserver.py"):
            assert httpx.get(f"{address}/{path}").status_code == 404
        assert httpx.get(f"{film}/labels").json() == {}


def test_labels_outlive_a_change_of_shots(movie, tmp_path):
    footage, labels = Footage(movie[0]), Labels(tmp_path / "labels")
    moved, lost = int(footage.shots[3, 0]) + 1, int(footage.shots[7, 0]) + 9
    for frame in (moved, lost):
        labels.decide(footage.cache.content_id, "ann", frame, 1)
    labels.decide(footage.cache.content_id, "bob", lost, 0)
    lgss_jax.export_labels(movie[0], tmp_path, labels.path, "ann", ["colour"])
    film = Film.load(tmp_path / "movie.npz")
    assert (
        film.shots[1:, 0][film.boundary != -1].tolist() == [moved, lost]
        and len(film) == len(footage.shots) + 1
    )
    assert (tmp_path / "movienet/label318/movie.txt").read_text() == "0002 1\n0007 1\n"
    with pytest.raises(InputError, match="no decision by 'cy'"):
        lgss_jax.export_labels(movie[0], tmp_path / "other", labels.path, "cy")


def test_agreement_over_every_pattern_of_votes(tmp_path):
    patterns = list(itertools.product([-1, 0, 1], repeat=5))

    def verdict(pattern):
        votes = [vote for vote in pattern if vote != -1]
        if len(votes) >= 3 and len(set(votes[:3])) == 1:
            return "high", votes[0]
        if len(votes) < 5:
            return "pending", -1
        return ("low", round(np.mean(votes))) if sum(votes) in (1, 4) else ("unsure", -1)

    shots = np.arange(2 * len(patterns) + 2).reshape(-1, 2)
    files = [tmp_path / f"{number}.npz" for number in range(5)]
    for file, votes in zip(files, np.array(patterns).T, strict=True):
        Film("a", shots, boundary=votes).save(file)
    counts = json.loads(lgss("agreement", *files, "-o", tmp_path / "merged.npz", "--json").stdout)
    kinds, merged = zip(*map(verdict, patterns), strict=True)
    assert all(counts[kind] == kinds.count(kind) > 0 for kind in ("high", "low", "unsure", "pending"))
    assert Film.load(tmp_path / "merged.npz").boundary.tolist() == list(merged)
    with pytest.raises(InputError, match="given twice"):
        lgss_jax.agreement([files[0], files[0]])
