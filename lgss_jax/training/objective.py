"""What a training step minimises: the config's loss, and the losses that the module sows."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import Array, Float, Int
from ml_collections import ConfigDict

from lgss_jax import losses
from lgss_jax.errors import InputError
from lgss_jax.film import UNKNOWN
from lgss_jax.losses.classification import label_weights
from lgss_jax.models.inputs import CutLogits, Features, Present, Variables
from lgss_jax.scenes.networks import hashable

_BUILT_IN = ("cross_entropy", "focal", "class_balanced", "crf")
_ROUNDING = 1e-4

Terms = dict[str, Array]


class LossInputs(NamedTuple):
    """What a loss function gets, beside logits and labels, if it has a parameter of that name.

    Attributes:
      outputs: What the module sowed, other than losses, by name.
      class_weights: `optimizer.class_weights`, scaled by `optimizer.loss_normaliser`.
      class_counts: How many training cuts have each label.
      spans: The grouping's score for each scene that the window's shots could make.
    """

    outputs: Mapping[str, Any]
    features: Features
    present: Present
    class_weights: Float[Array, " 2"]
    class_counts: Float[Array, " 2"]
    spans: Float[Array, "batch cut+1 band"] | None


def is_loss_collection(name: str) -> bool:
    return "loss" in name.lower()


def _by_name(collection: Variables) -> dict[str, Any]:
    """Sown values by their path. Flax keeps each in a tuple, with an entry for each time it was sown."""
    flat = traverse_util.flatten_dict(collection, sep="/")
    return {name: value if isinstance(value, tuple) else (value,) for name, value in flat.items()}


@dataclasses.dataclass(frozen=True)
class Objective:
    """`function` takes logits, labels, its `arguments` and the `LossInputs` that it `needs`."""

    function: Callable[..., Array | Terms]
    arguments: Mapping[str, object]
    needs: tuple[str, ...]
    class_weights: tuple[float, float]
    divides_by_weights: bool

    @classmethod
    def from_config(cls, config: ConfigDict) -> Self:
        arguments = config.loss.to_dict()
        function = arguments.pop("function")
        if function in _BUILT_IN:
            function = getattr(losses, function)
        if not callable(function):
            raise InputError(
                f"loss.function is {function!r}; use a function or one of {', '.join(_BUILT_IN)}"
            )
        signature = inspect.signature(function)
        bound = {*arguments, *getattr(function, "keywords", ())}  # The latter are a partial's.
        needs = tuple(
            name for name in LossInputs._fields if name in signature.parameters and name not in bound
        )
        try:
            signature.bind("logits", "labels", **arguments, **dict.fromkeys(needs))
        except TypeError as error:
            raise InputError(f"config.loss does not fit its function: {error}") from error
        if arrays := {name: value for name, value in arguments.items() if hasattr(value, "__array__")}:
            function = functools.partial(function, **arrays)  # `jit` can hash this, but not an array.
            arguments = {name: value for name, value in arguments.items() if name not in arrays}
        weights, normaliser = config.optimizer.class_weights, config.optimizer.loss_normaliser
        return cls(function, hashable(arguments), needs, tuple(weights), normaliser == "weights")  # type: ignore[arg-type]

    def weights_for(self, labels: Int[Array, "*cut"]) -> Float[Array, " 2"]:
        """The class weights for a batch. Scaled to average 1 over it, a plain mean is the weighted mean."""
        weights = jnp.asarray(self.class_weights, jnp.float32)
        if not self.divides_by_weights:
            return weights
        return weights * (labels != UNKNOWN).sum() / label_weights(labels, weights).sum()

    def terms(
        self, logits: CutLogits, labels: Int[Array, "batch cut"], sown: Variables, inputs: LossInputs
    ) -> Terms:
        """Each named part of the loss, summed over the labelled cuts."""
        sown_losses, outputs = {}, {}
        for collection, tree in sown.items():
            for name, values in _by_name(tree).items():
                if is_loss_collection(collection):
                    sown_losses[name] = jnp.asarray(sum(values))
                else:
                    outputs[name] = values[0] if len(values) == 1 else values
        if "outputs" not in self.needs and (unread := list(filter(is_loss_collection, outputs))):
            raise InputError(
                f"the module sows '{unread[0]}', which nothing reads; sow it in the collection 'losses'"
            )
        inputs = inputs._replace(outputs=outputs)
        terms = self._own_terms(logits, labels, inputs)
        is_built_in = self.function in (getattr(losses, name) for name in _BUILT_IN)
        summed = [name for name, term in terms.items() if jnp.ndim(term) < labels.ndim]
        if summed and not is_built_in:
            self._refuse_unmasked(summed, logits, inputs)
        if shared := sorted(terms.keys() & sown_losses.keys()):
            raise InputError(f"the loss function and the module both have a loss called '{shared[0]}'")
        return {name: _labelled_sum(name, term, labels) for name, term in (terms | sown_losses).items()}

    def _own_terms(self, logits: CutLogits, labels: Int[Array, "batch cut"], inputs: LossInputs) -> Terms:
        result = self.function(
            logits, labels, **self.arguments, **{name: getattr(inputs, name) for name in self.needs}
        )
        return dict(result) if isinstance(result, Mapping) else {"main": result}

    def _refuse_unmasked(self, names: list[str], logits: CutLogits, inputs: LossInputs) -> None:
        """Refuses a term that reads the labels, yet judges the network where all of them are unknown.

        Once a term is summed over cuts, those that only fill a batch can no longer be masked.
        """
        random = np.random.default_rng(0)

        def made_up(like: Array) -> np.ndarray:
            is_real = jnp.issubdtype(jnp.result_type(like), jnp.floating)
            values = random.uniform(0.1, 1, jnp.shape(like)) if is_real else np.ones(jnp.shape(like))
            return values.astype(jnp.result_type(like))

        logits, inputs = jax.tree.map(made_up, (logits, inputs))
        other_logits, other_outputs = jax.tree.map(made_up, (logits, inputs.outputs))
        unknown, zeros, ones = (np.full(logits.shape[:2], label, np.int32) for label in (UNKNOWN, 0, 1))
        # Compiled apart, so that it gives values while the step is being traced.
        terms_of = jax.jit(self._own_terms).lower(logits, unknown, inputs).compile()
        blind, without_cuts, with_cuts = (
            terms_of(logits, labels, inputs) for labels in (unknown, zeros, ones)
        )
        other = terms_of(other_logits, unknown, inputs._replace(outputs=other_outputs))
        for name in names:
            if _differ(without_cuts[name], with_cuts[name]) and _differ(blind[name], other[name]):
                raise InputError(
                    f"the loss '{name}' also trains on cuts whose label is -1, which are unknown or only "
                    "fill a batch; return a value per cut, without a mean, and give each term its own name"
                )


def _differ(first: Array, second: Array) -> bool:
    return not np.allclose(np.asarray(first), np.asarray(second), _ROUNDING, _ROUNDING, equal_nan=True)


def _labelled_sum(name: str, term: Array, labels: Int[Array, "batch cut"]) -> Float[Array, ""]:
    """A value for a whole window, or for the whole batch, counts once for each of its labelled cuts."""
    term = jnp.asarray(term, jnp.float32)
    if term.shape not in ((), labels.shape[:1], labels.shape):
        raise InputError(
            f"the loss '{name}' has shape {term.shape}; it must be one number, "
            f"one per window {labels.shape[:1]} or one per cut {labels.shape}"
        )
    return jnp.where(labels != UNKNOWN, jnp.expand_dims(term, range(term.ndim, 2)), 0.0).sum()
