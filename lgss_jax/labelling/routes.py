"""The page's HTTP interface. It knows only the films that it was given, and only by their content."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from starlette.background import BackgroundTask

from lgss_jax.errors import InputError
from lgss_jax.labelling.downloads import OFFERED, Downloads, Subject
from lgss_jax.labelling.films import MisfitError, ReviewedFilm
from lgss_jax.labelling.finder import Finder
from lgss_jax.labelling.playback import playback_of
from lgss_jax.scenes.decisions import Change

_PAGE = Path(__file__).with_name("page")
_FILES = {path.name: path for path in [*_PAGE.iterdir(), _PAGE.parents[1] / "exports/style.css"]}
# Some systems' own tables call JavaScript plain text, which a browser then refuses to run.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_LASTING = {"Cache-Control": "private, max-age=3600"}


def create_app(
    films: Sequence[ReviewedFilm], port: int, downloads: Downloads, finder: Finder | None = None
) -> FastAPI:
    """The page and its interface, for one labeller's `films` and a server on this port of 127.0.0.1."""
    app = FastAPI(openapi_url=None)
    app.state.films = {film.id: film for film in films}
    app.state.downloads, app.state.finder = downloads, finder
    app.state.session = secrets.token_hex(8)
    app.state.hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
    app.middleware("http")(_only_our_own_page)
    app.add_exception_handler(MisfitError, lambda _, error: _refusal(str(error), 422))
    app.add_exception_handler(InputError, lambda _, error: _refusal(str(error), 400))
    app.add_exception_handler(OSError, lambda _, error: _refusal(str(error), 500))
    app.include_router(_routes)
    return app


def _refusal(message: str, status: int) -> Response:
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, status)


async def _only_our_own_page(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    host, state = request.headers.get("host"), request.app.state
    if host not in state.hosts or request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return _refusal("foreign Host or Origin", 403)
    # A tab that outlived its server may show another labeller's name, or predictions that are now hidden.
    session = request.headers.get("x-session")
    if session != state.session and (session is not None or request.method not in ("GET", "HEAD")):
        return _refusal("the server was restarted; reload the page", 409)
    response = await answer(request)
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-cache")
    return response


async def _film(request: Request, film_id: str) -> ReviewedFilm:
    if film_id not in request.app.state.films:
        raise HTTPException(404, "no such film")
    return request.app.state.films[film_id]


_routes = APIRouter()
GivenFilm = Annotated[ReviewedFilm, Depends(_film)]


@_routes.get("/api/session")
def session(request: Request) -> Response:
    state = request.app.state
    films: list[ReviewedFilm] = list(state.films.values())
    last_changes = {film.id: film.store.last_change(film.id, film.labeller) for film in films}
    latest = max(films, key=lambda film: change.made if (change := last_changes[film.id]) else "")
    listed = [
        {
            "id": film.id,
            "name": film.name,
            "labels": str(film.store.path.resolve()).encode(errors="replace").decode(),
            "last_frame": change.frame if (change := last_changes[film.id]) else None,
        }
        for film in films
    ]
    return JSONResponse(
        {
            "id": state.session,
            "labeller": latest.labeller,
            "films": listed,
            "latest": latest.id,
            "searchable": state.finder is not None,
            "downloads": OFFERED,
        }
    )


@_routes.get("/api/alive")
async def alive() -> None:
    """The page calls this now and then, to notice a restart."""


@_routes.get("/api/films/{film_id}")
def film_state(film: GivenFilm) -> Response:
    return JSONResponse(film.state())


@_routes.get("/api/films/{film_id}/playback")
def playback(film: GivenFilm) -> Response:
    times = film.footage.detected.frame_times.round(5).tolist()
    return JSONResponse({**playback_of(film.footage), "times": times})


@_routes.put("/api/films/{film_id}/actions/{action}")
def act(film: GivenFilm, action: str, changes: Annotated[list[Change], Body(embed=True)]) -> Response:
    """The page names each action, so sending one twice stores it once."""
    film.record(action, changes)
    return JSONResponse(film.state())


@_routes.put("/api/films/{film_id}/actions/{action}/undone")
def undo(film: GivenFilm, action: str, undone: Annotated[bool, Body(embed=True)]) -> Response:
    film.store.undo(film.id, film.labeller, action, undone)
    return JSONResponse(film.state())


@_routes.get("/api/films/{film_id}/keyframes/{first}/{last}")
async def keyframe(film: GivenFilm, first: int, last: int) -> Response:
    if (picture := film.footage.keyframe((first, last))) is None:
        raise HTTPException(404, "no such shot")
    return Response(picture, media_type="image/jpeg", headers=_LASTING)


@_routes.get("/api/films/{film_id}/video")
def video(film: GivenFilm) -> Response:
    return _file(film.footage.path, "video/mp4")


@_routes.get("/api/films/{film_id}/copy")
def copy(film: GivenFilm) -> Response:
    return _file(film.copy.path, "video/mp4")


@_routes.get("/api/films/{film_id}/conversion")
def conversion(film: GivenFilm) -> Response:
    return JSONResponse(film.copy.status())


@_routes.post("/api/films/{film_id}/conversion")
def convert(film: GivenFilm, again: Annotated[bool, Body(embed=True)]) -> Response:
    film.copy.start(again=again)
    return JSONResponse(film.copy.status())


@_routes.post("/api/films/{film_id}/downloads/{subject}/{format_name}")
def prepare_download(request: Request, film: GivenFilm, subject: Subject, format_name: str) -> Response:
    ticket = request.app.state.downloads.prepare(film, subject, format_name)
    return JSONResponse({"address": f"/api/downloads/{ticket}"})


@_routes.get("/api/downloads/{ticket}")
def download(request: Request, ticket: str) -> Response:
    if (path := request.app.state.downloads.take(ticket)) is None:
        raise HTTPException(404, "no such download")
    name = path.name.encode(errors="replace").decode()
    delete = BackgroundTask(path.unlink)
    return FileResponse(path, filename=name, media_type="application/octet-stream", background=delete)


@_routes.get("/api/search")
def search(request: Request, words: str = "", film: str = "", time: float = 0.0) -> Response:
    state = request.app.state
    if state.finder is None:
        raise HTTPException(404, "there is no index; start the server with --index")
    return JSONResponse(state.finder.search(words, state.films.get(film), time))


@_routes.get("/{name:path}")
def page(name: str) -> Response:
    path = _FILES.get(name or "index.html")
    if path is None or path.suffix not in _MEDIA_TYPES:
        raise HTTPException(404, "no such file")
    return _file(path, _MEDIA_TYPES[path.suffix])


def _file(path: Path, media_type: str) -> Response:
    if not path.is_file():
        raise HTTPException(404, "the file is gone")
    return FileResponse(path, media_type=media_type)
