"""The review page's server. It listens on loopback and knows films only by their place in its list."""

import socket
import threading
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import uvicorn
from fastapi import Body, Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, JSONResponse

from lgss_jax.errors import InputError
from lgss_jax.labelling.films import ReviewedFilm, open_film
from lgss_jax.retrieval.queries import Searcher
from lgss_jax.scenes.decisions import Labels
from lgss_jax.support.progress import log

_PAGE = Path(__file__).with_name("page")
_FILES = {
    **{path.name: path for path in _PAGE.iterdir()},
    "style.css": _PAGE.parents[1] / "exports/style.css",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(
    films: Sequence[ReviewedFilm], labels: Labels, labeller: str, port: int, searcher: Searcher | None = None
) -> FastAPI:
    app = FastAPI(openapi_url=None)
    hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    @app.middleware("http")
    async def only_our_own_page(
        request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        host = request.headers.get("host")
        if host not in hosts or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return JSONResponse({"detail": "foreign Host or Origin"}, 403)
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    app.add_exception_handler(InputError, lambda _, error: JSONResponse({"detail": str(error)}, 400))

    def film_by_id(content: str) -> ReviewedFilm:
        # By content, so that a tab left open across a restart cannot label another film.
        for film in films:
            if film.footage.cache.content_id == content:
                return film
        raise HTTPException(404, "no such film")

    Given = Annotated[ReviewedFilm, Depends(film_by_id)]

    @app.get("/api/session")
    def session() -> dict[str, Any]:
        names = [
            {"id": f.footage.cache.content_id, "name": f.footage.path.name.encode(errors="replace").decode()}
            for f in films
        ]
        return {"labeller": labeller, "films": names, "searchable": searcher is not None}

    @app.get("/api/films/{content}")
    def describe(film: Given) -> dict[str, Any]:
        return film.as_record()

    @app.get("/api/films/{content}/labels")
    def current(content: str, _: Given) -> dict[int, int]:
        return labels.work(content).labels[labeller]

    @app.post("/api/films/{content}/decisions")
    def decide(
        content: str, film: Given, frame: Annotated[int, Body()], label: Annotated[Literal[-1, 0, 1], Body()]
    ) -> dict[str, str]:
        if frame not in film.footage.shots[1:, 0].tolist():
            raise HTTPException(422, "there is no cut at that frame; reload the page")
        return {"id": labels.decide(content, labeller, frame, label)}

    @app.delete("/api/films/{content}/decisions/{decision}")
    def undo(content: str, _: Given, decision: str) -> None:
        labels.undo(content, labeller, decision)

    @app.get("/api/films/{content}/shots/{shot}")
    def thumbnail(film: Given, shot: int) -> Response:
        if not 0 <= shot < len(film.thumbnails):
            raise HTTPException(404, "no such shot")
        return Response(film.thumbnails[shot], media_type="image/jpeg")

    @app.get("/api/films/{content}/video")
    def video(film: Given) -> Response:
        return FileResponse(film.footage.path, media_type="video/mp4")

    @app.api_route("/api/films/{content}/proxy", methods=["GET", "HEAD"])
    async def proxy(film: Given) -> Response:
        if not film.proxy.done():
            return Response(status_code=202)
        if error := film.proxy.exception():
            raise InputError(f"could not convert the video: {error}")
        return FileResponse(film.proxy.result())

    if searcher:
        app.get("/api/search")(_search_route(films, searcher))

    @app.get("/{name:path}")
    def page(name: str) -> Response:
        if (path := _FILES.get(name or "index.html")) is None:
            raise HTTPException(404, "no such file")
        return FileResponse(path)

    return app


def _search_route(films: Sequence[ReviewedFilm], searcher: Searcher) -> Callable[..., list[dict[str, Any]]]:
    by_id, lock = {film.footage.cache.content_id: film for film in films}, threading.Lock()

    def search(words: str = "", film: str = "", time: float = 0.0) -> list[dict[str, Any]]:
        """Words, or the shot of `film` at `time`. By time, since the index has its own shots."""
        paths = {row["content"]: row["path"] for row in searcher.store.videos() if row["content"] in by_id}
        if not paths or (film and film not in paths):
            raise InputError("this video is not in the index; add it with `lgss index`")
        with lock:
            like = [searcher.shot_at(paths[film], time)] if film else []
            hits = searcher.search(words, like=like, videos=list(paths.values()), top=24)
        ids = {path: content for content, path in paths.items()}

        def shown(hit: dict[str, Any]) -> dict[str, Any]:
            starts = by_id[ids[hit["video"]]].footage.times[:, 0]
            shot = int(np.searchsorted(starts, (hit["start"] + hit["end"]) / 2, "right")) - 1
            return {"film": ids[hit["video"]], "shot": shot, "start": hit["start"], "text": hit["text"]}

        return list(map(shown, hits))

    return search


def review(
    videos: Sequence[str | Path],
    labels: str | Path,
    labeller: str,
    port: int = 8765,
    *,
    index: str | Path | None = None,
    **options: Any,
) -> None:
    """Serves the page until interrupted. `options` are `blind` and `segment`'s; port 0 takes any."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port} ({error.strerror}); choose another with --port"
        ) from error
    with listener:
        store, films, searcher = (
            Labels(labels),
            [],
            Searcher(index, weights=options.get("weights")) if index else None,
        )
        if searcher and not searcher.store.videos():
            raise InputError(f"{index}: the index is empty; add videos with `lgss index`")
        for video in videos:
            try:
                films.append(open_film(video, store, **options))
            except InputError as error:
                log.error("Error: %s", error)
        if not films:
            raise InputError("there is no video to review")
        port = listener.getsockname()[1]
        log.info(
            "Open http://127.0.0.1:%d/ and label as %s. Decisions go to %s. Ctrl+C stops.",
            port,
            labeller,
            labels,
        )
        app = create_app(films, store, labeller, port, searcher)
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])
