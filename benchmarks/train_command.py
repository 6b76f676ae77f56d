"""`lgss train` as a whole process, with validation and checkpoints, on synthetic films.

python -m benchmarks.train_command [--against OTHER/.venv/bin/lgss] [--only paper spectrograms small]

Speed is taken from the end of the first epoch to the end of the last. Compilation is the difference between
a first run and one that finds its compiled functions.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import in_new_process, lgss, peak_gigabytes, print_markdown
from benchmarks.network import FLOP_PER_BOUNDARY, VISUAL, matrix_rate
from benchmarks.training_clock import Widths, write_films


class Case(NamedTuple):
    config: str
    widths: Widths
    films: int
    shots: int
    epochs: int
    dtypes: tuple[str, ...] = ("float32",)


CASES = {
    "paper": Case("paper", VISUAL, films=6, shots=1281, epochs=5, dtypes=("float32", "bfloat16")),
    "spectrograms": Case("paper", {**VISUAL, "audio": (257, 90)}, films=1, shots=150, epochs=3),
    "small": Case("demo", {"place": 64, "cast": 32, "action": 32}, films=4, shots=300, epochs=4),
}


def train(program: list[str], case: Case, dtype: str, films: Path, cache: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as workdir:
        settings = {"data.path": films, "epochs": case.epochs, "model.dtype": dtype}
        words = [*program, "train", f"--config={case.config}", f"--workdir={workdir}"]
        words += [f"--config.{key}={value}" for key, value in settings.items()]
        start, epoch_ends, peak = time.perf_counter(), [], 0.0
        environment = {**os.environ, "LGSS_CACHE": str(cache)}
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=environment) as process:
            for line in process.stderr or ():
                peak = max(peak, peak_gigabytes(process.pid))
                if line.startswith("Epoch"):
                    epoch_ends.append(time.perf_counter())
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, words)
        seconds = time.perf_counter() - start
    boundaries = (case.epochs - 1) * case.films * (case.shots - 1)
    return {
        "boundaries/s": boundaries / (epoch_ends[-1] - epoch_ends[0]),
        "seconds": seconds,
        "peak_gb": peak,
    }


def measure(name: str, programs: dict[str, list[str]], folder: Path) -> None:
    case, rows = CASES[name], []
    write_films(folder / "films", case.widths, case.films, case.shots)
    gflops = in_new_process(matrix_rate)["gflops"] if name == "paper" else None
    for dtype in case.dtypes:
        for version, program in programs.items():
            arguments = program, case, dtype, folder / "films", folder / f"cache-{version}"
            figures = train(*arguments)
            if gflops:
                figures[f"share of {gflops:.0f} GFLOP/s"] = (
                    figures["boundaries/s"] * FLOP_PER_BOUNDARY / gflops / 1e9
                )
            if name == "small":
                figures["compilation, s"] = figures["seconds"] - train(*arguments)["seconds"]
            rows.append({name: version, "dtype": dtype, **figures})
    print_markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", help="another version's lgss program")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    programs = {"this": lgss()}
    if options.against:
        programs["other"] = [options.against]
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            measure(name, programs, Path(folder))


if __name__ == "__main__":
    main()
