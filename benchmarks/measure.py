"""Timing and memory, shared by the benchmarks."""

import concurrent.futures
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def median_seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """The median time of `work`, after one call that warms it up."""
    work()
    return statistics.median(timed(work)[0] for _ in range(repeats))


def peak_gigabytes(pid: int | str = "self") -> float:
    # Not ru_maxrss, which starts from the parent's size.
    with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return next((int(line.split()[1]) for line in status if line.startswith("VmHWM")), 0) * 1024 / 1e9


def _with_memory(work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    return {**work(*arguments), "peak_gb": peak_gigabytes()}


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def in_new_process(work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """`work`'s figures and its peak memory, with no other library's threads or memory beside it."""
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, work, *arguments).result()


def lgss(*words: Any) -> list[Any]:
    return [sys.executable, "-m", "lgss_jax", *words]


def looped(video: Path, times: int, path: Path) -> Path:
    """A video that is `times` as long. It needs the ffmpeg program."""
    run_command(["ffmpeg", "-stream_loop", times - 1, "-i", video, "-c", "copy", path])
    return path


def run_command(
    words: Sequence[Any], until: Callable[[], bool] = lambda: False, **environment: str
) -> dict[str, float]:
    """A whole process's seconds and peak memory. A server is stopped once `until` holds."""
    start, peak = time.perf_counter(), 0.0
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        list(map(str, words)), stdin=quiet, stdout=quiet, stderr=quiet, env=os.environ | environment
    )
    while process.poll() is None and not until():
        peak = max(peak, peak_gigabytes(process.pid))
        time.sleep(0.02)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    process.kill()
    process.wait()
    return {"seconds": seconds, "peak_gb": peak}


def print_markdown(rows: Sequence[dict[str, Any]]) -> None:
    def text(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return str(value)

    columns = list(dict.fromkeys(key for row in rows for key in row))
    for line in (
        columns,
        ["---"] * len(columns),
        *([text(row.get(key, "")) for key in columns] for row in rows),
    ):
        print("| " + " | ".join(line) + " |")
    print(flush=True)
