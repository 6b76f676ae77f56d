"""The review server and what comes of its labels, without a browser."""

import concurrent.futures
import contextlib
import io
import itertools
import json
import re
import subprocess
import uuid
import zipfile

import httpx
import numpy as np
import pytest
from conftest import command, ffmpeg, lgss
from review_tools import NUMBERED_SHOTS, reviewed, serving, write_numbered_video

import lgss_jax
from lgss_jax import Film, InputError
from lgss_jax.data.splits import find_films
from lgss_jax.exports.formats import FORMATS
from lgss_jax.features.extraction import Footage
from lgss_jax.labelling import server
from lgss_jax.labelling.questions import next_questions
from lgss_jax.scenes.decisions import Change, Labels


@contextlib.contextmanager
def client_of(address):
    """Calls the first film's routes as the page does."""
    session = httpx.get(f"{address}/api/session").json()
    base = f"{address}/api/films/{session['films'][0]['id']}"
    with httpx.Client(base_url=base, headers={"X-Session": session["id"]}, timeout=120) as client:
        yield client


def act(client, *changes, action=None, status=200, **options):
    answer = client.put(f"actions/{action or uuid.uuid4()}", json={"changes": changes}, **options)
    assert answer.status_code == status, answer.text
    return answer.json()


def download(client, subject, format_name):
    answer = client.post(f"downloads/{subject}/{format_name}")
    assert answer.status_code == 200, answer.text
    return client.get(client.base_url.join(answer.json()["address"])).content


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    return write_numbered_video(tmp_path_factory.mktemp("numbered") / "numbered.mp4")


@pytest.fixture
def blind(numbered, tmp_path):
    film = reviewed(numbered, tmp_path / "labels", blind=True, shots=NUMBERED_SHOTS)
    with serving(film) as address, client_of(address) as client:
        yield film, client


def test_the_page_and_segment_agree_from_any_folder(movie, tmp_path, monkeypatch, caplog):
    video, truth = movie
    monkeypatch.setenv("LGSS_DATA", str(tmp_path / "user-data"))
    np.savetxt(tmp_path / "shots.txt", truth.shots, "%d")
    words = command("review", video, "--port=0", "--labeller=ann", "--modalities=colour", "--shots=shots.txt")
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        try:
            line = next(line for line in process.stderr if line.startswith(("Open", "Error")))
            with client_of(re.search(r"http://127\.0\.0\.1:\d+", line)[0]) as client:
                cuts = truth.shots[1:, 0].tolist()
                act(client, *(["label", cut, int(cut in (cuts[2], cuts[9]))] for cut in cuts[:12]))
                act(client, ["remove_cut", cuts[0], None], ["move_cut", cuts[2], cuts[2] + 3])
                act(client, ["add_cut", cuts[20] + 5, None])
                state = act(client, ["label", cuts[20] + 5, 1], ["title", cuts[4], "Dawn"])
                shown = json.loads(download(client, "scenes", "json"))
                shots = json.loads(download(client, "shots", "json"))["shots"]
        finally:
            process.kill()
    starts = [scene["first_frame"] for scene in shown["scenes"]]
    assert starts[1:] == state["opinion"]["boundaries"]
    assert starts[:3] == [0, cuts[2] + 3, cuts[9]] and cuts[20] + 5 in starts
    assert shown["scenes"][1]["title"] == "Dawn"
    assert shots == shown["shots"]

    labels = tmp_path / "lgss-labels.sqlite"
    bound = lgss_jax.segment(video, modalities=["colour"], labels=labels).as_record()
    assert (bound["scenes"], bound["shots"]) == (shown["scenes"], shown["shots"])
    with caplog.at_level("WARNING", "lgss_jax"):
        lgss_jax.segment(video, modalities=["colour"])
    assert f"not used; to use them, pass --labels {labels}" in caplog.text

    lgss_jax.export_labels(video, tmp_path / "data", None, "ann", ["colour"])
    film = Film.load(tmp_path / "data/movie.npz")
    assert film.shots[:, 0].tolist() == state["firsts"]
    labelled = zip(state["firsts"][1:], film.boundary.tolist(), strict=True)
    assert {str(frame): label for frame, label in labelled if label != -1} == state["labels"]


def test_labels_fine_tune_the_default_model(movie, tmp_path):
    video, truth = movie
    film = reviewed(video, tmp_path / "labels", blind=True, shots=truth.shots)
    answers = [*truth.boundary[:27].tolist(), -1]
    film.record("all", list(map(Change, itertools.repeat("label"), truth.shots[1:, 0].tolist(), answers)))
    lgss_jax.export_labels(video, tmp_path / "data", film.store.path, "ann", ["colour"])
    exported = Film.load(tmp_path / "data/movie.npz")
    assert exported.boundary.tolist() == answers + [-1] * (len(truth) - 29)
    config = lgss_jax.load_config("finetune", {"data.path": tmp_path / "data", "epochs": 10})
    model = lgss_jax.train(config, tmp_path / "run")
    tuned, shipped = (lgss_jax.segment(exported, one).film for one in (model, "default"))
    assert not np.allclose(tuned.scores, shipped.scores, atol=1e-3)
    assert lgss_jax.score([tuned.replace(boundary=truth.boundary)])["ap"] > 0.7
    card = lgss_jax.export_model(tmp_path / "run", tmp_path / "upload")[1].read_text()
    assert "features from any encoder" in card and "profiles" not in card


def test_exported_labels_are_a_movienet_folder(movie, toy_weights, tmp_path):
    video, truth = movie
    film = reviewed(video, tmp_path / "labels", blind=True, shots=truth.shots)
    film.record("two", [Change("label", int(truth.shots[cut, 0]), cut % 2) for cut in (3, 4)])
    options = ["--labels", film.store.path, "--labeller=ann", "--weights", f"place={toy_weights['place']}"]
    printed = lgss("export-labels", video, "-o", tmp_path / "data", "--json", *options).stdout
    assert json.loads(printed)["masked"] == len(truth) - 3
    lgss_jax.prepare("movie_scenes", tmp_path / "data/movienet", tmp_path / "prepared")
    [prepared] = [ref.load() for refs in find_films(tmp_path / "prepared").values() for ref in refs]
    assert prepared.boundary.tolist() == Film.load(tmp_path / "data/movie.npz").boundary.tolist()


def test_only_our_own_page_is_answered(blind, movie):
    film, client = blind
    assert client.get("playback", headers={"Host": "example.com"}).status_code == 403
    for origin in ("http://example.com", "null", "http://127.0.0.1:1"):
        act(client, ["label", 20, 1], headers={"Origin": origin}, status=403)
    act(client, ["label", 20, 1], headers={"X-Session": "an earlier one"}, status=409)
    assert httpx.put(client.base_url.join("actions/a"), json={"changes": []}).status_code == 409
    for path in (f"/api/films/{Footage(movie[0]).cache.content_id}/video", "/..%2fserver.py"):
        assert client.get(client.base_url.join(path)).status_code == 404
    assert film.state()["labels"] == {}


@pytest.mark.parametrize(
    "change",
    [
        ["label", 21, 1],
        ["label", 0, 1],
        ["label", 20, 2],
        ["add_cut", 20, None],
        ["add_cut", 120, None],
        ["remove_cut", 21, None],
        ["move_cut", 20, 40],
        ["title", 20, "two\nlines"],
        ["title", 20, "x" * 501],
    ],
)
def test_an_action_with_a_misfit_stores_nothing(numbered, tmp_path, change):
    film = reviewed(numbered, tmp_path / "labels", blind=True, shots=NUMBERED_SHOTS)
    with pytest.raises(InputError):
        film.record("action", [Change("label", 40, 1), Change(*change)])
    assert not film.store.work(film.id).labellers


def test_actions_are_stored_once_also_from_several_tabs(blind):
    film, client = blind
    act(client, ["label", 20, 1], action="first")
    act(client, ["label", 20, 0])
    assert act(client, ["label", 20, 1], action="first")["labels"] == {"20": 0}
    act(client, ["label", 21, 0], status=422)
    with concurrent.futures.ThreadPoolExecutor(4) as tabs:
        list(tabs.map(lambda frame: act(client, ["add_cut", frame, None]), range(41, 49)))
    assert film.state()["firsts"] == [0, 20, *range(40, 49), 60, 80, 100]


def test_every_export_can_be_downloaded_and_a_blind_one_has_no_predictions(blind):
    _, client = blind
    state = act(client, ["label", 60, 1], ["remove_cut", 20, None], ["pin", 100, 1])
    assert state["opinion"] is None and not state["pinned"]
    # The film is too short for YouTube's chapters and for a break.
    files = {
        (subject, name): download(client, subject, name)
        for subject in ("scenes", "shots")
        for name in FORMATS
        if name not in ("youtube", "breaks")
    }
    assert json.loads(files["scenes", "json"])["scores"] == [0, 1, 0, 0]
    for subject, count in (("scenes", 2), ("shots", 5)):
        names = zipfile.ZipFile(io.BytesIO(files[subject, "clips"])).namelist()
        assert sum(name.endswith(".mp4") for name in names) == count
    with zipfile.ZipFile(io.BytesIO(download(client, "labels", "training"))) as archive:
        assert archive.read("numbered.training/movienet/label318/numbered.txt") == b"0001 1\n"


def test_downloads_keep_the_videos_own_chapter_titles(numbered, tmp_path):
    chapters = "".join(
        f"[CHAPTER]\nTIMEBASE=1/24\nSTART={start}\nEND={start + 60}\ntitle={title}\n"
        for start, title in [(0, "Dawn"), (60, "Dusk")]
    )
    (tmp_path / "chapters").write_text(f";FFMETADATA1\n{chapters}")
    ffmpeg("-i", numbered, "-i", tmp_path / "chapters", "-c", "copy", tmp_path / "disc.mp4")
    film = reviewed(tmp_path / "disc.mp4", tmp_path / "labels", blind=True, shots=NUMBERED_SHOTS)
    film.record("work", [Change("label", 60, 1), Change("title", 20, "Mine")])
    assert film.scenes().titles == {0: "Mine", 3: "Dusk"}


def test_a_forgotten_option_does_not_look_like_lost_work(numbered, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("LGSS_DATA", str(tmp_path / "user-data"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(server, "serve", lambda *_: None)
    Labels("project").decide(Footage(numbered).cache.content_id, "ann", 20, 1)

    def said(labels, labeller):
        caplog.clear()
        with caplog.at_level("INFO", "lgss_jax"):
            lgss_jax.review([numbered], labels, labeller, 0, blind=True)
        return caplog.text

    assert "--labeller" not in said("project", "ann")
    assert "--labeller resumes the work of: ann" in said("project", "bo")
    assert f"pass --labels {tmp_path / 'project'}" in said(None, "ann")


def test_labels_outlive_a_change_of_shots(movie, tmp_path):
    footage, labels = Footage(movie[0]), Labels(tmp_path / "labels")
    moved, lost = int(footage.shots[3, 0]) + 1, int(footage.shots[7, 0]) + 9
    for frame in (moved, lost):
        labels.decide(footage.cache.content_id, "ann", frame, 1)
    labels.decide(footage.cache.content_id, "bob", lost, 0)
    lgss_jax.export_labels(movie[0], tmp_path, labels.path, "ann", ["colour"])
    film = Film.load(tmp_path / "movie.npz")
    assert film.shots[1:, 0][film.boundary != -1].tolist() == [moved, lost]
    assert len(film) == len(footage.shots) + 1
    assert (tmp_path / "movienet/label318/movie.txt").read_text() == "0002 1\n0007 1\n"
    with pytest.raises(InputError, match=r"no decision by 'cy'.*--labeller among: ann, bob"):
        lgss_jax.export_labels(movie[0], tmp_path / "other", labels.path, "cy")


def test_questions_are_doubtful_unreviewed_and_apart():
    chances = np.array([0.7, 0.6, 0.0, 0.0, 0.99, 0.0, 0.0, 0.3, 0.0, 0.0, 0.65])
    assert next_questions(chances, chances == 0.65)[:3] == [0, 7, 4]
    assert next_questions(chances, np.ones(11, bool)) == []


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
