"""How this package's functions are compiled."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax

Result = TypeVar("Result")

_CPU_OPTIONS = {
    # XLA otherwise leaves half of each AVX-512 register idle.
    "xla_cpu_prefer_vector_width": 512,
    # It otherwise keeps more temporaries alive than a CPU gains from.
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    # Its kernels come vectorised, so LLVM's higher levels add a third to compilation and no speed.
    "xla_backend_optimization_level": 1,
}


def tuned_jit(
    function: Callable[..., Result], compiler_options: Mapping[str, object] | None = None, **options: Any
) -> Callable[..., Result]:
    """`jax.jit` with options for a CPU, for outermost functions; JAX allows none on nested ones.

    The backend is looked at on first use, so that importing a module does not start it. `jitted()` on the
    result gives what `jax.jit` returned.
    """

    @functools.cache
    def jitted() -> jax.stages.Wrapped:
        on_cpu = jax.default_backend() == "cpu"
        for_compiler = {**_CPU_OPTIONS, **(compiler_options or {})} if on_cpu else None
        return jax.jit(function, compiler_options=for_compiler, **options)

    @functools.wraps(function)
    def call(*arguments: object, **keywords: object) -> Result:
        return jitted()(*arguments, **keywords)

    call.jitted = jitted  # type: ignore[attr-defined]
    return call


@contextlib.contextmanager
def beside(rehearse: Callable[..., object], *arguments: object) -> Iterator[None]:
    """Compiles in a thread, and waits for it at the end. A fault is left to show in the real run."""
    with ThreadPoolExecutor(1) as worker:
        worker.submit(rehearse, *arguments)
        yield
