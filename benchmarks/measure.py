"""Timing and memory, shared by the benchmarks."""

import concurrent.futures
import multiprocessing
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import Any


def median_seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """The median time of `work`, after one call that warms it up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _peak_gigabytes(pid: int | str = "self") -> float:
    # Not ru_maxrss, which starts from the parent's size.
    with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return next((int(line.split()[1]) for line in status if line.startswith("VmHWM")), 0) * 1024 / 1e9


def _with_memory(work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    return {**work(*arguments), "peak_gb": _peak_gigabytes()}


def in_new_process(work: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """`work`'s figures and its peak memory, with no other library's threads or memory beside it."""
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, work, *arguments).result()


def run_command(words: Sequence[Any], **environment: str) -> dict[str, float]:
    """A whole process's seconds and peak memory."""
    start, peak = time.perf_counter(), 0.0
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        list(map(str, words)), stdout=quiet, stderr=quiet, env=os.environ | environment
    )
    while process.poll() is None:
        peak = max(peak, _peak_gigabytes(process.pid))
        time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return {"seconds": time.perf_counter() - start, "peak_gb": peak}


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
