"""Ranking and evaluation, on indexes of made-up vectors whose right answers lie far from any rounding."""

import json
import re

import bm25s
import numpy as np
import pytest
from PIL import Image
from search_media import put_vectors

import lgss_jax
from lgss_jax import InputError, Ranking, Searcher
from lgss_jax.retrieval import descriptor, evaluation, rerank
from lgss_jax.retrieval.first_stage import top_shots
from lgss_jax.retrieval.lines import Line
from lgss_jax.retrieval.names import VideoNames
from lgss_jax.retrieval.stories import StoryIndex
from lgss_jax.retrieval.words import query_terms, split_words, terms
from lgss_jax.support.vectors import unit_length

TEXT, STORY = Ranking(("text",)), Ranking(("story",))
SHOTS, SHOTS_A_SCENE, WIDTH = 32, 8, 238
AXES = np.eye(WIDTH)
LINES = [
    Line(1, 3, "Good morning, and welcome to the harbour."),
    Line(9, 11, "The keeper has left his red boat."),
    Line(26, 28, "The lighthouse keeper is asleep."),
    Line(34, 35, "Who are you?"),
    Line(41, 43, "We must cross the"),
    Line(44, 47, "narrow bridge at the café."),
    Line(66, 74, "Alpha comes first, then bravo, then charlie, and last delta."),
    Line(100, 102, "The boat is red, so"),
    Line(120, 122, "paint <script>alert(1)</script> it"),
]


def looks(shots, own=40):
    """Each shot has an axis that its scene shares, and a weaker one of its own."""
    return np.array([AXES[shot // SHOTS_A_SCENE] + 0.5 * AXES[own + shot] for shot in shots])


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    for path, rows, lines in (
        ("/home/ann/day1/clip.mp4", looks(range(SHOTS)), LINES),
        ("/home/ann/day2/clip.mp4", looks([1, 9]), [Line(0, 2, "it is a secret")]),
    ):
        put_vectors(folder, path, rows, lines, descriptors=rows, shots_a_scene=SHOTS_A_SCENE)
    return folder


@pytest.fixture
def meaning(monkeypatch):
    """Sets the embedding that any words get."""
    return lambda vector: monkeypatch.setattr(Searcher, "_meaning", lambda *_: vector)


def shots_of(hits):
    return [hit["shot"] for hit in hits]


@pytest.mark.parametrize("ranking", [TEXT, Ranking()])
@pytest.mark.parametrize(
    ("words", "shot", "line"),
    [
        ("lighthouse", 6, 2),
        ("the lighthouse keeper", 6, 2),
        ("keepers asleep in lighthouses", 6, 2),
        ("who are you", 8, 3),
        ("CAFE", 11, 5),
        ("alpha", 16, 6),
        ("delta", 18, 6),
        ("red boat", 2, 1),
        ("boat is red", 25, 7),
    ],
)
def test_the_shot_where_words_are_said_comes_first(index, meaning, ranking, words, shot, line):
    meaning(AXES[40 + 30])  # Another shot is the one picture that matches.
    best = lgss_jax.search(words, index, ranking)[0]
    start, end, text, *_ = LINES[line]
    assert (best["shot"], best["text"]) == (shot, text)
    assert best["line"] == {"text": text, "start": start, "end": end}


def test_a_stray_shared_word_does_not_beat_the_picture(index, meaning):
    meaning(AXES[40 + 31])
    best = lgss_jax.search("a red fox on grass", index)[0]
    assert (best["shot"], best["line"], best["text"]) == (31, None, "")


def test_a_word_that_is_said_all_the_time_does_not_either(tmp_path, meaning):
    put_vectors(tmp_path, "/a.mp4", looks(range(SHOTS)), [Line(n, n + 1, "a dog") for n in range(100)])
    meaning(AXES[40 + 31])
    assert lgss_jax.search("dog", tmp_path)[0]["shot"] == 31


@pytest.mark.parametrize("ranking", [TEXT, Ranking()])
@pytest.mark.parametrize(
    ("words", "shots"),
    [
        ('"red boat"', [2]),
        ("“Boat, is RED”", [25]),
        ('"boat red"', []),
        ('"red boats"', []),
        ('"who are you"', [8]),
        ('"cross the narrow bridge"', [11]),
        ('"so paint"', []),  # 18 seconds apart.
        ('"it it"', []),  # The last word of one video and the first of the next.
        ('"red boat" "lighthouse"', [2, 6]),
        ('"red boat" "narrow bridge"', []),
    ],
)
def test_quotes_ask_for_a_phrase(index, ranking, words, shots):
    assert sorted(shots_of(lgss_jax.search(words, index, ranking))) == shots


@pytest.mark.parametrize(
    ("said", "asked", "is_found"),
    [
        ("Le cœur de Łódź, à Tromsø", "coeur de lodz a tromso", True),
        ("Donau\xaddampfer", "donaudampfer", True),
        ("كَتَبَ", "كتب", True),
        ("שָׁלוֹם", "שלום", True),
        ("यह काम है", "काम", True),
        ("यह काम है", "कीमा", False),  # The same consonants.
        ("ผมชอบกินข้าวมาก", "ข้าว", True),
        ("ผมชอบกินข้าวมาก", "ข่าว", False),
        ("今天我们去北京", "北京", True),
    ],
)
def test_words_in_other_alphabets(tmp_path, said, asked, is_found):
    put_vectors(tmp_path, "/a.mp4", looks([0, 1]), [Line(0, 2, said)])
    assert bool(lgss_jax.search(f'"{asked}"', tmp_path, TEXT)) == is_found


@pytest.mark.parametrize(
    "words", ['"lighthouse OR (', "lighthouse'; DROP TABLE videos; --", "-lighthouse*", '"" lighthouse']
)
def test_operators_and_lone_quotes_are_just_text(index, words):
    hits, plain = (shots_of(lgss_jax.search(query, index, TEXT)) for query in (words, "lighthouse"))
    assert hits == plain and hits[0] == 6


def test_the_papers_ranking_scores_whole_stories(index):
    hits = lgss_jax.search("lighthouse", index, STORY, top=SHOTS_A_SCENE)
    assert [(hit["shot"], hit["score"]) for hit in hits] == [(shot, 1) for shot in range(SHOTS_A_SCENE)]
    assert shots_of(lgss_jax.search('"who are you"', index, STORY)) == list(range(8, 16))


def test_a_scene_comes_with_its_best_shot_and_line(index):
    best = lgss_jax.search("lighthouse", index, TEXT, scenes=True)[0]
    assert (best["start"], best["end"], best["shot"], best["line"]["start"]) == (0, 32, 6, 26)


def test_feedback_brings_in_what_looks_like_the_best_picture(index, meaning):
    meaning(AXES[40 + 20] + 0.05 * AXES[40 + 3])
    plain, default = (lgss_jax.search("x", index, ranking, top=8) for ranking in (Ranking(("siglip",)), None))
    assert shots_of(plain)[:2] == [20, 3]
    assert shots_of(default)[0] == 20 and sorted(shots_of(default)) == list(range(16, 24))


@pytest.mark.parametrize(
    "ranking",
    [
        Ranking(),
        Ranking(("siglip", "text", "nn", "svm", "graph")),
        Ranking(("story", "nn", "svm", "graph"), "paper"),
    ],
)
def test_an_example_finds_its_twin_and_its_place(index, ranking):
    query = {"like": ["day2/clip#1"], "unlike": ["day1/clip#20"], "videos": ["day1/clip"]}
    hits = Searcher(index, ranking).search(**query, top=100)
    assert shots_of(hits)[0] == 9 and 20 not in shots_of(hits)
    assert sorted(shots_of(hits)[:SHOTS_A_SCENE]) == list(range(8, 16))
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)


def test_names_tell_videos_apart(tmp_path):
    paths = ["/a/x/clip.mp4", "/b/x/clip.mp4", "/x/clip.mp4", "/a/talk.mp4", "/a/talk.mkv", "/a/only.mp4"]
    names = VideoNames(paths, tmp_path)
    assert names.names == ["a/x/clip.mp4", "b/x/clip.mp4", "x/clip.mp4", "talk.mp4", "talk.mkv", "only.mp4"]
    assert names.stems == ["a/x/clip", "b/x/clip", "x/clip.mp4", "talk.mp4", "talk.mkv", "only"]
    for forms in (paths, names.names, names.stems):
        assert list(map(names.find, forms)) == list(range(len(paths)))
    with pytest.raises(InputError, match=r"3 videos called 'clip'; name one, as in a/x/clip\.mp4"):
        names.find("clip")


@pytest.mark.parametrize(
    ("folder", "names"),
    [("day2", ["day2"]), ("ann/day1/", ["day1"]), ("/home/ann", ["day1", "day2"])],
)
def test_a_search_can_keep_to_a_folder(index, folder, names):
    hits = lgss_jax.search("paint secret", index, TEXT, videos=[folder])
    assert sorted({hit["name"] for hit in hits}) == [f"{name}/clip.mp4" for name in names]
    assert "/home" not in lgss_jax.contact_sheet("paint", hits, index, videos=[folder])
    with pytest.raises(InputError, match="no videos called"):
        lgss_jax.search("paint", index, TEXT, videos=["/home/an"])


def test_a_contact_sheet_states_its_query_and_no_folder_of_the_sender(index):
    hits = lgss_jax.search("paint secret", index, TEXT, top=20)
    query = {
        "like": ["/home/ann/photos/boat.jpg"],
        "unlike": ["/home/ann/day1/clip.mp4#3"],
        "videos": ["/home/ann/day2/clip.mp4"],
    }
    page = lgss_jax.contact_sheet("<b>paint</b>", hits, index, **query, ranking=TEXT)
    for part in (
        "&lt;b&gt;paint",
        "Like: boat.jpg",
        "Unlike: day1/clip.mp4#3",
        "Only in: day2/clip.mp4",
        "Ranking: text",
    ):
        assert part in page
    assert "day1/clip.mp4#30" in page and "day2/clip.mp4#0" in page and "paint &lt;script&gt;" in page
    for sheet in (page, lgss_jax.contact_sheet("", hits, index, **query)):
        assert not re.search(r"home|ann/|photos|<script|<b>", sheet)


def story_index(scenes):
    words = [split_words(text) for text in scenes]
    scene_of_word = np.repeat(np.arange(len(words)), [len(own) for own in words])
    return StoryIndex(terms([word for own in words for word in own]), scene_of_word, len(scenes))


def test_bm25_matches_a_reference():
    random = np.random.default_rng(0)
    scenes = [[f"w{n}" for n in random.zipf(1.5, random.integers(1, 20))] for _ in range(50)]
    reference = bm25s.BM25()
    reference.index(scenes, show_progress=False)
    ours = story_index([" ".join(words) for words in scenes]).bm25(query_terms("w2 w5"))
    np.testing.assert_allclose(ours, reference.get_scores(["w2", "w5"]), atol=1e-5)
    assert not story_index([""]).scores(query_terms("anything")).any()


def test_feedback_brings_in_related_scenes():
    texts = ["rocket launch countdown", "the countdown goes on", "a quiet garden", "tea"]
    scores = story_index(texts).scores(query_terms("rockets"))
    assert scores[0] == 1 and 0 < scores[1] < 1 and not scores[2:].any()


def test_descriptor():
    stripes = Image.fromarray(np.tile(np.uint8([0] * 8 + [255] * 8), (128, 8))).convert("RGB")
    rows = descriptor.describe([Image.new("RGB", (50, 40), "red"), stripes, stripes.rotate(90)])
    colours, edges, textures = np.split(rows, [81, 81 + 37], axis=1)
    assert rows.shape == (3, 238)
    assert colours[0, :9].tolist() == [1, 0, 0, 0, 0, 0, 0, 0, 0]
    assert [np.flatnonzero(own).tolist() for own in edges] == [[36], [0, 18, 36], [9, 27, 36]]
    assert [means.argmax() % 8 for means in textures[1:, ::3]] == [0, 4]


@pytest.mark.parametrize("stage", rerank.RERANKERS.values())
def test_rerankers_prefer_the_examples_cluster(stage):
    random = np.random.default_rng(0)
    near, far = unit_length(random.normal(size=(2, 1, 16)) + 0.3 * random.normal(size=(2, 30, 16)))
    scores = stage(np.concatenate([near[2:], far[6:]]), rerank.Examples(near[:2], far[:1], far[1:6]))
    assert scores[:28].min() > scores[28:].max()


@pytest.mark.parametrize("count", [1, 20, 1000, 60_000])
@pytest.mark.parametrize("levels", [3, 10**9])
def test_top_against_a_full_sort(count, levels):
    scores = np.random.default_rng(0).integers(0, levels, 50_000).astype(float)
    scores[::3] = -np.inf
    order = np.argsort(-scores, kind="stable")[:count]
    np.testing.assert_equal(top_shots(scores, count), order[np.isfinite(scores[order])])


def test_measures():
    run = {"1": [("a#0", 3), ("a#1", 2), ("a#2", 1)]}
    scores = evaluation.score_run(run, {"1": {"a#0", "a#2", "a#9"}})
    assert (scores["map"], scores["p5"]) == pytest.approx(((1 + 2 / 3) / 3, 2 / 5))


@pytest.mark.parametrize(
    ("ids", "judged_as"),
    [
        (['"2.0"', '"2"'], ["2.0", "2"]),
        (["2.10", "2.1"], ["2.10", "2.1"]),
        (["1.0", "2"], ["1", "2.0"]),
        (['"007"', '"a.0"'], ["7", "a.0"]),
    ],
)
def test_topics_meet_their_judgements(index, tmp_path, ids, judged_as):
    topics, qrels = tmp_path / "topics", tmp_path / "qrels"
    topics.write_text(f'{{"id": {ids[0]}, "words": "lighthouse"}}\n\n{{"id": {ids[1]}, "words": "secret"}}')
    one, two = judged_as
    rows = f"{one}\t0\tday1/clip#6\t1\r\n\r\n{two},0,day2/clip#0,1.0\r\n{two} 0 day1/clip#3 0"
    qrels.write_text("topic iteration shot relevance\r\n" + rows)
    scores, run = lgss_jax.evaluate_search(Searcher(index, TEXT), topics, qrels)
    assert (scores["topics"], scores["map"]) == (2, 1)
    assert evaluation.trec_run(run).startswith(f"{ids[0].strip(chr(34))} Q0 day1/clip#6 1 ")


@pytest.mark.parametrize(
    ("topic", "cause"),
    [
        ([], "needs one JSON object"),
        ({"id": "a b", "words": "a"}, "needs an id"),
        ({"id": 1, "like": [3]}, "like must be a list of texts"),
        ({"id": 1, "top": 3}, "has the key 'top'"),
        ({"id": 1, "words": None}, "needs words"),
    ],
)
def test_malformed_topics(tmp_path, topic, cause):
    (tmp_path / "topics").write_text(json.dumps(topic))
    with pytest.raises(InputError, match=f"topics, line 1: {cause}"):
        evaluation.read_topics(tmp_path / "topics")
