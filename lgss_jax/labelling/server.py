"""Opening videos for review, and serving the page on loopback."""

import contextlib
import gc
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from lgss_jax.errors import InputError, local_path
from lgss_jax.features.extraction import ShotList
from lgss_jax.features.modalities import DEFAULT_NAMES
from lgss_jax.labelling.downloads import Downloads
from lgss_jax.labelling.films import ReviewedFilm
from lgss_jax.labelling.finder import Finder
from lgss_jax.labelling.routes import create_app
from lgss_jax.retrieval.queries import Searcher
from lgss_jax.scenes import label_files
from lgss_jax.scenes.decisions import Labels
from lgss_jax.scenes.model import SceneModel
from lgss_jax.segmentation import modalities_for
from lgss_jax.shots.settings import ShotSettings
from lgss_jax.support.progress import log

_SHUTDOWN_SECONDS = 2  # A player holds its connection open for as long as it is allowed to.


def review(
    videos: Sequence[str | Path],
    labels: str | Path | None,
    labeller: str,
    port: int = 8765,
    *,
    blind: bool = False,
    index: str | Path | None = None,
    model: SceneModel | str | Path = "default",
    shots: ShotList | None = None,
    sensitivity: float | None = None,
    min_shot_length: float | None = None,
    crop: Sequence[float] | None = None,
    modalities: Sequence[str] | None = None,
    weights: Mapping[str, str] | None = None,
) -> None:
    """Serves the review page on 127.0.0.1 until interrupted. A video that cannot be opened is logged.

    Args:
      labels: The labels file. With None, each video's decisions go where its earlier ones are, or else to
        lgss-labels.sqlite in this folder.
      labeller: Whose decisions these are.
      port: 0 takes any that is free.
      blind: Predict nothing.
      index: A search index, to search from the page.
      model, shots, modalities, weights: As for `segment`. `shots` goes with one video.
      sensitivity, min_shot_length, crop: Likewise. The labels file keeps the shots that they give and
        the crop, until one of them is given again.

    Raises:
      InputError: The port is taken, the model or the index cannot be used, or no video can be opened.
    """
    if shots is not None and len(videos) != 1:
        raise InputError("--shots goes with one video")
    settings = None
    if any(setting is not None for setting in (sensitivity, min_shot_length, crop)):
        settings = ShotSettings.checked(
            sensitivity=sensitivity or 0.0,
            min_shot_length=min_shot_length or 0.0,
            crop=crop,
            listed=shots is not None,
        )
    with (
        listen(port) as listener,
        contextlib.closing(Downloads(modalities or DEFAULT_NAMES, weights)) as downloads,
    ):
        searcher = Searcher(index, weights=weights) if index else None
        if searcher and not searcher.paths():
            raise InputError(f"{index}: the index is empty; add videos with `lgss index`")
        predictor = None
        if not blind:
            predictor = model if isinstance(model, SceneModel) else SceneModel.load(model)

        films = []
        for video in map(Path, videos):
            try:
                store = Labels(label_files.default_file(video) if labels is None else local_path(labels))
                chosen = modalities_for(predictor, video, modalities, weights) if predictor else []
                films.append(ReviewedFilm(video, store, labeller, predictor, chosen, shots, settings))
                label_files.remember(store.path)
                _point_to_earlier_work(films[-1], video)
            except (InputError, OSError) as error:
                log.error("Error: %s", error)
        if not films:
            raise InputError("there is no video to review")

        port = listener.getsockname()[1]
        app = create_app(films, port, downloads, Finder(searcher, films) if searcher else None)
        files = ", ".join(dict.fromkeys(str(film.store.path.resolve()) for film in films))
        address = f"http://127.0.0.1:{port}/"
        log.info("Open %s and label as %s. Decisions go to %s. Ctrl+C stops.", address, labeller, files)
        serve(app, listener)


def _point_to_earlier_work(film: ReviewedFilm, video: Path) -> None:
    """Someone who forgets --labeller or --labels gets an untouched film, and would think their work lost."""
    labellers = film.store.work(film.id).labellers
    if film.labeller in labellers:
        return
    if labellers:
        names = ", ".join(labellers)
        log.info("%s: starting afresh as %s; --labeller resumes the work of: %s", video, film.labeller, names)
    elif elsewhere := label_files.unused_decisions(video, film.store.path):
        log.warning("%s", elsewhere)


def serve(app: FastAPI, listener: socket.socket) -> None:
    """Answers requests until interrupted."""
    settings = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_SHUTDOWN_SECONDS)
    gc.freeze()  # Otherwise a decision now and then waits while all of JAX's objects are traversed.
    try:
        uvicorn.Server(settings).run([listener])
    finally:
        gc.unfreeze()


def listen(port: int) -> socket.socket:
    """A socket on 127.0.0.1. Port 0 takes any that is free."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        message = f"cannot listen on port {port} ({error.strerror}); choose another with --port"
        raise InputError(message) from error
    # Otherwise a small answer waits 40 ms for the browser to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
