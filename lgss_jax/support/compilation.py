"""How this package's functions are compiled."""

from collections.abc import Callable
from typing import Any

import jax

# Other backends ignore both. XLA otherwise leaves half of each AVX-512 register idle, and keeps
# more temporaries alive than a CPU gains from.
_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}


def tuned_jit(function: Callable[..., Any], **options: Any) -> Any:
    """`jax.jit` for outermost functions; JAX allows no compiler options on nested ones."""
    return jax.jit(function, compiler_options=_OPTIONS | options.pop("compiler_options", {}), **options)
