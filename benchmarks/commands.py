"""Every command and its Python function, on a small input and on one ten times as large.

python -m benchmarks.commands VIDEO [--only COMMAND...] [--scales 1 10]

A command is a whole process with empty caches, so it pays for imports and compilation. Its function is
then timed in a new process, after the imports, with the command's compilations but not its features.
"""

import argparse
import json
import os
import shutil
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import lgss_jax as api
from benchmarks.measure import in_new_process, lgss, looped, print_markdown, run_command, timed
from lgss_jax.support.timecode import clock

PORT = 8791
FILMS, SHOTS = 6, 300


class Case(NamedTuple):
    """`call` gets the function. A case that is `cached` finds the features of the cases before it."""

    words: list[Any]
    function: str
    call: Callable[[Any], Any]
    cached: bool = False


def cases(inputs: Path, out: Path) -> dict[str, Case]:
    video, films, labels, index, run = (
        inputs / "video.mp4",
        inputs / "films",
        inputs / "labels",
        out / "index",
        out / "run",
    )
    files, voters = sorted(films.iterdir()), sorted(inputs.glob("voters/*"))
    quick = {"data.path": films, "epochs": 4, "data.folds": 3}
    table = {"data.path": films, "seeds": 1, "data.folds": 3}

    def flags(config: str, keys: dict[str, Any]) -> list[str]:
        return [f"--config={config}", *(f"--config.{key}={value}" for key, value in keys.items())]

    def configured(config: str, keys: dict[str, Any], workdir: Path) -> Callable[[Any], Any]:
        return lambda function: function(api.load_config(config, keys), workdir)

    def serve(review: Any) -> None:
        threading.Thread(target=review, args=([video], labels, "me", PORT), daemon=True).start()
        while not answers():
            time.sleep(0.02)

    topics = inputs / "topics", inputs / "qrels"
    checkpoint, experiment = inputs / "model.pth.tar", str(inputs / "table.py")
    return {
        "shots": Case([video], "detect_shots", lambda f: f(video)),
        "extract": Case([video, "-o", out], "extract", lambda f: f(video)),
        "segment": Case([video], "segment", lambda f: f(video)),
        "index": Case([video, "--index", index], "index_video", lambda f: f(video, index)),
        "search": Case(["a robot", "--index", index], "search", lambda f: f("a robot", index)),
        "search-eval": Case(
            [*topics, "--index", index], "evaluate_search", lambda f: f(api.Searcher(index), *topics)
        ),
        "library": Case(["--index", index], "list_videos", lambda f: f(index)),
        "transcript": Case(["--index", index], "read_transcripts", lambda f: f(index)),
        "review": Case([video, "--labels", labels, "--port", PORT], "review", serve, True),
        "export-labels": Case(
            [video, "-o", out / "labels", "--labels", labels, "--labeller=me"],
            "export_labels",
            lambda f: f(video, out / "labels", labels, "me"),
            True,
        ),
        "agreement": Case(voters, "agreement", lambda f: f(voters)),
        "prepare": Case(
            ["feature_files", films, "-o", out], "prepare", lambda f: f("feature_files", films, out)
        ),
        "train": Case([*flags("demo", quick), "--workdir", run], "train", configured("demo", quick, run)),
        "eval": Case(["--workdir", run], "evaluate", lambda f: f(run)),
        "export-model": Case(
            ["--workdir", run, "-o", out / "hub"], "export_model", lambda f: f(run, out / "hub")
        ),
        "crossval": Case(
            [*flags("demo", quick), "--workdir", out], "cross_validate", configured("demo", quick, out)
        ),
        "experiment": Case(
            [*flags(experiment, table), "--workdir", out],
            "run_experiment",
            configured(experiment, table, out),
        ),
        "score": Case(files, "score", lambda f: f(files)),
        "import-checkpoint": Case(
            [checkpoint, "--workdir", out], "import_checkpoint", lambda f: f(checkpoint, out)
        ),
        "demo": Case(["-o", out / "demo"], "demo", lambda f: f(out / "demo")),
    }


_TABLE = """
from lgss_jax.experiments.rows import Row, experiment_config
def get_config():
    rows = [Row("DP", baseline="dp"), Row("LGSS", {"epochs": 4}, "demo")]
    return experiment_config("table", "Two rows", lambda _: rows)
"""


def write_inputs(folder: Path, source: Path, scale: int) -> dict[str, Any]:
    import torch

    from lgss_jax.features.extraction import Footage
    from lgss_jax.scenes.decisions import Labels

    folder.mkdir()
    footage, random = Footage(looped(source, scale, folder / "video.mp4")), np.random.default_rng(0)
    for frame in footage.shots[1:, 0].tolist():
        Labels(folder / "labels").decide(footage.cache.content_id, "me", frame, int(random.random() < 0.1))
    lines = (f"{clock(start)} --> {clock(end)}\nLine {start:.0f}\n" for start, end in footage.times.tolist())
    (folder / "video.vtt").write_text("\n".join(["WEBVTT\n", *lines]))
    for seed in range(FILMS * scale):
        film = api.synthetic_film(seed, SHOTS)
        film.replace(scores=random.random(SHOTS - 1)).save(folder / f"films/{film.name}.npz")
    film = api.synthetic_film(0, SHOTS * scale)
    for voter in range(5):
        film.replace(boundary=random.random(len(film) - 1) < 0.1).save(folder / f"voters/{voter}.npz")
    topics = range(3 * scale)
    (folder / "topics").write_text("\n".join(json.dumps({"id": n, "words": f"{n} people"}) for n in topics))
    (folder / "qrels").write_text("\n".join(f"{n} 0 video#{n} 1" for n in topics))
    (folder / "table.py").write_text(_TABLE)
    lstm = torch.nn.LSTM(256 * scale, 512, bidirectional=True).state_dict()
    layers = {
        "bnet.conv1": (128, 1, 4, 1),
        "bnet.cos.conv1": (128, 1, 2, 1),
        "fc1": (100, 1024),
        "fc2": (2, 100),
    }
    state = {f"lstm.{key}": value for key, value in lstm.items()}
    for name, shape in layers.items():
        state |= {f"{name}.weight": torch.rand(shape), f"{name}.bias": torch.rand(shape[0])}
    torch.save({"state_dict": {f"bnet_place.{k}": v for k, v in state.items()}}, folder / "model.pth.tar")
    return {}


def answers() -> bool:
    with socket.socket() as client:
        client.settimeout(0.05)
        try:
            client.connect(("127.0.0.1", PORT))
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return bool(client.recv(1))
        except OSError:
            return False


def call_function(name: str, inputs: Path, out: Path, compiled: str) -> dict[str, float]:
    os.environ |= {"JAX_COMPILATION_CACHE_DIR": compiled}
    case = cases(inputs, out)[name]
    function = getattr(api, case.function)
    return {"seconds": timed(lambda: case.call(function))[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10])
    options, rows = parser.parse_args(), dict[str, dict[str, str]]()
    for scale in options.scales:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            os.environ["LGSS_CACHE"] = str(cache := folder / "cache")
            in_new_process(write_inputs, folder / "in", options.video, scale)
            for name, case in cases(folder / "in", folder / "command").items():
                if name not in (options.only or [name]) or (name == "demo" and scale > 1):
                    continue
                shutil.rmtree(cache / ("compiled" if case.cached else ""), ignore_errors=True)
                if case.cached:
                    in_new_process(_extract, folder / "in/video.mp4")
                command = run_command(lgss(name, *case.words), answers if name == "review" else bool)
                for features in [] if case.cached else cache.glob("videos*"):
                    shutil.rmtree(features)
                call = in_new_process(
                    call_function, name, folder / "in", folder / "python", str(cache / "compiled")
                )
                row = rows.setdefault(name, {"command": f"`{name}`", "function": f"`{case.function}`"})
                for kind, figures in (("command", command), ("function", call)):
                    row[f"{kind}, {scale}x"] = f"{figures['seconds']:.2f} s, {figures['peak_gb']:.2f} GB"
                print(row, file=sys.stderr)
    print_markdown(list(rows.values()))


def _extract(video: Path) -> dict[str, Any]:
    return {"shots": len(api.extract(video))}


if __name__ == "__main__":
    main()
