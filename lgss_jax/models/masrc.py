"""MASRC: Tan et al., "Modality-Aware Shot Relating and Comparing for Video Scene Detection", AAAI 2025."""

import functools
from collections.abc import Mapping

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from lgss_jax.models.masrc_graphs import clip_cosines, entity_graph, place_graph
from lgss_jax.models.masrc_layers import Detector, GraphBlock, in_clips, position_code, xavier_dense
from lgss_jax.support.vectors import unit_length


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
        graphs: tuple[Bool[Array, "batch cut size size"], Bool[Array, "batch cut size size"]],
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
        return nn.Dropout(self.dropout, deterministic=not train)(clips)


class MASRC(nn.Module):
    """Two-class logits for each cut that has `context` shots on both sides."""

    context: int = 7
    window: int = 8
    width: int = 1024
    position_width: int = 256
    neighbours: int = 4
    channels: int = 64
    head_units: int = 128
    dropout: float = 0.2
    clamp: bool = True
    place_modalities: tuple[str, ...] = ("place",)

    @nn.compact
    def __call__(
        self,
        features: Mapping[str, Float[Array, "batch shot ..."]],
        present: Mapping[str, Bool[Array, "batch shot"]],
        *,
        train: bool = False,
    ) -> Float[Array, "batch cut 2"]:
        size = 2 * self.context
        code = position_code(size, self.position_width)
        positions = xavier_dense(self.position_width, use_bias=False, name="positions")(code)
        maps, known = [], []
        for name in sorted(features):
            shots = features[name].astype(jnp.float32).reshape(*present[name].shape, -1)
            shots = jnp.where(present[name][..., None], shots, 0.0)
            seen = in_clips(present[name], size)
            cosines = jax.vmap(clip_cosines, (0, None))(shots, size)
            if name in self.place_modalities:
                graph = jax.vmap(jax.vmap(place_graph))(cosines, seen)
                graphs, most_edges = (graph, graph.mT), 2 * size - 2
            else:
                build = functools.partial(entity_graph, neighbours=self.neighbours)
                graph = jax.vmap(jax.vmap(build))(cosines, seen)
                graphs, most_edges = (graph, graph), size * (self.neighbours + 1)
            relate = ShotRelating(self.width, most_edges, self.dropout, name=f"relate_{name}")
            before, after = jnp.split(unit_length(relate(shots, positions, graphs, train)), 2, axis=-2)
            maps.append(before @ after.mT)
            known.append(seen[..., : self.context, None] & seen[..., None, self.context :])
        total = jnp.stack(maps).sum(axis=0, where=jnp.stack(known))
        picture = total / jnp.maximum(jnp.stack(known).sum(axis=0), 1)
        detector = Detector(self.channels, self.head_units, self.dropout, self.clamp, name="detector")
        log_odds = detector(picture[..., None], train)
        return jnp.stack([jnp.zeros_like(log_odds), log_odds], axis=-1)
