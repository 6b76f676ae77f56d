"""Altered copies of a film to train on. The shots are drawn first, so that labels need no features."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from lgss_jax import cut_evidence
from lgss_jax.film import UNKNOWN, Film
from lgss_jax.scenes.similarity import content_modalities, has_cut_evidence

_DROPPED_SHOT_SHARES = (0, 0, 0.1, 0.2)
_SCENE_SWAP_CHANCE = 0.25
_SCENE_SWAP_REACH = 3  # In scenes.
_SPLICED_RUN_LENGTHS = (2, 16)  # In shots; the upper end is excluded.
_LOST_MODALITY_CHANCE = 0.15
_KEPT_FEATURE_SHARES = (0.7, 1.0)

Labels = Int[np.ndarray, " cut"]


class Edit(NamedTuple):
    """Some of a film's shots in a new order, with the labels of the new cuts."""

    order: Int[np.ndarray, " kept"]
    labels: Labels


def rearranged(random: np.random.Generator, labels: Labels) -> Edit:
    """Drops some shots, sometimes swaps neighbouring scenes, and runs time either way."""
    scene = np.append(0, np.cumsum(labels == 1))
    unknown_before = np.append(0, np.cumsum(labels == UNKNOWN))
    is_kept = random.random(len(scene)) >= random.choice(_DROPPED_SHOT_SHARES)
    if not is_kept.any():
        is_kept[0] = True
    order = np.flatnonzero(is_kept)
    if random.random() < _SCENE_SWAP_CHANCE:
        scenes = scene[-1] + 1
        position = np.arange(scenes) + random.uniform(0, _SCENE_SWAP_REACH, scenes)
        order = order[np.argsort(position[scene[order]], kind="stable")]
    order = order[:: random.choice([-1, 1])]
    crosses_boundary, crosses_unknown = np.diff(scene[order]) != 0, np.diff(unknown_before[order]) != 0
    return Edit(order, np.select([crosses_boundary, crosses_unknown], [1, UNKNOWN], 0))


def spliced(random: np.random.Generator, shots: int) -> Edit:
    """Made-up boundaries, for unlabelled films: short runs of shots in random order."""
    run = np.repeat(np.arange(shots), random.integers(*_SPLICED_RUN_LENGTHS, shots))[:shots]
    order = np.argsort(random.permutation(shots)[run], kind="stable")
    return Edit(order, (np.diff(order) != 1).astype(np.int8))


def edited(film: Film, edit: Edit) -> Film:
    lengths = (film.shots[:, 1] - film.shots[:, 0] + 1)[edit.order]
    ends = lengths.cumsum()
    features = {name: rows[edit.order] for name, rows in film.features.items()}
    if has_cut_evidence(film):
        features[cut_evidence.MODALITY] = _evidence_in_order(film.features[cut_evidence.MODALITY], edit.order)
    return Film(
        name=film.name,
        shots=np.stack([ends - lengths, ends - 1], axis=1),
        features=features,
        present={name: mask[edit.order] for name, mask in film.present.items()},
        boundary=edit.labels,
        fps=film.fps,
        encoders=film.encoders,
        source=film.source,
    )


def _evidence_in_order(
    rows: Float[np.ndarray, "shot column"], order: Int[np.ndarray, " kept"]
) -> Float[np.ndarray, "kept column"]:
    """Each shot keeps the cut that it is left by, which in a film run backwards is the one before it."""
    steps = np.diff(order)
    if (steps < 0).sum() > (steps > 0).sum():
        before = cut_evidence.CutEvidence(*np.roll(rows, 1, axis=0).T)
        rows = before._replace(
            silence_before=before.silence_after, silence_after=before.silence_before
        ).rows()
    return np.pad(rows[order[:-1]], ((0, 1), (0, 0)))


def with_feature_dropout(random: np.random.Generator, film: Film) -> Film:
    """As if from other encoders: a modality may be lost, and the others lose some of their columns."""
    names = content_modalities(film)
    if len(names) > 1 and random.random() < _LOST_MODALITY_CHANCE:
        lost = names.pop(random.integers(len(names)))
        film = film.with_modalities(film.features.keys() - {lost})
    features = dict(film.features)
    for name in names:
        is_kept = random.random(features[name].shape[1:]) < random.choice(_KEPT_FEATURE_SHARES)
        features[name] = np.where(is_kept, features[name], 0)
    return film.replace(features=features)
