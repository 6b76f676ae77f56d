"""Whisper: speech to timed text, by greedy decoding."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int

from lgss_jax.features import audio
from lgss_jax.features.encoders.attention import Memory
from lgss_jax.features.encoders.checkpoint import Checkpoint, Tensors
from lgss_jax.features.encoders.hub import read_tokenizer
from lgss_jax.features.encoders.layers import LayerNorm, Linear, Tokens, Weight, gelu
from lgss_jax.features.encoders.transformer import DecoderLayer, Encoder, EncoderLayer, Settings
from lgss_jax.features.encoders.whisper_grammar import Grammar
from lgss_jax.support.compilation import tuned_jit

SECONDS = 30
_WINDOW, _HOP = 400, 160
_DECADES = 8  # The range of power that is kept below the loudest band.
_MOST_TOKENS = 224
_SECONDS_PER_TIME_TOKEN = 0.02
_LEAST_LOG_PROBABILITY = -1.0  # Per token. Below it, Whisper's authors count a decoding as failed.


class Phrase(NamedTuple):
    start: float
    end: float
    text: str


def log_mel(samples: audio.Samples, bands: int) -> Float[np.ndarray, "3000 band"]:
    """Whisper's input, padded with silence to 30 seconds and scaled to about [-1, 1]."""
    samples = np.pad(samples, (0, SECONDS * audio.RATE - len(samples)))
    power = audio.magnitudes(audio.frames_of(samples, _WINDOW, _HOP)[:-1]) ** 2
    logs = np.log10(np.maximum(power @ audio.mel_filters(bands, _WINDOW), 1e-10))
    return (np.maximum(logs, logs.max() - _DECADES) + 4) / 4


def _convolve(layer: Linear, x: Tokens, stride: int) -> Tokens:
    """A convolution of width 3, as a linear layer on each step and its two neighbours."""
    padded = jnp.pad(x, ((0, 0), (1, 1), (0, 0)))
    neighbours = [padded[:, offset : offset + x.shape[1] : stride] for offset in range(3)]
    return layer(jax.lax.collapse(jnp.stack(neighbours, axis=-1), 2))


class _AudioEncoder(struct.PyTreeNode):
    first_convolution: Linear
    second_convolution: Linear
    positions: Weight
    encoder: Encoder

    @classmethod
    def read(cls, tensors: Tensors, settings: Settings) -> Self:
        layers = [EncoderLayer.read_bart(layer, settings) for layer in (tensors / "layers").numbered()]
        return cls(
            Linear.read(tensors / "conv1"),
            Linear.read(tensors / "conv2"),
            tensors["embed_positions.weight"],
            Encoder(layers, LayerNorm.read(tensors / "layer_norm", settings.epsilon)),
        )

    def __call__(self, mel: Float[Array, "batch 3000 band"]) -> Tokens:
        return self.encoder(self._tokens(mel))

    @tuned_jit
    def _tokens(self, mel: Float[Array, "batch 3000 band"]) -> Tokens:
        x = gelu(_convolve(self.first_convolution, mel, stride=1))
        x = gelu(_convolve(self.second_convolution, x, stride=2))
        return x + self.positions


class _TextDecoder(struct.PyTreeNode):
    embeddings: Weight
    positions: Weight
    layers: list[DecoderLayer]
    norm: LayerNorm

    @classmethod
    def read(cls, tensors: Tensors, settings: Settings) -> Self:
        return cls(
            tensors["embed_tokens.weight"],
            tensors["embed_positions.weight"],
            [DecoderLayer.read(layer, settings) for layer in (tensors / "layers").numbered()],
            LayerNorm.read(tensors / "layer_norm", settings.epsilon),
        )

    def __call__(
        self, token: Int[Array, ""], at: Int[Array, ""], heard: list[Memory], written: list[Memory]
    ) -> tuple[Float[Array, " vocabulary"], list[Memory]]:
        """The logits of what follows `token`, and each layer's `written` with this token added."""
        x = jnp.asarray(self.embeddings[token] + self.positions[at])[None, None]
        updated = []
        for layer, of_sound, of_text in zip(self.layers, heard, written, strict=True):
            own = layer.own
            normed = own.attention_norm(x)
            fresh = own.attention.memory(normed)
            of_text = jax.tree.map(lambda old, new: old.at[:, :, at].set(new[:, :, 0]), of_text, fresh)
            x += own.attention(normed, of_text, visible=jnp.arange(_MOST_TOKENS) <= at)
            x += layer.cross_attention(layer.cross_attention_norm(x), of_sound)
            x += own.feed_forward(own.feed_forward_norm(x))
            updated.append(of_text)
        return Linear(self.embeddings)(self.norm(x))[0, 0], updated


class _Decoding(NamedTuple):
    at: Int[Array, ""]
    tokens: Int[Array, " token"]
    written: list[Memory]
    log_probability: Float[Array, ""]


@tuned_jit
def _decode(
    decoder: _TextDecoder, grammar: Grammar, encoded: Tokens
) -> tuple[Int[Array, " token"], Float[Array, ""]]:
    """The tokens, padded with the end token, and their mean log probability."""
    heard = [layer.cross_attention.memory(encoded) for layer in decoder.layers]

    def unfinished(state: _Decoding) -> Array:
        return (state.at < _MOST_TOKENS - 1) & (state.tokens[state.at] != grammar.end)

    def add_token(state: _Decoding) -> _Decoding:
        logits, written = decoder(state.tokens[state.at], state.at, heard, state.written)
        token = grammar.choose(logits, state.tokens, state.at)
        log_probability = state.log_probability + jax.nn.log_softmax(logits)[token]
        return _Decoding(state.at + 1, state.tokens.at[state.at + 1].set(token), written, log_probability)

    first = _Decoding(
        at=jnp.array(0),
        tokens=jnp.full(_MOST_TOKENS, grammar.end).at[0].set(grammar.start),
        written=jax.tree.map(lambda heads: jnp.zeros_like(heads[:, :, :_MOST_TOKENS]), heard),
        log_probability=jnp.zeros(()),
    )
    last = jax.lax.while_loop(unfinished, add_token, first)
    return last.tokens, last.log_probability / last.at


class Whisper:
    """Multilingual checkpoints detect the language. Always in float32."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        config, tensors = checkpoint.config, checkpoint.tensors() / "model"
        settings = Settings(config["encoder_attention_heads"], config["activation_function"])
        self._bands = config["num_mel_bins"]
        self._tokenizer = read_tokenizer(checkpoint.files)
        self._grammar = jax.device_put(Grammar.read(checkpoint, self._tokenizer))
        self.encoder = jax.device_put(_AudioEncoder.read(tensors / "encoder", settings))
        self._decoder = jax.device_put(_TextDecoder.read(tensors / "decoder", settings))

    def transcribe(self, samples: audio.Samples) -> list[Phrase]:
        """The phrases in up to 30 seconds of sound at 16 kHz, unless the model is only guessing."""
        encoded = self.encoder(log_mel(samples, self._bands)[None])
        tokens, log_probability = jax.device_get(_decode(self._decoder, self._grammar, encoded))
        if log_probability <= _LEAST_LOG_PROBABILITY:
            return []
        marks = np.flatnonzero(tokens >= self._grammar.first_time)
        times = (tokens[marks] - self._grammar.first_time) * _SECONDS_PER_TIME_TOKEN
        # A phrase that no time closes lasts to the end.
        times = np.append(times, SECONDS).clip(max=len(samples) / audio.RATE).tolist()
        phrases = []
        for number, run in enumerate(np.split(tokens, marks)[1:]):
            if text := self._tokenizer.decode(run[run < self._grammar.end].tolist()).strip():
                phrases.append(Phrase(times[number], times[number + 1], text))
        return phrases
