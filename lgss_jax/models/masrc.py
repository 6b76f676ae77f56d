"""MASRC: Tan et al., "Modality-Aware Shot Relating and Comparing for Video Scene Detection", AAAI 2025."""

import functools
from collections.abc import Callable, Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from lgss_jax.errors import InputError
from lgss_jax.models.masrc_graphs import clip_cosines, entity_graph, place_graph
from lgss_jax.models.masrc_layers import (
    ByteDropout,
    Detector,
    GraphBlock,
    in_clips,
    position_code,
    xavier_dense,
)
from lgss_jax.models.masrc_maps import input_maps
from lgss_jax.support.vectors import unit_length

PLACE = "place"

Graphs = Bool[Array, "batch cut size size"]


class ShotRelating(nn.Module):
    """One modality's shots in the context of each cut: an embedding, then two graph blocks."""

    width: int
    most_edges: int
    dropout: float

    @nn.compact
    def __call__(
        self,
        shots: Float[Array, "batch shot feature"],
        positions: Float[Array, "size position"],
        graphs: tuple[Graphs, Graphs],
        train: bool,
    ) -> Float[Array, "batch cut size width"]:
        size, position_width = positions.shape
        content_width = self.width - position_width
        block = functools.partial(GraphBlock, self.width, self.most_edges, self.dropout)
        content = nn.relu(xavier_dense(content_width, name="embed1")(shots))
        content = xavier_dense(content_width, name="embed2")(content)

        # A shot's vector is its content, then its position in the clip. The first projection is linear,
        # so it takes the two apart: each shot once, and not once for every clip that holds it.
        content = jnp.pad(content, ((0, 0), (0, 0), (0, position_width)))
        positions = jnp.pad(positions, ((0, 0), (content_width, 0)))
        project = xavier_dense(self.width // 2, name="project1")
        bias = project(jnp.zeros(self.width))
        projected = in_clips(project(content), size) + (project(positions) - bias)

        clips = in_clips(content, size) + positions
        clips += block(name="block1")(projected, graphs[0], train)
        projected = xavier_dense(self.width // 2, name="project2")(clips)
        clips += block(name="block2")(projected, graphs[1], train)
        return ByteDropout(self.dropout)(clips, train)


class MASRC(nn.Module):
    """Two-class logits, the first always 0, for each cut that has `context` shots on both sides.

    Each cut is judged from its own clip of shots. The modalities and their widths are those of the input.
    No shot attends to a missing one, and a modality has no say on a pair of shots if it lacks either.
    The defaults are the released model. Sizes that cannot work raise `InputError`.

    Attributes:
      context: Shots of a clip on each side of its cut.
      window: Cuts in a training example. They share work, and do not affect each other's logits.
      width: Of a shot's vector, of which `position_width` numbers code its position in the clip.
      neighbours: Other shots that each one attends to in the entity graph.
      channels: Of the detector's first two convolutions; the last two have twice as many.
      place_modalities: Those that get the place graph. Every other gets the entity graph.
      clamp: Limits the detector's map to [-1, 1]. Past those limits no gradient flows.
      unit_inputs: Scales each shot's features to unit length, so that any encoder's scale will do.
      input_maps: Also shows the detector each modality's `input_maps`, which need no training.
    """

    context: int = 7
    window: int = 8
    width: int = 1024
    position_width: int = 256
    neighbours: int = 4
    channels: int = 64
    head_units: int = 128
    dropout: float = 0.2
    place_modalities: tuple[str, ...] = (PLACE,)
    clamp: bool = True
    unit_inputs: bool = False
    input_maps: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        rules = (
            ("context", self.context >= 2, "at least 2"),
            ("position_width", 0 < self.position_width < self.width, "at least 1, and below model.width"),
            ("neighbours", 0 < self.neighbours < 2 * self.context, "at least 1, and below 2 x model.context"),
            ("dropout", 0 <= self.dropout < 1, "at least 0, and below 1"),
        )
        for field, is_valid, wanted in rules:
            if not is_valid:
                raise InputError(f"model.{field} is {getattr(self, field)}; it must be {wanted}")

    @nn.compact
    def __call__(
        self,
        features: Mapping[str, Float[Array, "batch shot ..."]],
        present: Mapping[str, Bool[Array, "batch shot"]],
        *,
        train: bool = False,
    ) -> Float[Array, "batch cut 2"]:
        # The default need not be there: data with no place modality uses the entity graph alone.
        if unknown := sorted(set(self.place_modalities) - {PLACE, *features}):
            raise InputError(f"model.place_modalities names '{unknown[0]}'; the data has {sorted(features)}")
        size, before, after = 2 * self.context, slice(self.context), slice(self.context, None)
        code = position_code(size, self.position_width)
        positions = xavier_dense(self.position_width, use_bias=False, name="positions")(code)

        learned_maps, known_pairs, fixed_maps = [], [], []
        for name in sorted(features):
            shots = features[name].astype(jnp.float32).reshape(*present[name].shape, -1)
            shots = jnp.where(present[name][..., None], shots, 0.0)
            if self.unit_inputs:
                shots = unit_length(shots)
            seen = in_clips(present[name], size)
            cosines = jax.vmap(functools.partial(clip_cosines, size=size))(shots)
            graphs, most_edges = self._graphs(name, cosines, seen)
            relate = ShotRelating(self.width, most_edges, self.dropout, name=f"relate_{name}")
            clips = unit_length(relate(shots, positions, graphs, train))
            known = seen[..., before, None] & seen[..., None, after]
            known_pairs.append(known)
            learned_maps.append(jnp.where(known, clips[..., before, :] @ clips[..., after, :].mT, 0.0))
            if self.input_maps:
                maps = _for_each_clip(input_maps)(cosines, graphs, seen)
                fixed_maps.append(jnp.where(known[..., None], maps[..., before, after, :], 0.0))

        mean_map = jnp.stack(learned_maps).sum(axis=0) / jnp.stack(known_pairs).sum(axis=0).clip(min=1)
        detector = Detector(self.channels, self.head_units, self.dropout, self.clamp, name="detector")
        log_odds = detector(jnp.concatenate([mean_map[..., None], *fixed_maps], axis=-1), train)
        return jnp.stack([jnp.zeros_like(log_odds), log_odds], axis=-1)

    @nn.nowrap
    def _graphs(
        self, name: str, cosines: Float[Array, "batch cut size size"], seen: Bool[Array, "batch cut size"]
    ) -> tuple[tuple[Graphs, Graphs], int]:
        """The graphs of a modality's two blocks, and the most edges that one of them can have."""
        size = seen.shape[-1]
        if name in self.place_modalities:
            graph = _for_each_clip(place_graph)(cosines, seen)
            # A loop at each shot, and an edge from its centre to each but the two centres.
            return (graph, graph.mT), size + size - 2
        graph = _for_each_clip(functools.partial(entity_graph, neighbours=self.neighbours))(cosines, seen)
        return (graph, graph), size + size * self.neighbours


def _for_each_clip(function: Callable[..., Array]) -> Callable[..., Array]:
    """Over the batch and its cuts."""
    return jax.vmap(jax.vmap(function))
