import json
import shutil
import signal
import sqlite3
import subprocess
import sys

import bm25s
import numpy as np
import pytest
from conftest import ffmpeg, lgss, weight_flags
from PIL import Image
from toy_checkpoints import write_toy_checkpoints

import lgss_jax
from lgss_jax import InputError, Ranking, Searcher
from lgss_jax.retrieval import descriptor, evaluation, rerank
from lgss_jax.retrieval.index_file import Store
from lgss_jax.retrieval.ranking import _top
from lgss_jax.retrieval.text import TextIndex, occurrences
from lgss_jax.support.vectors import unit_length

SUBTITLES = """1
00:00:01,000 --> 00:00:03,000
The <i>meadow</i> is green

2
00:00:20,000 --> 00:00:21,000
Dragons fly at night & <script>alert(1)</script>
"""
TEXT = Ranking(("text",))


@pytest.fixture(scope="module")
def library(movie, toy_weights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    shutil.copy(movie[0], folder / "movie.mp4")
    (folder / "movie.en.SRT").write_text("\ufeff" + SUBTITLES, newline="\r\n")
    (folder / "inner.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nA lighthouse\n")
    ffmpeg("-i", movie[0], "-i", folder / "inner.srt", "-t", 5, "-c:s", "srt", folder / "short.mkv")
    for name in ("movie.mp4", "short.mkv"):
        assert lgss_jax.index_video(folder / name, folder / "index", weights=toy_weights)["status"] == "added"
    return folder


def test_words_find_their_scene(library):
    hits = lgss_jax.search("dragon", library / "index", TEXT, scenes=True)
    assert len(hits) == 1 and hits[0]["start"] <= 20.5 <= hits[0]["end"]
    assert lgss_jax.search("lighthouse", library / "index", TEXT)[0]["video"].endswith("short.mkv")
    assert lgss_jax.search("lighthouse", library / "index", TEXT, videos=["movie"]) == []


@pytest.mark.parametrize("words", ['"dragons" OR (', "dragons'; DROP TABLE videos; --", "-dragons*"])
def test_quotes_and_operators_are_just_text(library, words):
    assert lgss_jax.search(words, library / "index", TEXT) == lgss_jax.search(
        "dragons", library / "index", TEXT
    )


@pytest.mark.parametrize(
    "ranking",
    [
        Ranking(),
        Ranking(("siglip", "text", "nn", "svm", "graph")),
        Ranking(("text", "nn", "svm", "graph"), "paper"),
    ],
)
def test_an_example_finds_its_twin_and_its_place(library, movie, toy_weights, ranking):
    searcher = Searcher(library / "index", ranking, toy_weights)
    hits = searcher.search(like=["short#1"], unlike=["movie#20"], videos=["movie"], top=100)
    assert 1 in [hit["shot"] for hit in hits[:3]] and 20 not in [hit["shot"] for hit in hits]
    assert sum(hit["shot"] <= movie[1].boundary.argmax() for hit in hits[:5]) >= 3
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)


def test_the_command_with_a_picture_and_a_contact_sheet(library, toy_weights, tmp_path):
    (tmp_path / "a.jpg").write_bytes(Store(library / "index").thumbnail(str(library / "movie.mp4"), 15))
    flags = [
        "--index",
        library / "index",
        "--like",
        tmp_path / "a.jpg",
        "--html",
        tmp_path / "a.html",
        *weight_flags(toy_weights),
    ]
    hits = json.loads(lgss("search", "<b>dragons</b>", "--top", 3, "--json", *flags).stdout)["hits"]
    assert (
        15 in [hit["shot"] for hit in hits] and {"video", "scene", "start", "end", "score"} <= hits[0].keys()
    )
    page = (tmp_path / "a.html").read_text()
    assert page.count("<img") == 3 and "<b>dragons" not in page and "<script" not in page


def test_moving_updating_and_removing(library, toy_weights, tmp_path):
    index = shutil.copytree(library / "index", tmp_path / "index")
    searcher, video = Searcher(index, TEXT), shutil.copy(library / "movie.mp4", tmp_path / "new.mp4")
    assert searcher.search("dragons")[0]["video"].endswith("movie.mp4")
    for text, status in (
        (SUBTITLES, "moved"),
        (SUBTITLES, "unchanged"),
        (SUBTITLES.replace("Dragons", "Owls"), "updated"),
    ):
        (tmp_path / "new.srt").write_text(text)
        assert lgss_jax.index_video(video, index, weights=toy_weights)["status"] == status
    assert searcher.search("owl")[0]["video"] == str(video) and not searcher.search("dragons")
    for name in ("new", library / "short.mkv"):
        lgss_jax.remove_video(name, index)
    with pytest.raises(InputError, match="the index is empty"):
        searcher.search("owl")


def test_a_writer_killed_midway_leaves_the_index_whole_and_searchable(library, tmp_path):
    index = shutil.copytree(library / "index", tmp_path / "index")
    before = lgss_jax.search("dragons", index, TEXT)
    code = f"""
import time, numpy as np
from lgss_jax.retrieval.index_file import Entry, Store
def thumbnails():
    yield bytes(20_000_000)
    print("midway", flush=True)
    time.sleep(60)
store = Store({str(index)!r})
old = store.videos()[0]
arrays = np.zeros((2, 2)), 0, [""], np.ones((2, 32)), np.ones((2, 238))
store.put(Entry(old["content"], "x", old["encoder"], "", *arrays, thumbnails()))
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline() == b"midway\n"
        assert lgss_jax.search("dragons", index, TEXT) == before
        writer.send_signal(signal.SIGKILL)
    assert lgss_jax.search("dragons", index, TEXT) == before
    assert sqlite3.connect(index / "index.sqlite").execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_clear_messages(library, toy_weights, tmp_path):
    (tmp_path / "broken.png").write_text("no picture")
    other = write_toy_checkpoints(tmp_path / "other", seed=1)
    searcher = Searcher(library / "index", weights=toy_weights)
    for attempt, message in (
        (lambda: Searcher(tmp_path).search("a"), "no index here"),
        (lambda: searcher.search("  "), "the query is empty"),
        (lambda: searcher.search(like=[tmp_path / "broken.png"]), "broken.png: not a picture"),
        (lambda: searcher.search(like=["movie#999"]), "has shots 0 to"),
        (lambda: Searcher(library / "index", weights=other).search("a"), "another encoder"),
        (
            lambda: lgss_jax.index_video(library / "movie.mp4", library / "index", weights=other),
            "another encoder",
        ),
    ):
        with pytest.raises(InputError, match=message):
            attempt()


def test_bm25_matches_a_reference():
    random = np.random.default_rng(0)
    scenes = [[f"w{n}" for n in random.zipf(1.5, random.integers(1, 20))] for _ in range(50)]
    reference = bm25s.BM25()
    reference.index(scenes, show_progress=False)
    ours = TextIndex(occurrences(map(" ".join, scenes)), 50).bm25(occurrences(["w2 w5"])[:, 1])
    np.testing.assert_allclose(ours, reference.get_scores(["w2", "w5"]), atol=1e-5)
    assert not TextIndex(occurrences([""]), 1).scores("anything").any()


def test_feedback_brings_in_related_scenes():
    texts = ["rocket launch countdown", "the countdown goes on", "a quiet garden", "tea"]
    scores = TextIndex(occurrences(texts), 4).scores("rockets")
    assert scores[0] == 1 and 0 < scores[1] < 1 and not scores[2:].any()


def test_descriptor():
    stripes = Image.fromarray(np.tile(np.uint8([0] * 8 + [255] * 8), (128, 8))).convert("RGB")
    red, upright, lying = descriptor.describe(
        [Image.new("RGB", (50, 40), "red"), stripes, stripes.rotate(90)]
    )
    assert red.shape == (238,) and red[:9].tolist() == [1, 0, 0, 0, 0, 0, 0, 0, 0] and red[117] == 1
    assert np.flatnonzero(upright[81:117]).tolist() == [0, 18] and np.flatnonzero(lying[81:117]).tolist() == [
        9,
        27,
    ]
    assert [rows[118::3].argmax() % 8 for rows in (upright, lying)] == [0, 4]


@pytest.mark.parametrize("stage", rerank.STAGES.values())
def test_rerankers_prefer_the_examples_cluster(stage):
    random = np.random.default_rng(0)
    near, far = unit_length(random.normal(size=(2, 1, 16)) + 0.3 * random.normal(size=(2, 30, 16)))
    scores = stage(np.concatenate([near[2:], far[6:]]), rerank.Examples(near[:2], far[:1], far[1:6]))
    assert scores[:28].min() > scores[28:].max()


def test_top_against_a_full_sort():
    scores = np.random.default_rng(0).normal(size=50_000)
    np.testing.assert_equal(_top(scores, 20), np.argsort(-scores)[:20])


def test_evaluation(library, tmp_path):
    run = {"1": [("a#0", 3), ("a#1", 2), ("a#2", 1)]}
    scores = evaluation.score_run(run, {"1": {"a#0", "a#2", "a#9"}})
    assert (scores["map"], scores["p5"]) == pytest.approx(((1 + 2 / 3) / 3, 2 / 5))
    (tmp_path / "topics").write_text('{"id": 1, "words": "lighthouse"}\n')
    (tmp_path / "qrels").write_text("topic iteration shot relevance\r\n1\t0\tshort#0\t1\r\n\r\n1 0 movie#3 0")
    flags = ["--index", library / "index", "--stages=text", "--run", tmp_path / "run", "--json"]
    assert json.loads(lgss("search-eval", tmp_path / "topics", tmp_path / "qrels", *flags).stdout)["map"] == 1
    assert (tmp_path / "run").read_text().startswith("1 Q0 short#0 1 ")
