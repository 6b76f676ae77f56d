"""Several runs at once. Each is an ordinary run in its own thread; only their steps meet, under `vmap`."""

import concurrent.futures
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from lgss_jax.errors import InputError
from lgss_jax.support.compilation import tuned_jit
from lgss_jax.training.preemption import deferred_sigterm
from lgss_jax.training.step import train_steps

_this_thread = threading.local()


@functools.partial(tuned_jit, static_argnums=0)
def _steps_of_all(module: nn.Module, runs: list[tuple[Any, ...]]) -> list[Any]:
    stacked = jax.tree.map(lambda *arrays: jnp.stack(arrays), *runs)
    results = jax.vmap(functools.partial(train_steps.__wrapped__, module))(*stacked)
    return [jax.tree.map(lambda x, run=run: x[run], results) for run in range(len(runs))]


class _Meeting:
    """Holds each run's request until every run that is still going has made one."""

    def __init__(self, runs: int) -> None:
        self._going, self._lock = runs, threading.Lock()
        self._waiting: dict[int, tuple[nn.Module, tuple[Any, ...], concurrent.futures.Future[Any]]] = {}

    def request(self, run: int, module: nn.Module, arguments: tuple[Any, ...]) -> Any:
        answer: concurrent.futures.Future[Any] = concurrent.futures.Future()
        with self._lock:
            self._waiting[run] = module, arguments, answer
            self._serve_if_all_wait()
        return answer.result()

    def leave(self) -> None:
        with self._lock:
            self._going -= 1
            self._serve_if_all_wait()

    def _serve_if_all_wait(self) -> None:
        if len(self._waiting) < self._going:
            return
        alike: dict[Any, list[Any]] = {}
        for _, (module, arguments, answer) in sorted(self._waiting.items()):
            alike.setdefault((module, *map(jnp.shape, jax.tree.leaves(arguments))), []).append(
                (arguments, answer)
            )
        self._waiting = {}
        for (module, *_), requests in alike.items():
            try:
                for (_, answer), result in zip(
                    requests, _steps_of_all(module, [a for a, _ in requests]), strict=True
                ):
                    answer.set_result(result)
            except Exception as error:
                for _, answer in requests:
                    answer.set_exception(error)


def dispatch_steps(module: nn.Module, *arguments: Any) -> Any:
    """`train_steps`, alone or with the runs of the same `run_together`."""
    request = getattr(_this_thread, "request", None)
    return request(module, arguments) if request else train_steps(module, *arguments)


def run_together(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    if len(jobs) == 1:
        return [jobs[0]()]
    if jax.process_count() > 1:
        raise InputError("runs can be trained together on one host only")
    meeting = _Meeting(len(jobs))

    def attend(run: int) -> Any:
        _this_thread.request = functools.partial(meeting.request, run)
        try:
            return jobs[run]()
        finally:
            meeting.leave()

    with deferred_sigterm() as stop, concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
        try:
            return list(pool.map(attend, range(len(jobs))))
        except BaseException:
            stop.set()
            raise
