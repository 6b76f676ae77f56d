"""Queries over a million synthetic shots, and indexing an unchanged folder again."""

import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from benchmarks.measure import in_new_process, lgss, median_seconds, print_markdown, run_command
from lgss_jax.features.modalities import embedding
from lgss_jax.features.weights import Weights
from lgss_jax.retrieval import descriptor
from lgss_jax.retrieval.first_stage import EncodedQuery
from lgss_jax.retrieval.index_file import Analysis, Entry, IndexFile
from lgss_jax.retrieval.index_format import SHOT, quantise
from lgss_jax.retrieval.indexing import update_index
from lgss_jax.retrieval.library import Library
from lgss_jax.retrieval.lines import Line
from lgss_jax.retrieval.ranking import Ranking, pictures_of, rank
from lgss_jax.support.vectors import unit_length
from lgss_jax.video.writer import write_video

SHOTS, SHOTS_A_SCENE, WIDTH = 1000, 10, 768  # A video's shots, each a second long.
LINES, WORDS_A_LINE, VOCABULARY = 500, 6, 20_000
RECALL_DEPTH = 100
REPEATS = 15
_SHARED_SEED, _QUERY_SEED = 2**31, 2**31 + 1  # Apart from the videos' numbers.


def synthetic_vectors(video: int) -> Float[np.ndarray, "shot width"]:
    """Like real embeddings, they share a direction, and those of a scene share another."""
    common = np.random.default_rng(_SHARED_SEED).standard_normal(WIDTH, np.float32)
    random = np.random.default_rng(video)
    scenes = random.standard_normal((SHOTS // SHOTS_A_SCENE, WIDTH), np.float32).repeat(SHOTS_A_SCENE, axis=0)
    return unit_length(common + scenes + random.standard_normal((SHOTS, WIDTH), np.float32))


def fill_index(folder: Path, videos: int) -> None:
    encoder = embedding("search", Weights({}).open("search", "siglip")).encoder
    random = np.random.default_rng(0)
    descriptors = random.random((SHOTS, descriptor.WIDTH)).astype("<f2").tobytes()
    shots = np.zeros(SHOTS, SHOT)
    shots["start"], shots["end"] = np.arange(SHOTS), np.arange(SHOTS) + 1
    shots["scene"] = np.arange(SHOTS) // SHOTS_A_SCENE
    for video in range(videos):
        words = (random.zipf(1.2, (LINES, WORDS_A_LINE)) % VOCABULARY).tolist()
        lines = [Line(2 * n, 2 * n + 2, " ".join(f"w{word}" for word in own)) for n, own in enumerate(words)]
        codes, shots["scale"] = quantise(synthetic_vectors(video))
        path = f"/{video:06}.mp4"
        entry = Entry(path, path, "", "", str(video), encoder, "synthetic", False, 0.0, SHOTS)
        vectors = {"embedding": codes.tobytes(), "descriptor": descriptors}
        IndexFile(folder).put(entry, Analysis(0.0, shots, vectors, []), lines)


def _meanings() -> Float[np.ndarray, "query width"]:
    return unit_length(np.random.default_rng(_QUERY_SEED).standard_normal((10, WIDTH), np.float32))


def exact_scan(videos: int) -> dict[str, Any]:
    table = np.empty((videos, SHOTS, WIDTH), np.float32)
    for video in range(videos):
        table[video] = synthetic_vectors(video)
    rows, meanings = table.reshape(-1, WIDTH), _meanings()

    def best(meaning: Float[np.ndarray, " width"]) -> np.ndarray:
        return np.argpartition(rows @ meaning, -RECALL_DEPTH)[-RECALL_DEPTH:]

    return {"seconds": median_seconds(lambda: best(meanings[0]), REPEATS), "best": list(map(best, meanings))}


def our_queries(folder: Path) -> dict[str, Any]:
    library, meanings = Library(IndexFile(folder)), _meanings()
    every_stage, plain = Ranking(("siglip", "text", "nn", "svm", "graph")), Ranking(("siglip",))
    examples, nothing = (pictures_of(library, np.array(shots, int), plain) for shots in ([5, 7], []))
    query = EncodedQuery("w50 w700", meanings[0], examples, nothing)
    best = [rank(library, EncodedQuery("", meaning, nothing, nothing), plain) for meaning in meanings]
    return {
        "seconds": median_seconds(lambda: rank(library, query, every_stage), REPEATS),
        "best": [ranked.shots[:RECALL_DEPTH] for ranked in best],
    }


def speed(folder: Path, videos: int) -> None:
    fill_index(folder, videos)
    exact, ours = in_new_process(exact_scan, videos), in_new_process(our_queries, folder)
    recalls = [np.isin(right, found).mean() for right, found in zip(exact["best"], ours["best"], strict=True)]
    cold = run_command(lgss("search", "a red w50", "--index", folder))
    row = {
        "exact scan, ms": 1000 * exact["seconds"],
        "all stages, ms": 1000 * ours["seconds"],
        "ratio": ours["seconds"] / exact["seconds"],
        f"recall@{RECALL_DEPTH}": np.mean(recalls),
        "GB": ours["peak_gb"],
        "cold command, s": cold["seconds"],
        "its GB": cold["peak_gb"],
    }
    print_markdown([row])


def reindex(folder: Path, videos: int) -> None:
    """The files are copies of one tiny clip, so only the first is analysed."""
    clip, rows = folder / "clip.mp4", []
    write_video(clip, np.zeros((4, 64, 64, 3), np.uint8))
    (library := folder / "videos").mkdir()
    for count in (videos // 100, videos // 10, videos):
        for number in range(len(list(library.iterdir())), count):
            shutil.copy(clip, library / f"{number}.mp4")
        update_index(library, folder / "index")
        began = time.process_time()
        changes = update_index(library, folder / "index")
        seconds = time.process_time() - began
        unchanged = sum(change["status"] == "unchanged" for change in changes)
        rows.append({"unchanged videos": unchanged, "CPU ms a video": 1000 * seconds / count})
    print_markdown(rows)
