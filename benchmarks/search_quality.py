"""Each query in search_data/ lists a moment of every shot that shows it. They also serve as examples."""

import json
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from jaxtyping import Float
from scipy import stats

from benchmarks.measure import print_markdown
from lgss_jax import Ranking, Searcher, index_video
from lgss_jax.retrieval import analysis
from lgss_jax.retrieval.evaluation import average_precision

HERE = Path(__file__).with_name("search_data")
DEPTH = 30
MOST_EXAMPLES = 3  # So many of a query's shots take a turn as its example.
SIGLIP_2 = {"search": "google/siglip2-base-patch16-224"}
PAPER = Ranking(("story", "nn", "svm", "graph"), "paper")
WITH_EXAMPLE = {
    "default": Ranking(),
    **{f"default + {stage}": Ranking((*Ranking().stages, stage)) for stage in ("nn", "svm", "graph")},
    "paper: all stages": PAPER,
}


class Query(NamedTuple):
    words: str
    relevant: list[str]


def quality(data: Path, half: str, folder: Path) -> None:
    default, thorough = _index(data, folder / "default"), _index(data, folder / "thorough", thorough=True)
    narrated = _index(data, folder / "narrated", narrated=True)
    with mock.patch.object(analysis, "_stored_extra_frames", return_value={}):
        middle_frames = _index(data, folder / "middle")
    queries = _queries(Searcher(default), half)
    by_words = {
        "plain SigLIP on middle frames": Searcher(middle_frames, Ranking(("siglip",))),
        "+ more frames of long shots": Searcher(default, Ranking(("siglip",))),
        "+ feedback (default)": Searcher(default),
        "--thorough": Searcher(thorough),
        "default, with SigLIP 2": Searcher(_index(data, folder / "second", weights=SIGLIP_2)),
        "default, with narration": Searcher(narrated),
        "paper: story, with narration": Searcher(narrated, PAPER),
    }
    print(f"{len(queries)} queries, by words")
    _print({name: [_precision(searcher, query) for query in queries] for name, searcher in by_words.items()})
    queries = [query for query in queries if len(query.relevant) > 1]
    for words in (True, False):
        print(f"{len(queries)} queries, by {'words and ' if words else ''}one example")
        rows = {}
        for name, ranking in WITH_EXAMPLE.items():
            searcher = Searcher(narrated, ranking)
            rows[name] = [_precision_by_example(searcher, query, words) for query in queries]
        _print(rows)


def _index(
    data: Path,
    folder: Path,
    *,
    thorough: bool = False,
    narrated: bool = False,
    weights: dict[str, str] | None = None,
) -> Path:
    folder.mkdir()
    for subtitles in sorted(HERE.glob("*.vtt")):
        if narrated:
            (folder / subtitles.name).symlink_to(subtitles.resolve())
        video = folder / f"{subtitles.stem}.mp4"
        video.symlink_to((data / "video" / video.name).resolve())
        index_video(video, folder, thorough=thorough, weights=weights)
    return folder


def _queries(searcher: Searcher, half: str) -> list[Query]:
    rows = [json.loads(line) for line in (HERE / "queries.jsonl").read_text().splitlines()]
    return [
        Query(row["words"], list(dict.fromkeys(searcher.shot_at(*moment) for moment in row["relevant"])))
        for row in rows
        if row["half"] == half
    ]


def _precision(searcher: Searcher, query: Query, like: tuple[str, ...] = ()) -> float:
    hits = searcher.search(query.words, like=like, top=DEPTH)
    return average_precision(
        [f"{hit['video']}#{hit['shot']}" for hit in hits], set(query.relevant) - set(like)
    )


def _precision_by_example(searcher: Searcher, query: Query, with_words: bool) -> float:
    asked = query if with_words else query._replace(words="")
    return float(np.mean([_precision(searcher, asked, (shot,)) for shot in query.relevant[:MOST_EXAMPLES]]))


def _print(precisions: dict[str, list[float]]) -> None:
    """With 95% intervals over the queries. Those of the differences are paired."""
    first = np.array(next(iter(precisions.values())))
    rows = [
        {
            "ranking": name,
            f"mAP@{DEPTH}": _interval(np.array(own), ".3f"),
            "less the first row": _interval(own - first, "+.3f"),
        }
        for name, own in precisions.items()
    ]
    print_markdown(rows)


def _interval(values: Float[np.ndarray, " query"], form: str) -> str:
    return f"{values.mean():{form}} ± {stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.3f}"
