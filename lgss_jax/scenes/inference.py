"""Whole films through a network, in spans of one size, so that it compiles once for any lengths."""

import collections
import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, Float, Int

from lgss_jax.data.schema import Schema
from lgss_jax.film import Film
from lgss_jax.models.inputs import CutLogits, Features, Present, Variables
from lgss_jax.models.lstm import average_windows, window_positions, window_stride
from lgss_jax.scenes.networks import network_input
from lgss_jax.support.compilation import tuned_jit
from lgss_jax.support.spectrogram import is_spectrogram

_CUTS_PER_SPAN = 130
_SPANS_PER_DEVICE = 4  # With spectrograms, one is all that fits.

Scored = tuple[Film, Float[np.ndarray, " cut"]]


class _Span(NamedTuple):
    """Shots of a network's input, and the part of a film's result that they fill."""

    film: Film
    shots: Int[np.ndarray, " shot"]
    result: Float[np.ndarray, " cut"]


def span_shots(first_cut: Int[np.ndarray, "*span"], cuts: int, context: int) -> Int[np.ndarray, "*span shot"]:
    """The shots that a run of cuts sees. Callers clip them to the film, which repeats its end shots."""
    return np.asarray(first_cut)[..., None] + np.arange(1 - context, cuts + context)


def _logits_by_window(
    module: nn.Module, variables: Variables, features: Features, present: Present
) -> CutLogits:
    """Gives the module only windows of its training length, half a window apart, and averages them."""
    spans, shots = next(iter(present.values())).shape
    cuts = shots - 2 * module.context + 1
    starts = window_positions(cuts, module.window)[0]
    index = starts[:, None] + np.arange(module.window + 2 * module.context - 1)

    def as_windows(rows: Array) -> Array:
        return rows[:, index].reshape(-1, index.shape[1], *rows.shape[2:])

    logits = jnp.asarray(module.apply(variables, *jax.tree.map(as_windows, (features, present)), train=False))
    by_step = logits.reshape(spans, len(starts), module.window, 2).swapaxes(0, 2)
    return average_windows(by_step, cuts).swapaxes(0, 1)


@functools.partial(tuned_jit, static_argnums=(0, 1))
def span_log_odds(
    module: nn.Module, any_length: bool, variables: Variables, features: Features, present: Present
) -> Float[Array, "span cut"]:
    # In full float32, so that a model gives the same scores on any hardware.
    with jax.default_matmul_precision("highest"):
        if any_length:
            logits = jnp.asarray(module.apply(variables, features, present, train=False))
        else:
            logits = _logits_by_window(module, variables, features, present)
    return logits[..., 1] - logits[..., 0]


def _stacked(spans: list[_Span], size: int) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The features and masks of `size` spans; the last one repeats if there are fewer."""
    spans = spans + spans[-1:] * (size - len(spans))
    features, present = {}, {}
    for name in spans[0].film.features:
        features[name] = np.stack([span.film.features[name][span.shots] for span in spans], dtype=np.float32)
        present[name] = np.stack([span.film.mask(name)[span.shots] for span in spans])
    return features, present


def _batches(spans: Iterable[_Span], devices: int) -> Iterator[tuple[list[_Span], int]]:
    """Runs of spans whose rows have the same shapes, each with the size that it is padded to."""
    for shapes, alike in itertools.groupby(spans, lambda span: Schema.of(span.film).shapes):
        size = devices * (1 if any(map(is_spectrogram, shapes.values())) else _SPANS_PER_DEVICE)
        while batch := list(itertools.islice(alike, size)):
            yield batch, size


def local_log_odds(
    module: nn.Module, variables: Variables, films: Iterable[Film], any_length: bool = True
) -> Iterator[Scored]:
    """Each film with the network's log-odds for all its cuts. Spans of several films share a call."""
    stride = window_stride(module.window)
    # A span's outer cuts lack some of their windows, so the neighbouring span supplies them.
    margin = math.ceil((module.window - stride) / stride) * stride
    kept = math.ceil(_CUTS_PER_SPAN / stride) * stride
    length = margin + kept - stride + module.window
    mesh = Mesh(np.array(jax.local_devices()), ("data",))
    variables = jax.device_put(variables, NamedSharding(mesh, PartitionSpec()))
    unfinished: collections.deque[Scored] = collections.deque()

    def all_spans() -> Iterator[_Span]:
        for film in films:
            inputs, log_odds = network_input(module, film), np.empty(len(film) - 1)
            unfinished.append((film, log_odds))
            for first in range(0, len(log_odds), kept):
                shots = span_shots(np.asarray(first - margin), length, module.context)
                yield _Span(inputs, shots.clip(0, len(film) - 1), log_odds[first : first + kept])

    for batch, size in _batches(all_spans(), mesh.size):
        inputs = jax.device_put(_stacked(batch, size), NamedSharding(mesh, PartitionSpec("data")))
        outputs = np.asarray(span_log_odds(module, any_length, variables, *inputs))
        for span, log_odds in zip(batch, outputs, strict=False):
            span.result[:] = log_odds[margin : margin + len(span.result)]
        while len(unfinished) > 1:  # The newest may have spans to come.
            yield unfinished.popleft()
    yield from unfinished
