"""Which token Whisper may write next: a prompt, then runs of words between rising times."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import tokenizers
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from lgss_jax.errors import InputError
from lgss_jax.features.encoders.checkpoint import Checkpoint

_ENGLISH_VOCABULARY = 51_864  # Whisper itself tells its English-only models by this size.


class Grammar(struct.PyTreeNode):
    """The vocabulary holds words, then the end token, then other special tokens, then times.

    Attributes:
      prompt: For each step between the start token and the first word, the tokens to choose from.
    """

    prompt: Bool[np.ndarray, "step vocabulary"]
    is_word: Bool[np.ndarray, " vocabulary"]
    start: int = struct.field(pytree_node=False)
    end: int = struct.field(pytree_node=False)
    first_time: int = struct.field(pytree_node=False)

    @classmethod
    def read(cls, checkpoint: Checkpoint, tokenizer: tokenizers.Tokenizer) -> Self:
        def special(name: str) -> int:
            if (token := tokenizer.token_to_id(f"<|{name}|>")) is None:
                raise InputError(f"{checkpoint.name}: its tokenizer has no <|{name}|>")
            return token

        ids = np.arange(checkpoint.config["vocab_size"])
        start, end = special("startoftranscript"), special("endoftext")
        first_time = special("notimestamps") + 1
        prompt = [ids >= first_time]
        if len(ids) != _ENGLISH_VOCABULARY:  # English-only models have these tokens, but never saw them.
            is_language = (ids > start) & (ids < special("translate"))
            prompt = [is_language, ids == special("transcribe"), *prompt]
        is_suppressed = np.isin(ids, checkpoint.config.get("suppress_tokens") or [])
        return cls(np.stack(prompt), (ids < end) & ~is_suppressed, start, end, first_time)

    def choose(
        self, logits: Float[Array, " vocabulary"], tokens: Int[Array, " token"], at: Int[Array, ""]
    ) -> Int[Array, ""]:
        """The likeliest token that may follow `tokens[at]`."""
        in_prompt = at < len(self.prompt)
        of_prompt = jnp.take(self.prompt, at, axis=0, mode="clip")
        allowed = jnp.where(in_prompt, of_prompt, self._allowed_in_text(logits, tokens, at))
        return jnp.where(allowed, logits, -jnp.inf).argmax()

    def _allowed_in_text(
        self, logits: Float[Array, " vocabulary"], tokens: Int[Array, " token"], at: Int[Array, ""]
    ) -> Bool[Array, " vocabulary"]:
        ids = jnp.arange(len(logits))
        after_time = tokens[at] >= self.first_time
        # Times come in pairs: one closes a phrase and the next opens another. The first only opens.
        has_opened = after_time & ((at == len(self.prompt)) | (tokens[at - 1] >= self.first_time))
        has_closed = after_time & ~has_opened
        latest_time = tokens.max()  # What is not written yet is the end token, which is lower.
        earliest_time = jnp.where(has_closed, latest_time, latest_time + 1)
        times = (ids >= earliest_time) & ~has_opened
        others = (self.is_word & ~has_closed) | (ids == self.end)
        # A time's probability is spread over its neighbours, so all times together compete with each word.
        time_wins = jax.nn.logsumexp(logits, where=times) > logits.max(where=others, initial=-jnp.inf)
        return jnp.where(time_wins, times, times | others)
