"""Search quality on model-labelled queries, and speed on a million synthetic shots.

python -m benchmarks.search quality DATA [--half tune]
python -m benchmarks.search speed

Each query in search_data/ lists moments of the shots that show it; the first serves as its example.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import lgss_jax
from benchmarks.measure import in_new_process, lgss, median_seconds, print_markdown, run_command
from lgss_jax.features.modalities import Weights, embedding
from lgss_jax.retrieval import evaluation
from lgss_jax.retrieval.index_file import Entry, Store
from lgss_jax.retrieval.library import Library
from lgss_jax.retrieval.ranking import EncodedQuery, Pictures, Ranking, rank
from lgss_jax.support.vectors import unit_length

HERE = Path(__file__).with_name("search_data")
RANKINGS = {
    "paper: text": Ranking(("text",), "paper"),
    "paper: text + NN": Ranking(("text", "nn"), "paper"),
    "paper: text + SVM": Ranking(("text", "svm"), "paper"),
    "paper: all stages": Ranking(("text", "nn", "svm", "graph"), "paper"),
    "plain SigLIP": Ranking(("siglip",)),
    "default": Ranking(),
    "default without NN": Ranking(("siglip", "text")),
    **{f"default + {stage}": Ranking((*Ranking().stages, stage)) for stage in ("svm", "graph")},
}
VIDEOS, SHOTS, WIDTH = 1000, 1000, 768


def quality(data: Path, half: str, folder: Path) -> None:
    for subtitles in HERE.glob("*.vtt"):
        (folder / subtitles.name).symlink_to(subtitles.resolve())
        (video := folder / f"{subtitles.stem}.mp4").symlink_to((data / "video" / video.name).resolve())
        lgss_jax.index_video(video, folder)
    queries = [
        q for q in map(json.loads, (HERE / "queries.jsonl").read_text().splitlines()) if q["half"] == half
    ]
    finder = lgss_jax.Searcher(folder)
    shots = {
        q["words"]: [finder.shot_at(*moment).rsplit("#", 1) for moment in q["relevant"]] for q in queries
    }
    relevant = {
        words: [evaluation.shot_id(video, int(shot)) for video, shot in found]
        for words, found in shots.items()
    }
    rows = []
    for examples in (0, 1):
        for name, ranking in RANKINGS.items():
            if not examples and name not in ("paper: text", "plain SigLIP", "default"):
                continue  # The rerankers need an example.
            # Plain SigLIP sees only the words; it is scored on the same shots, without the example.
            key = "like" if examples and name != "plain SigLIP" else ""
            topics = {
                words: {"words": words, **({key: ids[:1]} if key else {})} for words, ids in relevant.items()
            }
            run = evaluation.run_topics(lgss_jax.Searcher(folder, ranking), topics)
            run = {
                words: [hit for hit in hits if hit[0] not in relevant[words][:examples]]
                for words, hits in run.items()
            }
            scores = evaluation.score_run(
                run, {words: set(ids[examples:]) for words, ids in relevant.items()}
            )
            rows.append({"query": ("words", "words + 1 example")[examples], "ranking": name, **scores})
    print_markdown(rows)


def synthetic_vectors(video: int) -> np.ndarray:
    """Like real embeddings, they share a direction, and those of a scene share another."""
    random, common = (
        np.random.default_rng(video),
        np.random.default_rng(VIDEOS).standard_normal(WIDTH, np.float32),
    )
    scenes = random.standard_normal((SHOTS // 10, WIDTH), np.float32).repeat(10, axis=0)
    return unit_length(common + scenes + random.standard_normal((SHOTS, WIDTH), np.float32))


def fill_index(folder: Path, videos: int) -> None:
    encoder, random = (
        embedding("search", Weights({}).open("search", "siglip")).encoder,
        np.random.default_rng(0),
    )
    times, descriptors = np.arange(SHOTS)[:, None] + np.array([0, 1]), random.random((SHOTS, 238))
    for video in range(videos):
        texts = [
            " ".join(f"w{n}" for n in row) for row in (random.zipf(1.2, (SHOTS // 10, 30)) % 20_000).tolist()
        ]
        rows = synthetic_vectors(video)
        Store(folder).put(
            Entry(
                str(video),
                f"/{video}.mp4",
                encoder,
                "",
                times,
                np.arange(SHOTS) // 10,
                texts,
                rows,
                descriptors,
                [],
            )
        )


def _meanings() -> np.ndarray:
    return unit_length(np.random.default_rng(VIDEOS + 1).standard_normal((10, WIDTH), np.float32))


def exact_scan() -> dict[str, Any]:
    table = np.empty((VIDEOS, SHOTS, WIDTH), np.float32)
    for video in range(VIDEOS):
        table[video] = synthetic_vectors(video)
    rows, meanings = table.reshape(-1, WIDTH), _meanings()
    seconds = median_seconds(lambda: np.argpartition(rows @ meanings[0], -100)[-100:], 15)
    return {
        "seconds": seconds,
        "best": [np.argpartition(rows @ meaning, -100)[-100:] for meaning in meanings],
    }


def our_queries(folder: Path) -> dict[str, Any]:
    library, meanings, nothing = (
        Library(folder),
        _meanings(),
        Pictures(np.zeros((0, WIDTH), np.float32), np.zeros(0)),
    )
    query = EncodedQuery(
        "w50 w700", meanings[0], Pictures(library.embeddings(np.array([5, 7])), np.zeros(0)), nothing
    )
    every_stage = Ranking(("siglip", "text", "nn", "svm", "graph"))
    return {
        "seconds": median_seconds(lambda: rank(library, query, every_stage), 15),
        "best": [
            rank(library, EncodedQuery("", meaning, nothing, nothing), Ranking())[0][:100]
            for meaning in meanings
        ],
    }


def speed(folder: Path) -> None:
    fill_index(folder, VIDEOS)
    exact, ours = in_new_process(exact_scan), in_new_process(our_queries, folder)
    recall = np.mean([np.isin(a, b).mean() for a, b in zip(exact["best"], ours["best"], strict=True)])
    cold = run_command(lgss("search", "a red w50", "--index", folder))
    row = {
        "exact scan, ms": 1000 * exact["seconds"],
        "all stages, ms": 1000 * ours["seconds"],
        "ratio": ours["seconds"] / exact["seconds"],
    }
    print_markdown(
        [
            row
            | {
                "recall@100": recall,
                "GB": ours["peak_gb"],
                "cold command, s": cold["seconds"],
                "its GB": cold["peak_gb"],
            }
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["quality", "speed"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "quality":
            quality(options.data, options.half, Path(folder))
        else:
            speed(Path(folder))


if __name__ == "__main__":
    main()
