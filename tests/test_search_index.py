"""Indexing real, tiny videos with toy weights, and the commands."""

import contextlib
import functools
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pysubs2
import pytest
from conftest import weight_flags
from PIL import Image
from search_media import FPS, card, mux, read_only_copy, write_cards, write_subrip
from toy_checkpoints import TOY_PHRASE, write_toy_checkpoints
from typer.testing import CliRunner

import lgss_jax
from lgss_jax import InputError, Ranking, Searcher
from lgss_jax.cli import app
from lgss_jax.features import extraction
from lgss_jax.features.encoders.whisper import Whisper
from lgss_jax.features.weights import Weights, network
from lgss_jax.retrieval import analysis, disks, indexer
from lgss_jax.retrieval.catalogue import list_videos, read_transcripts
from lgss_jax.retrieval.index_file import IndexFile
from lgss_jax.retrieval.indexing import update_index
from lgss_jax.retrieval.library import Library
from lgss_jax.support.vectors import unit_length
from lgss_jax.video.subtitles import read_subtitles

TEXT = Ranking(("text",))
CUES = (0, 1, "The meadow is green"), (4, 5, "Owls hunt at night & <dusk>")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    write_cards(folder / "talk.mp4", [0, 1, 2, 3], heard=(0.5, 1.5))
    write_cards(folder / "other.mp4", [4, 5, 2, 6])
    write_subrip(folder / "talk.en.srt", *CUES)
    return folder


class Shelf:
    """A folder of videos, and its index."""

    def __init__(self, folder, index, weights):
        self.folder, self.index, self.weights = folder, index, weights

    def update(self, *inputs, **options):
        changes = update_index(inputs or self.folder, self.index, weights=self.weights, **options)
        return {os.path.relpath(change["video"], self.folder): change["status"] for change in changes}

    def find(self, words):
        """The name and shot of each matching line."""
        return [(hit["name"], hit["shot"]) for hit in lgss_jax.search(words, self.index, TEXT) if hit["line"]]

    def run(self, *words, exit_code=0):
        result = CliRunner().invoke(
            app, [*map(str, words), "--index", str(self.index)], catch_exceptions=False
        )
        assert result.exit_code == exit_code, result.output
        return result.stdout

    def records(self, *words, **options):
        return [json.loads(line) for line in self.run(*words, "--json", **options).splitlines()]


@pytest.fixture
def shelf(originals, toy_weights, tmp_path):
    shelf = Shelf(shutil.copytree(originals, tmp_path / "videos"), tmp_path / "index", toy_weights)
    assert shelf.update() == {"other.mp4": "added", "talk.mp4": "added"}
    return shelf


def forbid(monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail(f"{name} was called"))


def test_the_index_follows_its_folder(shelf, monkeypatch):
    searcher, folder = Searcher(shelf.index, TEXT), shelf.folder
    assert searcher.search("owl")[0]["name"] == "talk.mp4"
    forbid(monkeypatch, indexer, "analyse")
    write_subrip(folder / "talk.en.srt", (6, 7, "Bats"))
    assert shelf.update() == {"other.mp4": "unchanged", "talk.mp4": "updated"}
    assert (shelf.find("bat"), searcher.search("owl")) == ([("talk.mp4", 3)], [])
    (folder / "deep/down").mkdir(parents=True)
    (folder / "talk.mp4").rename(folder / "deep/down/new.mp4")
    (folder / "talk.en.srt").rename(folder / "deep/down/new.srt")
    (folder / "other.mp4").touch()
    assert shelf.update() == {"deep/down/new.mp4": "moved", "other.mp4": "unchanged"}
    assert searcher.search("bats")[0]["video"] == str(folder / "deep/down/new.mp4")
    shutil.rmtree(folder / "deep")
    assert shelf.update() == {"other.mp4": "unchanged", "deep/down/new.mp4": "removed"}
    monkeypatch.undo()
    write_cards(folder / "other.mp4", [7, 8])
    assert shelf.update() == {"other.mp4": "updated"}
    assert [(video["name"], video["shots"]) for video in list_videos(shelf.index)] == [("other.mp4", 2)]
    lgss_jax.remove_video("other", shelf.index)
    with pytest.raises(InputError, match="the index is empty"):
        searcher.search("owl")


def test_a_copy_leaves_the_original_alone(shelf):
    for name in ("a copy.mp4", "talk2.mp4"):
        shutil.copy(shelf.folder / "talk.mp4", shelf.folder / name)
    (shelf.folder / "a link.mp4").symlink_to("talk.mp4")
    for status in ("added", "unchanged"):
        copies = {"a copy.mp4": status, "talk2.mp4": status}
        assert shelf.update() == {"other.mp4": "unchanged", "talk.mp4": "unchanged", **copies}
        assert shelf.find("owls") == [("talk.mp4", 2)]
    assert shelf.update(shelf.folder / "a link.mp4") == {"talk.mp4": "unchanged"}
    assert str(shelf.folder / "talk.mp4") in Searcher(shelf.index).paths().values()


def test_copies_that_move_keep_their_own_entries(shelf):
    old, new = shelf.folder / "old", shelf.folder / "new"
    names = ["a/talk.mp4", "b/gone.mp4", "b/talk.mp4", "c/copy.mp4"]
    for name in names:
        (old / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(shelf.folder / "talk.mp4", old / name)
        write_subrip((old / name).with_suffix(".srt"), (0, 1, name))
    shelf.update()
    old.rename(new)
    (new / names.pop(1)).unlink()
    changed = {name: status for name, status in shelf.update().items() if status != "unchanged"}
    assert changed == {"old/b/gone.mp4": "removed", **{f"new/{name}": "moved" for name in names}}


def test_a_phrase_runs_over_lines_in_each_language(shelf):
    write_subrip(shelf.folder / "other.en.srt", (2, 3, "We shall fight"), (3, 4, "on the beaches"))
    write_subrip(shelf.folder / "other.de.srt", (2, 3, "Wir kämpfen"), (3, 4, "am Strand"))
    shutil.copy(shelf.folder / "other.en.srt", shelf.folder / "other.srt")
    shelf.update()
    assert shelf.find('"fight on the beaches"') == shelf.find('"kämpfen am Strand"') == [("other.mp4", 1)]
    assert not shelf.find('"kämpfen we shall"')
    assert [words["track"] for words in read_transcripts(shelf.index, ["other"])] == ["de", "en"]


def test_each_language_is_exported_whole_and_apart(shelf, tmp_path):
    write_subrip(shelf.folder / "talk.mp4.German.srt", CUES[0], (4, 5, "Eulen"))
    shelf.update(transcribe=True)
    files = lgss_jax.export_transcripts(shelf.index, tmp_path / "out")
    assert {file.name: [cue.text for cue in read_subtitles(file)] for file in files} == {
        "talk.transcript.en.srt": [CUES[0][2], CUES[1][2]],
        "talk.transcript.German.srt": [CUES[0][2], "Eulen"],
        "talk.transcript.transcribed.srt": [TOY_PHRASE],
    }


def test_subtitles_that_outlast_their_video_are_reported(shelf, caplog):
    write_subrip(shelf.folder / "other.srt", (7, 9, "Credits"), (50, 51, "Encore"))
    shelf.update()
    assert "other.mp4: 1 subtitle line(s) start after its end" in caplog.text
    assert shelf.find("encore") == [("other.mp4", 3)]


def test_a_transcriber_without_weights_is_refused_before_any_video(shelf, tmp_path):
    whisper = tmp_path / "whisper"
    shutil.copytree(shelf.weights["transcriber"], whisper, ignore=shutil.ignore_patterns("*.safetensors"))
    weights = {**shelf.weights, "transcriber": str(whisper)}
    with pytest.raises(InputError, match="safetensors"):
        update_index(shelf.folder, tmp_path / "new", transcribe=True, weights=weights)


def test_unchanged_videos_are_neither_read_nor_written(shelf, monkeypatch):
    before = (shelf.index / "index.sqlite").read_bytes()
    forbid(monkeypatch, indexer, "content_id")
    assert set(shelf.update().values()) == {"unchanged"}
    forbid(monkeypatch, IndexFile, "entries")  # Listing them all for each one would take quadratic time.
    result = lgss_jax.index_video(shelf.folder / "talk.mp4", shelf.index, weights=shelf.weights)
    assert (result["status"], result["shots"], result["cues"]) == ("unchanged", 4, 2)
    assert (shelf.index / "index.sqlite").read_bytes() == before


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_a_folder_that_is_not_mounted_keeps_its_videos(shelf, tmp_path, mount_point_stays):
    shelf.folder.rename(tmp_path / "away")
    if mount_point_stays:
        shelf.folder.mkdir()
    assert shelf.update() == {"other.mp4": "offline", "talk.mp4": "offline"}
    assert lgss_jax.search("owl", shelf.index, TEXT)[0]["offline"]
    assert shelf.run("library").count("offline") == 2
    (tmp_path / "away").replace(shelf.folder)
    assert set(shelf.update().values()) == {"unchanged"}
    assert not any(video["offline"] for video in list_videos(shelf.index))


def test_so_does_a_disk_inside_the_folder(shelf, originals, tmp_path, monkeypatch):
    disk = shelf.folder / "disk"
    disk.mkdir()
    (shelf.folder / "talk.mp4").rename(disk / "talk.mp4")
    monkeypatch.setattr(
        disks.os.path, "ismount", lambda path: path == Path("/") or (path / "talk.mp4").exists()
    )
    shelf.update()
    (disk / "talk.mp4").unlink()
    shutil.copy(originals / "talk.mp4", shelf.folder / "copy.mp4")
    assert shelf.update() == {"copy.mp4": "added", "other.mp4": "unchanged", "disk/talk.mp4": "offline"}


def test_a_disk_that_is_mounted_elsewhere_takes_its_videos_along(shelf, tmp_path, monkeypatch):
    monkeypatch.setattr(disks.os.path, "ismount", lambda path: path.name in ("", "videos", "videos 1"))
    shelf.update()
    elsewhere = shelf.folder.rename(tmp_path / "videos 1")
    assert shelf.update(elsewhere) == {"../videos 1/other.mp4": "moved", "../videos 1/talk.mp4": "moved"}
    assert [video["offline"] for video in list_videos(shelf.index)] == [False, False]


def test_the_cuts_are_described_once(originals, toy_weights, tmp_path, monkeypatch):
    calls, inputs = [], extraction.CutInputs
    monkeypatch.setattr(extraction, "CutInputs", lambda *parts: calls.append(parts) or inputs(*parts))
    lgss_jax.index_video(originals / "talk.mp4", tmp_path, weights=toy_weights)
    assert len(calls) == 1


def test_links_and_names_that_are_not_unicode(shelf, originals):
    odd = os.fsdecode(b"caf\xe9.mp4")
    (shelf.folder / "talk.mp4").rename(shelf.folder / odd)
    (shelf.folder / "link.mp4").symlink_to(originals / "other.mp4")
    assert sorted(shelf.update().values()) == ["added", "unchanged", "updated"]
    (shelf.folder / "link.mp4").unlink()
    assert sorted(shelf.update().values()) == ["removed", "unchanged", "unchanged"]
    assert {video["name"] for video in list_videos(shelf.index)} == {odd, "other.mp4"}


def test_a_bad_file_keeps_nothing_else_out(shelf, caplog):
    (shelf.folder / "other.mp4").write_text("half copied")
    (shelf.folder / "talk.de.srt").write_bytes(bytes(range(256)))
    write_subrip(shelf.folder / "talk.French.srt", (2, 3, "Le café est déjà fermé"), encoding="cp1252")
    changes = shelf.records("index", shelf.folder, *weight_flags(shelf.weights), exit_code=1)
    assert [(change["status"], change["cues"]) for change in changes] == [("updated", 3)]
    assert "talk.de.srt" in caplog.text and "other.mp4: not a video" in caplog.text
    assert shelf.find("café") == [("talk.mp4", 1)] and len(list_videos(shelf.index)) == 2


def test_a_track_inside_a_video(shelf, tmp_path):
    mux(
        shelf.folder / "inner.mkv",
        shelf.folder / "other.mp4",
        write_subrip(tmp_path / "a.srt", (2, 3, "Tea")),
    )
    shelf.update()
    assert shelf.find("tea") == [("inner.mkv", 1)]


def test_a_transcript_outlives_the_cache_and_moves(shelf, tmp_path, monkeypatch):
    changes = shelf.records("index", shelf.folder, "--transcribe", *weight_flags(shelf.weights))
    assert [change["status"] for change in changes] == ["unchanged", "updated"]
    line = lgss_jax.search(TOY_PHRASE, shelf.index, TEXT)[0]["line"]
    assert line["text"] == TOY_PHRASE and [line["start"], line["end"]] == pytest.approx([0.5, 1.5], abs=0.25)
    monkeypatch.setenv("LGSS_CACHE", str(tmp_path / "empty cache"))
    forbid(monkeypatch, indexer, "transcribe")
    assert set(shelf.update(transcribe=True).values()) == {"unchanged"}
    (shelf.folder / "talk.en.srt").unlink()
    (shelf.folder / "talk.mp4").rename(tmp_path / "far.mp4")
    assert shelf.update()["talk.mp4"] == "removed"
    shelf.update(tmp_path / "far.mp4")
    assert shelf.find(TOY_PHRASE) == [("far.mp4", 0)]
    shelf.run("index", "--remove", "far")
    shelf.update(tmp_path / "far.mp4")
    assert not shelf.find(TOY_PHRASE)


def test_a_video_that_is_saved_again_stays_transcribed_and_thorough(shelf):
    video = shelf.folder / "talk.mp4"
    shelf.update(video, transcribe=True, thorough=True)
    video.write_bytes(video.read_bytes() + b"\0\0\0\x08free")  # An empty box, as a tag editor leaves.
    assert shelf.update() == {"other.mp4": "unchanged", "talk.mp4": "updated"}
    assert shelf.find(TOY_PHRASE) == [("talk.mp4", 0)]
    assert [entry.thorough for entry in IndexFile(shelf.index).entries()] == [False, True]


def test_a_phrase_that_whisper_leaves_open_stays_in_its_shot(toy_weights, tmp_path, monkeypatch):
    video = write_cards(tmp_path / "hum.mp4", [0, 1, 2, 3], seconds=4, heard=(0, 16))
    monkeypatch.setattr(Whisper, "transcribe", lambda *_: [(0.0, 29.0, "Good morning")])
    lgss_jax.index_video(video, tmp_path, transcribe=True, weights=toy_weights)
    assert [hit["shot"] for hit in lgss_jax.search('"morning"', tmp_path, TEXT)] == [0]


@pytest.mark.parametrize(
    ("seconds", "thorough", "is_seen"), [(12, False, True), (6, False, False), (6, True, True)]
)
def test_more_frames_of_a_long_shot(toy_weights, tmp_path, monkeypatch, seconds, thorough, is_seen):
    """Card 9 shows only in the first third of the second shot."""
    video = write_cards(tmp_path / "a.mp4", [8, 8, 8, 9, 8, 8], seconds // 3)
    frames = seconds * FPS
    two_shots = np.array([[0, frames - 1], [frames, 2 * frames - 1]])
    monkeypatch.setattr(analysis, "segment", functools.partial(lgss_jax.segment, shots=two_shots))
    lgss_jax.index_video(video, tmp_path, thorough=thorough, weights=toy_weights)
    video.touch()
    assert lgss_jax.index_video(video, tmp_path, weights=toy_weights)["status"] == "unchanged"
    example = network(Weights(toy_weights).open("search", "siglip")).embed(
        [Image.fromarray(card(n)) for n in (9, 8)]
    )
    first, second = Library(IndexFile(tmp_path)).similarities(
        unit_length(example[0]) - unit_length(example[1])
    )
    # Card 8 lies as far below zero as card 9 above it, and a shot scores the mean of its middle and its best.
    assert second / first == pytest.approx(0 if is_seen else 1, abs=0.25)


def test_the_search_command(shelf, tmp_path):
    Image.fromarray(card(5)).save(tmp_path / "a.png")
    flags = ["--like", tmp_path / "a.png", "--html", tmp_path / "a.html", *weight_flags(shelf.weights)]
    [result] = shelf.records("search", "--top", 3, *flags)
    assert (result["hits"][0]["name"], result["hits"][0]["shot"], result["hits"][0]["line"]) == (
        "other.mp4",
        1,
        None,
    )
    page = (tmp_path / "a.html").read_text()
    assert (
        page.count("data:image/jpeg;base64,/9j/") == 3 and "Like a.png" in page and tmp_path.name not in page
    )
    twin = shelf.records("search", "--like", "talk#2", "--stages=nn", "--descriptor=paper")[0]["hits"][0]
    assert (twin["name"], twin["shot"]) == ("other.mp4", 2)
    first_row = shelf.run("search", "owls", *weight_flags(shelf.weights)).splitlines()[2]
    assert first_row.startswith("talk.mp4#2") and first_row.endswith(
        "00:00:04.000 Owls hunt at night & <dusk>"
    )


def test_the_evaluation_command(shelf, tmp_path):
    (tmp_path / "topics").write_text('{"id": 1, "words": "owls"}\n')
    (tmp_path / "qrels").write_text("1 0 talk#2 1\n")
    flags = ["--stages=text", "--run", tmp_path / "run"]
    assert shelf.records("search-eval", tmp_path / "topics", tmp_path / "qrels", *flags)[0]["map"] == 1
    assert (tmp_path / "run").read_text().startswith("1 Q0 talk#2 1 ")


def test_listing_exporting_and_removing(shelf, originals, tmp_path):
    shutil.copytree(originals, shelf.folder / "day2")
    shelf.update()
    listed = {video["name"]: (video["seconds"], video["cues"]) for video in shelf.records("library")}
    assert listed["day2/talk.mp4"] == listed["videos/talk.mp4"] == (8, 2) and len(listed) == 4
    shelf.run("transcript", "-o", tmp_path / "out", "-f", "srt,vtt,txt")
    assert len(list((tmp_path / "out").rglob("*.*"))) == 6
    events = pysubs2.load(tmp_path / "out/day2/talk.transcript.srt", keep_html_tags=True)
    assert [(event.start / 1000, event.end / 1000, event.text) for event in events] == list(CUES)
    assert "night &amp; &lt;dusk&gt;" in (tmp_path / "out/day2/talk.transcript.vtt").read_text()
    assert "00:00:04.000  Owls hunt" in shelf.run("transcript", "day2/talk")
    with pytest.raises(InputError, match="already exists"):
        shelf.run("transcript", "-o", tmp_path / "out")
    removed = shelf.records("index", "--remove", "nothing", shelf.folder / "day2", exit_code=1)
    assert len(removed) == 2 and len(list_videos(shelf.index)) == 2


def test_a_read_only_index_opens(shelf):
    before = lgss_jax.search("owls", shelf.index, TEXT)[0]["line"]
    with read_only_copy(shelf.index) as index:
        assert lgss_jax.search("owls", index, TEXT)[0]["line"] == before


def test_a_writer_killed_midway_leaves_the_index_whole_and_searchable(shelf):
    before = lgss_jax.search("owls", shelf.index, TEXT)
    code = f"""
import sys
from lgss_jax.retrieval.index_file import IndexFile
def thumbnails():
    yield bytes(20_000_000)
    print("midway", flush=True)
    sys.stdin.read()
index = IndexFile({str(shelf.index)!r})
with index.reading() as snapshot:
    entry = snapshot.entries()[1]
    analysis = snapshot.analysis(entry)
index.put(entry, analysis._replace(thumbnails=thumbnails()), [])
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as writer:
        assert writer.stdout.readline() == b"midway\n"
        assert lgss_jax.search("owls", shelf.index, TEXT) == before
        writer.send_signal(signal.SIGKILL)
    assert lgss_jax.search("owls", shelf.index, TEXT) == before
    with contextlib.closing(sqlite3.connect(shelf.index / "index.sqlite")) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_clear_messages(shelf, tmp_path):
    (tmp_path / "broken.png").write_text("no picture")
    other = write_toy_checkpoints(tmp_path / "other", seed=1)
    searcher = Searcher(shelf.index, weights=shelf.weights)
    for attempt, message in (
        (lambda: Searcher(tmp_path).search("a"), "no index here"),
        (lambda: searcher.search("  "), "the query is empty"),
        (lambda: searcher.search(like=[tmp_path / "broken.png"]), "broken.png: not a picture"),
        (lambda: searcher.search(like=["talk#999"]), "has shots 0 to 3"),
        (lambda: Searcher(shelf.index, weights=other).search("a"), "another encoder"),
        (lambda: update_index(shelf.folder, shelf.index, weights=other), "another encoder"),
        (
            lambda: lgss_jax.index_video(tmp_path / "no/a.mp4", shelf.index, weights=shelf.weights),
            "no such file",
        ),
    ):
        with pytest.raises(InputError, match=message):
            attempt()
    (tmp_path / "empty").mkdir()
    assert list(shelf.update(tmp_path / "empty", tmp_path / "typo").values()) == ["failed", "failed"]


@pytest.fixture
def released(tmp_path):
    """The index that release 0.1 made of `video.mp4`, with its write-ahead log."""
    with tarfile.open(Path(__file__).with_name("stored") / "version1.tar.xz") as archive:
        wanted = [
            member
            for member in archive
            if member.name.removeprefix("./").startswith(("video.", "index", "weights"))
        ]
        archive.extractall(tmp_path, wanted, filter="data")
    return Shelf(
        tmp_path, tmp_path / "index", {role: str(tmp_path / "weights" / role) for role in ("place", "search")}
    )


def test_a_released_index_opens_whole_and_gains_line_times(released, originals):
    def contents(index):
        hits = Searcher(index, Ranking(("nn",), "paper")).search(like=["video#1"], videos=["video"], top=99)
        with IndexFile(index).reading() as snapshot:
            thumbnails = [snapshot.thumbnail(hit["video"], hit["shot"]) for hit in hits]
        return len(hits), sorted(thumbnails), read_transcripts(index, ["video"])

    lgss_jax.search("dragons", shutil.copytree(released.index, released.folder / "warm-up"), TEXT)
    with read_only_copy(released.index) as index:
        before = contents(index)
        hit = lgss_jax.search('"dragons"', index, TEXT)[0]
        assert "dragons" in hit["text"].lower() and hit["line"] is None and all(before[1])
    released.update(originals / "other.mp4")  # Migrates the file.
    assert contents(released.index) == before
    assert released.update(released.folder / "video.mp4") == {"video.mp4": "updated"}
    [event] = [
        event for event in pysubs2.load(released.folder / "video.srt") if "dragons" in event.text.lower()
    ]
    line = lgss_jax.search("dragons", released.index, TEXT)[0]["line"]
    assert line == {"text": event.plaintext, "start": event.start / 1000, "end": event.end / 1000}
    assert [video["transcribed"] for video in list_videos(released.index)] == [False, False]


def test_a_released_transcript_survives_without_the_cache(released):
    with contextlib.closing(sqlite3.connect(released.index / "index.sqlite")) as database, database:
        texts = json.loads(database.execute("SELECT texts FROM videos").fetchone()[0])
        texts[0] += " Whisper heard a nightingale."
        database.execute("UPDATE videos SET texts = ?", (json.dumps(texts),))
    for status in ("updated", "unchanged"):
        assert released.update(released.folder / "video.mp4") == {"video.mp4": status}
        hit = lgss_jax.search("nightingale", released.index, TEXT)[0]
        assert (hit["scene"], hit["text"]) == (0, "Whisper heard a nightingale.")


def test_a_video_keeps_its_shot_settings(shelf):
    def shots():
        return [video["shots"] for video in list_videos(shelf.index)]

    assert shelf.update(shelf.folder / "talk.mp4", min_shot_length=60) == {"talk.mp4": "updated"}
    (shelf.folder / "talk.mp4").rename(shelf.folder / "talk.mov")
    assert shelf.update() == {"other.mp4": "unchanged", "talk.mov": "moved"}
    assert shots() == [4, 1]
    assert shelf.update(min_shot_length=0) == {"other.mp4": "unchanged", "talk.mov": "updated"}
    assert shots() == [4, 4]
