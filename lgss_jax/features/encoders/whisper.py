"""Whisper: speech to timed text, by greedy decoding."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import tokenizers
from jaxtyping import Array, Float, Int

from lgss_jax.features import audio
from lgss_jax.features.encoders.checkpoint import DECODER_LAYER, ENCODER_LAYER, Checkpoint
from lgss_jax.features.encoders.transformer import ACTIVATIONS, Tokens, Transformer, attend, layer_norm
from lgss_jax.support.compilation import tuned_jit

SECONDS = 30
_MOST_TOKENS = 224
_TICK = 0.02


def log_mel(samples: Float[np.ndarray, " sample"], bands: int) -> Float[np.ndarray, "3000 band"]:
    samples = np.pad(samples, (0, SECONDS * audio.RATE - len(samples)))
    power = audio.magnitudes(audio.frames_of(samples, 400, 160)[:-1]) ** 2
    logs = np.log10(np.maximum(power @ audio.mel_filters(bands, 400), 1e-10))
    return (np.maximum(logs, logs.max() - 8) + 4) / 4


class Whisper:
    def __init__(self, checkpoint: Checkpoint) -> None:
        config = checkpoint.config
        self._bands = config["num_mel_bins"]
        self._tokenizer = tokenizers.Tokenizer.from_file(str(checkpoint.file("tokenizer.json")))
        self._stack = Transformer(config["encoder_attention_heads"], config["activation_function"])
        common = {"positions": "embed_positions.weight", "norm": "layer_norm"}
        encoder = checkpoint.parts("model.encoder.", {**common, "conv1": "conv1", "conv2": "conv2"})
        decoder = checkpoint.parts("model.decoder.", {**common, "words": "embed_tokens.weight"})
        encoder["layers"] = checkpoint.layers("model.encoder.layers", ENCODER_LAYER)
        decoder["layers"] = checkpoint.layers("model.decoder.layers", DECODER_LAYER)
        self._params = jax.device_put({"encoder": encoder, "decoder": decoder})
        names = ("endoftext", "startoftranscript", "translate", "transcribe", "notimestamps")
        vocabulary = self._tokenizer.get_vocab()
        self._end, self._start, self._translate, self._task, plain = (
            vocabulary[f"<|{name}|>"] for name in names
        )
        self._first_time = plain + 1
        self._suppressed = np.isin(np.arange(config["vocab_size"]), config.get("suppress_tokens") or [])
        self._transcribe = tuned_jit(self._tokens)

    def encode(self, params: Any, mel: Float[Array, "batch 3000 band"]) -> Tokens:
        x = mel
        for name, stride in (("conv1", 1), ("conv2", 2)):
            own = {"kernel": params[name]["weight"].T, "bias": params[name]["bias"]}
            x = ACTIVATIONS["gelu"](
                jnp.asarray(nn.Conv(len(own["bias"]), (3,), stride, 1).apply({"params": own}, x))
            )
        return layer_norm(
            params["norm"], self._stack.run(params["layers"], x + params["positions"]), self._stack.epsilon
        )

    def _logits(
        self, params: Any, layers: list[Any], memory: list[Any], caches: list[Any], token: Array, at: Array
    ) -> Array:
        """The next token's logits. `caches` is updated in place with this token's keys and values."""

        def cached_attention(number: int, own: Any, x: Tokens) -> Tokens:
            fresh = self._stack.keys_and_values(own, x)
            caches[number] = [
                old.at[:, :, at].set(new[:, :, 0]) for old, new in zip(caches[number], fresh, strict=True)
            ]
            return attend(own, x, caches[number][0], caches[number][1], jnp.arange(_MOST_TOKENS) <= at)

        x = (params["words"][token] + params["positions"][at])[None, None]
        for number, (layer, heard) in enumerate(zip(layers, memory, strict=True)):
            x = self._stack.layer(
                layer,
                x,
                memory=lambda _, heard=heard: heard,  # type: ignore[misc]
                attention=functools.partial(cached_attention, number),
            )
        return params["words"] @ layer_norm(params["norm"], x, self._stack.epsilon)[0, 0]

    def _choose(self, logits: Array, tokens: Array, at: Array) -> Array:
        """Whisper's grammar: a language, the task, then runs of words between rising times."""
        ids, seen = jnp.arange(len(logits)), jnp.arange(len(tokens)) <= at
        is_time, is_word = ids >= self._first_time, (ids < self._end) & ~self._suppressed
        last_was_time, one_before_too = (
            tokens[at] >= self._first_time,
            (at < 4) | (tokens[at - 1] >= self._first_time),
        )
        opened, closed = last_was_time & one_before_too, last_was_time & ~one_before_too
        times = is_time & (ids >= jnp.where(seen, tokens, 0).max() + ~closed) & ~opened
        others = (is_word & ~closed) | (ids == self._end)
        time_wins = jax.nn.logsumexp(logits, where=times) > logits.max(where=others, initial=-jnp.inf)
        allowed = jnp.select(
            [at == 0, at == 1, (at == 2) | time_wins],
            [
                (ids > self._start) & (ids < self._translate),
                ids == self._task,
                jnp.where(at == 2, is_time, times),
            ],
            times | others,
        )
        return jnp.where(allowed, logits, -jnp.inf).argmax()

    def _tokens(self, params: Any, mel: Float[Array, "3000 band"]) -> tuple[Int[Array, " token"], Array]:
        """The tokens, and their mean log probability."""
        encoded, decoder = self.encode(params["encoder"], mel[None]), params["decoder"]
        layers = [
            jax.tree.map(lambda x, n=n: x[n], decoder["layers"])
            for n in range(len(decoder["layers"]["fc1"]["bias"]))
        ]
        memory = [self._stack.keys_and_values(layer["cross"], encoded) for layer in layers]
        empty = [[jnp.zeros_like(heads[:, :, :_MOST_TOKENS]) for heads in pair] for pair in memory]

        def step(state: tuple[Any, ...]) -> tuple[Any, ...]:
            at, tokens, caches, total = state
            logits = self._logits(decoder, layers, memory, caches, tokens[at], at)
            token = self._choose(logits, tokens, at)
            return at + 1, tokens.at[at + 1].set(token), caches, total + jax.nn.log_softmax(logits)[token]

        start = (0, jnp.full(_MOST_TOKENS, self._end).at[0].set(self._start), empty, jnp.zeros(()))
        count, tokens, _, total = jax.lax.while_loop(
            lambda s: (s[0] < _MOST_TOKENS - 1) & (s[1][s[0]] != self._end), step, start
        )
        return tokens, total / count

    def transcribe(self, samples: Float[np.ndarray, " sample"]) -> list[tuple[float, float, str]]:
        """Start, end and words of each phrase in up to 30 seconds. Nothing, if the model is only guessing."""
        tokens, confidence = jax.device_get(self._transcribe(self._params, log_mel(samples, self._bands)))
        marks = np.append(np.flatnonzero(tokens >= self._first_time), len(tokens))
        times = np.append((tokens[marks[:-1]] - self._first_time) * _TICK, SECONDS).clip(
            max=len(samples) / audio.RATE
        )
        phrases = [
            (
                float(times[n]),
                float(times[n + 1]),
                self._tokenizer.decode(tokens[marks[n] + 1 : marks[n + 1]].tolist()).strip(),
            )
            for n in range(len(marks) - 1)
        ]
        return [phrase for phrase in phrases if phrase[2] and confidence > -1.0]
