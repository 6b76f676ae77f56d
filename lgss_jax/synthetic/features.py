"""Synthetic feature files: scenes that cut between a few camera set-ups in one location."""

from collections.abc import Mapping

import numpy as np

from lgss_jax.film import Film

_WIDTHS = {"place": 64, "cast": 32, "action": 32}


def synthetic_film(
    seed: int, shots: int = 300, widths: Mapping[str, int | tuple[int, ...]] = _WIDTHS, noise: float = 1.0
) -> Film:
    """A labelled film whose name and encoders say that it is synthetic. Some shots have no cast."""
    random = np.random.default_rng(seed)
    scene = np.repeat(np.arange(shots), 2 + random.geometric(1 / 8, shots))[:shots]
    setup = 3 * scene + random.integers(3, size=shots)
    features = {}
    for name, width in widths.items():
        shape = width if isinstance(width, tuple) else (width,)
        scenes, setups, own = (
            random.standard_normal((count, *shape), np.float32)
            for count in (scene[-1] + 1, 3 * scene[-1] + 3, shots)
        )
        features[name] = np.maximum(0.7 * scenes[scene] + setups[setup] + noise * own, 0)
    ends = np.cumsum(random.integers(20, 160, shots))
    return Film(
        name=f"synthetic_{seed:03d}",
        shots=np.stack([np.append(0, ends[:-1]), ends - 1], axis=1),
        features=features,
        present={"cast": random.random(shots) > 0.15} if "cast" in widths else {},
        boundary=np.diff(scene),
        fps=24.0,
        encoders=dict.fromkeys(widths, "synthetic"),
    )
