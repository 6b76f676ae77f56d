"""Altered copies of a film to train on. The shots are drawn first, so that labels need no features."""

import numpy as np
from jaxtyping import Int

from lgss_jax.film import UNKNOWN, Film

Labels = Int[np.ndarray, " cut"]
Order = Int[np.ndarray, " kept"]


def rearranged(random: np.random.Generator, labels: Labels) -> tuple[Order, Labels]:
    """Drops some shots, sometimes swaps neighbouring scenes, and runs time either way."""
    scene = np.append(0, np.cumsum(labels == 1))
    doubts = np.append(0, np.cumsum(labels == UNKNOWN))
    keep = random.random(len(scene)) >= random.choice([0, 0, 0.1, 0.2])
    keep[0] |= not keep.any()
    order = np.flatnonzero(keep)
    if random.random() < 0.25:
        position = np.arange(scene[-1] + 1) + random.uniform(0, 3, scene[-1] + 1)
        order = order[np.argsort(position[scene[order]], kind="stable")]
    order = order[:: random.choice([-1, 1])]
    return order, np.where(np.diff(scene[order]) != 0, 1, np.where(np.diff(doubts[order]) != 0, UNKNOWN, 0))


def spliced(random: np.random.Generator, labels: Labels) -> tuple[Order, Labels]:
    """Made-up boundaries, for unlabelled films: short runs of shots in random order. Only the count
    of `labels` is used."""
    shots = len(labels) + 1
    run = np.repeat(np.arange(shots), random.integers(2, 16, shots))[:shots]
    order = np.argsort(random.permutation(shots)[run], kind="stable")
    return order, (np.diff(order) != 1).astype(np.int8)


def reordered(film: Film, order: Order, labels: Labels) -> Film:
    lengths = (film.shots[:, 1] - film.shots[:, 0] + 1)[order]
    ends = lengths.cumsum()
    return Film(
        name=film.name,
        shots=np.stack([ends - lengths, ends - 1], axis=1),
        features={name: rows[order] for name, rows in film.features.items()},
        present={name: mask[order] for name, mask in film.present.items()},
        boundary=labels,
        fps=film.fps,
        encoders=film.encoders,
        source=film.source,
    )


def reencoded(random: np.random.Generator, film: Film) -> Film:
    """As if from other encoders: a modality may be lost, and the others are thinned."""
    names = list(film.features)
    if len(names) > 1 and random.random() < 0.15:
        names.pop(random.integers(len(names)))

    def thinned(rows: np.ndarray) -> np.ndarray:
        return rows * (random.random(rows.shape[1:]) < random.choice([0.7, 1.0]))

    film = film.with_modalities(tuple(names))
    return film.replace(features={name: thinned(rows) for name, rows in film.features.items()})
