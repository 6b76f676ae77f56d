"""Hits as an HTML contact sheet."""

from pathlib import Path
from typing import Any

from lgss_jax.exports.pages import render
from lgss_jax.retrieval.index_file import Store


def contact_sheet(query: str, hits: list[dict[str, Any]], index: str | Path) -> str:
    thumbnails = [Store(index).thumbnail(hit["video"], hit["shot"]) for hit in hits]
    return render(
        "hits.html",
        query=query,
        hits=hits,
        thumbnails=thumbnails,
        names=[Path(hit["video"]).name for hit in hits],
    )
