"""A film as the default model's input."""

import numpy as np
from jaxtyping import Float

from lgss_jax import cut_evidence
from lgss_jax.film import Film
from lgss_jax.scenes.links import MAIN_AXES, Links, modality_links
from lgss_jax.scenes.similarity import content_modalities, has_cut_evidence, main_axes, unit_rows
from lgss_jax.scenes.timeline import timeline


def fusion_input(film: Film, modalities: int = 0) -> Film:
    """The film with the "links", "profiles" and "timeline" that `FusionNet` takes.

    Args:
      film: With any modalities, and with or without the evidence at its cuts.
      modalities: Empty ones are added up to this many, so that different films can share a batch.

    Raises:
      InputError: The film has no features of its shots, or its evidence is not what the name promises.
    """
    each = [_links(film, name) for name in content_modalities(film)]
    each += [Links(*map(np.zeros_like, each[0]))] * (modalities - len(each))
    profiles = np.stack([links.profile for links in each])
    evidence = np.zeros((len(film), *cut_evidence.ROW_SHAPE), np.float32)
    if has_cut_evidence(film):
        evidence = _checked_evidence(film)
    features = {
        "links": np.stack([links.pairs for links in each], axis=1),
        "profiles": np.broadcast_to(profiles.astype(np.float32), (len(film), *profiles.shape)),
        "timeline": timeline(film.seconds[:, 1] - film.seconds[:, 0], evidence, len(film)),
    }
    return film.without_features().replace(features=features)


def _checked_evidence(film: Film) -> Float[np.ndarray, "shot column"]:
    rows = film.features[cut_evidence.MODALITY].astype(np.float32)
    cuts = cut_evidence.CutEvidence(*rows.T)
    flags = np.stack([cuts.has_picture, cuts.has_sound, cuts.has_subtitles])
    if flags.min() < 0 or flags.max() > 1:
        raise film.error(
            f"modality '{cut_evidence.MODALITY}' is read as the evidence at the cuts, but its flags are not "
            "from 0 to 1; if it is a feature of your own, rename it"
        )
    return rows


def _links(film: Film, modality: str) -> Links:
    rows = unit_rows(film, modality, centre=False)
    present = rows.any(axis=1)
    centred = rows - rows.sum(axis=0) / np.float32(max(present.sum(), 1))
    centred[~present] = 0
    if rows.shape[1] > MAIN_AXES and present.any():
        centred = centred @ main_axes(centred[present])
    return modality_links(rows, centred[:, :MAIN_AXES], present)
