"""How long the review server takes to answer a decision on a long film, over HTTP.

    python -m benchmarks.review [--shots 4000] [--decisions 200]

An answer includes storing the decision, adapting the model, regrouping and choosing the next questions. The
film is generated. Its `place` features are synthetic, and as wide as the default encoder's.
"""

import argparse
import contextlib
import os
import socket
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

import httpx
import numpy as np

from lgss_jax import SceneModel, synthetic_film
from lgss_jax.features.modalities import Modality, open_modalities
from lgss_jax.labelling.downloads import Downloads
from lgss_jax.labelling.films import ReviewedFilm
from lgss_jax.labelling.routes import create_app
from lgss_jax.labelling.server import listen, serve
from lgss_jax.scenes.decisions import Change, Labels
from lgss_jax.video.writer import write_video

SHOT_FRAMES = 2
PLACE_WIDTH = 384


def open_film(folder: Path, count: int) -> tuple[ReviewedFilm, dict[int, int]]:
    """The film, and the true label of each cut."""
    truth, random = synthetic_film(0, count, {"place": PLACE_WIDTH}), np.random.default_rng(0)
    pictures = random.integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
    write_video(folder / "film.mp4", pictures.repeat(SHOT_FRAMES, axis=0))
    shots = SHOT_FRAMES * np.arange(count)[:, None] + [0, SHOT_FRAMES - 1]
    rows = iter(truth.features["place"])
    place = Modality("place", "synthetic", lambda given: [next(rows) for _ in given])
    modalities = [place, *open_modalities(["colour"])]
    film = ReviewedFilm(
        folder / "film.mp4", Labels(folder / "labels"), "me", SceneModel.load(), modalities, shots
    )
    return film, dict(zip(shots[1:, 0].tolist(), np.asarray(truth.boundary).tolist(), strict=True))


def time_decisions(client: httpx.Client, frames: Sequence[int], truth: dict[int, int]) -> str:
    milliseconds = []
    for frame in frames:
        start = time.perf_counter()
        client.put(
            f"actions/{frame}", json={"changes": [["label", frame, truth[frame]]]}
        ).raise_for_status().json()
        milliseconds.append(1000 * (time.perf_counter() - start))
    median, high, longest = np.quantile(milliseconds, [0.5, 0.95, 1])
    return f"median {median:.0f} ms, 95th percentile {high:.0f} ms, longest {longest:.0f} ms"


def measure(folder: Path, listener: socket.socket, shots: int, decisions: int) -> None:
    film, truth = open_film(folder, shots)
    opinion = film.state()["opinion"]
    assert opinion
    ranked = np.array(list(truth))[np.argsort(opinion["chances"])[::-1]].tolist()
    port = listener.getsockname()[1]
    with contextlib.closing(Downloads([])) as downloads:
        app = create_app([film], port, downloads)
        threading.Thread(target=serve, args=(app, listener), daemon=True).start()
        address = f"http://127.0.0.1:{port}/api/films/{film.id}"
        with httpx.Client(base_url=address, headers={"X-Session": app.state.session}, timeout=60) as client:
            print(f"{shots} shots, the first {decisions}:", time_decisions(client, ranked[:decisions], truth))
            film.record(
                "most", [Change("label", frame, truth[frame]) for frame in ranked[decisions:-decisions]]
            )
            print(f"{shots} shots, the last {decisions}:", time_decisions(client, ranked[-decisions:], truth))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--shots", type=int, default=4000)
    parser.add_argument("--decisions", type=int, default=200)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, listen(0) as listener:
        os.environ["LGSS_CACHE"] = folder
        measure(Path(folder), listener, arguments.shots, arguments.decisions)


if __name__ == "__main__":
    main()
