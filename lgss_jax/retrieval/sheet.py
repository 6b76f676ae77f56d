"""Hits as an HTML contact sheet, which can be sent on: it holds no absolute path."""

from collections.abc import Sequence
from pathlib import Path

from lgss_jax.exports.pages import render
from lgss_jax.retrieval.index_file import IndexFile
from lgss_jax.retrieval.names import VideoNames, shot_reference
from lgss_jax.retrieval.queries import Hit
from lgss_jax.retrieval.ranking import Ranking


def contact_sheet(
    query: str,
    hits: Sequence[Hit],
    index: str | Path,
    *,
    like: Sequence[str | Path] = (),
    unlike: Sequence[str | Path] = (),
    videos: Sequence[str | Path] = (),
    scenes: bool = False,
    ranking: Ranking | None = None,
) -> str:
    """A self-contained page. The keywords are those of the search, and are stated beneath its words.

    Raises:
      InputError: There is no index, or it does not hold a video that is named.
    """
    file = IndexFile(index)
    with file.reading() as snapshot:
        names = VideoNames.of(snapshot.entries(), file.folder)
        thumbnails = [snapshot.thumbnail(hit["video"], hit["shot"]) for hit in hits]
    parts = {
        "Like": [_example_name(example, names) for example in like],
        "Unlike": [_example_name(example, names) for example in unlike],
        "Only in": [_place_name(video, names) for video in videos],
        "Ranking": _settings(ranking) if ranking and ranking != Ranking() else [],
    }
    return render(
        "retrieval/hits.html",
        query=query or f"Like {', '.join(parts.pop('Like'))}",
        parts={label: values for label, values in parts.items() if values},
        unit="scene" if scenes else "shot",
        hits=list(zip(hits, thumbnails, strict=True)),
    )


def _place_name(name: str | Path, names: VideoNames) -> str:
    return f"{Path(name).resolve().name}/" if names.in_folder(name) else names.names[names.find(name)]


def _example_name(example: str | Path, names: VideoNames) -> str:
    if reference := shot_reference(example):
        video, shot = reference
        return f"{names.names[names.find(video)]}#{shot}"
    return Path(example).name


def _settings(ranking: Ranking) -> list[str]:
    sizes = " ".join(map(str, ranking.sizes))
    return [" + ".join(ranking.stages), f"descriptor {ranking.descriptor}", f"sizes {sizes}"]
