"""Synthetic feature files: scenes that cut between a few camera set-ups in one location."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Int

from lgss_jax.film import Film

_WIDTHS = {"place": 64, "cast": 32, "action": 32}
_SETUPS_PER_SCENE = 3
_SCENE_STRENGTH = 0.7  # Less than a set-up's 1, so that a cut within a scene changes more than it keeps.
_SCENE_END_CHANCE = 1 / 8  # After each shot but a scene's first two, so scenes average ten shots.
_SHOT_FRAMES = (20, 160)
_NO_CAST_CHANCE = 0.15
_FPS = 24.0


def synthetic_film(
    seed: int, shots: int = 300, widths: Mapping[str, int | tuple[int, ...]] = _WIDTHS, noise: float = 1.0
) -> Film:
    """A labelled film of random features, for trying things out without data.

    A shot's features are the sum of its scene's, its camera set-up's and its own, cut off at zero as a
    network's activations are.

    Args:
      seed: The same arguments give the same film, named after this.
      shots: How many it has, from 1.
      widths: Each modality's name, and the width or shape of a shot's features.
      noise: The strength of a shot's own part, where its set-up's is 1. More makes scenes harder to find.

    Returns:
      The film, with `boundary`. Its name and encoders say that it is synthetic. Some shots lack "cast".
    """
    random = np.random.default_rng(seed)
    scene_lengths = 2 + random.geometric(_SCENE_END_CHANCE, shots)
    scene = np.repeat(np.arange(shots), scene_lengths)[:shots]
    setup = _SETUPS_PER_SCENE * scene + random.integers(_SETUPS_PER_SCENE, size=shots)
    scenes = scene[-1] + 1
    features = {}
    for name, width in widths.items():
        shape = width if isinstance(width, tuple) else (width,)
        by_scene = random.standard_normal((scenes, *shape), np.float32)
        by_setup = random.standard_normal((_SETUPS_PER_SCENE * scenes, *shape), np.float32)
        by_shot = random.standard_normal((shots, *shape), np.float32)
        features[name] = np.maximum(_SCENE_STRENGTH * by_scene[scene] + by_setup[setup] + noise * by_shot, 0)
    shot_lengths = random.integers(_SHOT_FRAMES[0], _SHOT_FRAMES[1], shots)
    return Film(
        name=f"synthetic_{seed:03d}",
        shots=consecutive_shots(shot_lengths),
        features=features,
        present={"cast": random.random(shots) > _NO_CAST_CHANCE} if "cast" in widths else {},
        boundary=np.diff(scene),
        fps=_FPS,
        encoders=dict.fromkeys(widths, "synthetic"),
    )


def consecutive_shots(lengths: Int[np.ndarray, " shot"]) -> Int[np.ndarray, "shot 2"]:
    """The first and last frames of shots of these lengths, one after another from frame 0."""
    ends = np.cumsum(lengths)
    return np.column_stack([ends - lengths, ends - 1])
