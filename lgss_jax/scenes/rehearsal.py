"""Compiling the network and the grouping for a video while its shots are still being described."""

import contextlib
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from lgss_jax.features.extraction import Footage, film_from_rows
from lgss_jax.features.modalities import Modality
from lgss_jax.scenes.adaptation import regroup
from lgss_jax.scenes.model import SceneModel
from lgss_jax.support.compilation import beside

_FEWEST_SHOTS = 32  # Fewer are described too soon to hide a compilation behind.


def rehearsal(
    model: SceneModel, footage: Footage, modalities: Sequence[Modality], decided: Int[np.ndarray, " cut"]
) -> contextlib.AbstractContextManager[None]:
    """Segments made-up features of the same shapes in a thread."""

    def rehearse() -> None:
        random, shots = np.random.default_rng(0), footage.shots
        rows = {each.name: list(random.random((len(shots), *each.shape), np.float32)) for each in modalities}
        regroup(model.draft(film_from_rows(footage.path.stem, shots, modalities, rows)), decided)

    has_vectors = all(len(modality.shape) == 1 for modality in modalities)
    is_worth_it = footage.is_new and has_vectors and len(footage.shots) >= _FEWEST_SHOTS
    return beside(rehearse) if is_worth_it else contextlib.nullcontext()
