"""Whole films through a network, in spans of one size, so that it compiles once for any lengths."""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int

from lgss_jax.film import Film
from lgss_jax.models.lstm import window_stride
from lgss_jax.support.compilation import tuned_jit
from lgss_jax.support.spectrogram import is_spectrogram

_CUTS_PER_SPAN = 130
_SPANS_PER_DEVICE = 4


def span_shots(first_cut: Int[np.ndarray, "*span"], cuts: int, context: int) -> Int[np.ndarray, "*span shot"]:
    """The shots that a run of cuts sees. Callers clip them to the film, which repeats its end shots."""
    return np.asarray(first_cut)[..., None] + np.arange(1 - context, cuts + context)


@functools.partial(tuned_jit, static_argnums=0)
def _log_odds(module: nn.Module, variables: Any, features: Any, present: Any) -> Float[Array, "span cut"]:
    logits: Any = module.apply(variables, features, present, train=False)
    return logits[..., 1] - logits[..., 0]


def local_log_odds(
    module: nn.Module, variables: Any, films: Iterable[Film]
) -> Iterator[tuple[Film, Float[np.ndarray, " cut"]]]:
    """Each film with the network's log-odds for all its cuts. Spans of several films share a call."""
    stride = window_stride(module.window)
    # A span's outer cuts lack some of their windows, so the neighbouring span supplies them.
    margin = -(-(module.window - stride) // stride) * stride
    kept = -(-_CUTS_PER_SPAN // stride) * stride
    length = margin + kept - stride + module.window
    mesh = jax.sharding.Mesh(np.array(jax.local_devices()), ("data",))
    variables = jax.device_put(variables, NamedSharding(mesh, PartitionSpec()))
    unfinished: collections.deque[tuple[Film, np.ndarray]] = collections.deque()

    def spans() -> Iterator[tuple[Film, np.ndarray, np.ndarray]]:
        for film in films:
            odds = np.empty(len(film) - 1)
            unfinished.append((film, odds))
            for first in range(0, len(odds), kept):
                shots = span_shots(np.asarray(first - margin), length, module.context).clip(0, len(film) - 1)
                yield film, shots, odds[first : first + kept]

    pending = spans()
    for head in pending:
        heavy = any(is_spectrogram(rows.shape[1:]) for rows in head[0].features.values())
        size = mesh.size * (1 if heavy else _SPANS_PER_DEVICE)
        batch = [head, *itertools.islice(pending, size - 1)]
        padded = batch + batch[-1:] * (size - len(batch))
        names = head[0].features
        inputs = (
            {name: np.stack([f.features[name][s] for f, s, _ in padded], dtype=np.float32) for name in names},
            {name: np.stack([f.mask(name)[s] for f, s, _ in padded]) for name in names},
        )
        inputs = jax.device_put(inputs, NamedSharding(mesh, PartitionSpec("data")))
        for (_, _, target), odds in zip(
            batch, np.asarray(_log_odds(module, variables, *inputs)), strict=False
        ):
            target[:] = odds[margin : margin + len(target)]
        while len(unfinished) > 1:
            yield unfinished.popleft()
    yield from unfinished
