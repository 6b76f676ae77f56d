"""Giving freed memory back to the system."""

import ctypes
import platform


def release_freed_memory() -> None:
    """Glibc keeps what the compiler's threads have freed: 0.7 GB for a step with spectrograms."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
