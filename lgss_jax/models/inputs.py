"""What every scene module takes and gives."""

from collections.abc import Mapping

from jaxtyping import Array, Bool, Float, PyTree

Features = Mapping[str, Float[Array, "batch shot ..."]]
Present = Mapping[str, Bool[Array, "batch shot"]]
CutLogits = Float[Array, "batch cut 2"]
Variables = dict[str, PyTree]
"""Flax's collections: "params", and any others such as "batch_stats"."""
