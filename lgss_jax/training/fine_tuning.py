"""Starting a run from the model that `config.init` names."""

from pathlib import Path
from typing import NamedTuple

import jax
from flax import traverse_util

from lgss_jax.errors import InputError
from lgss_jax.features.identity import same_encoder
from lgss_jax.grouping.settings import Grouping
from lgss_jax.models.inputs import Variables
from lgss_jax.scenes.draft import Decision
from lgss_jax.scenes.model import SceneModel
from lgss_jax.scenes.model_file import MODEL_FILE, find_model, read_model
from lgss_jax.scenes.networks import Spec
from lgss_jax.support.files import checksum
from lgss_jax.support.progress import log
from lgss_jax.training.loop import Weights
from lgss_jax.training.step import initial_variables
from lgss_jax.training.workdir import RECORD_FILE, read_record


class Source(NamedTuple):
    """What a run takes from a saved model. Its module is not needed, so the run's own may differ."""

    spec: Spec
    members: int
    variables: Variables
    encoders: dict[str, str]
    decision: Decision
    grouping: Grouping | None


def load_source(name: str) -> Source:
    header, variables = read_model(find_model(name))
    grouping = header["grouping"] and Grouping(**header["grouping"])
    members, encoders = header["model"].get("members", 1), header["schema"]["encoders"]
    return Source(header["model"], members, variables, encoders, Decision(**header["decision"]), grouping)


def starting_weights(name: str, source: Source, model: SceneModel) -> Weights:
    """The source's weights by path. Branches that it lacks start afresh; any that it has must fit."""
    shapes = jax.eval_shape(lambda: initial_variables(model.module, tuple(model.schema.shapes.items()), 0))
    wanted, given = traverse_util.flatten_dict(shapes), traverse_util.flatten_dict(source.variables)
    shared = {path: given[path] for path in wanted if path in given}
    if not shared:
        raise InputError(f"{name}: shares no weights with this config's model; it is {dict(source.spec)}")
    for path, array in shared.items():
        if array.shape != wanted[path].shape:
            raise InputError(
                f"{name}: {'/'.join(path)} is {array.shape}, but here it is {wanted[path].shape}"
            )
    for modality, encoder in source.encoders.items():
        own = model.schema.encoders.get(modality, encoder)
        if not same_encoder(own, encoder):
            raise InputError(f"{name}: has '{modality}' from {encoder}, not {own}")
    log.info("Starting from %d of %d arrays of %s", len(shared), len(wanted), name)
    return shared


def films_seen_by(name: str | Path) -> dict[str, str]:
    """The fingerprints of the films whose labels a model has seen, if its workdir or its export says."""
    if not name:
        return {}
    file = find_model(name)
    exported = read_model(file)[0].get("seen")
    if exported is not None or file.name != MODEL_FILE or not (file.parent / RECORD_FILE).is_file():
        return dict.fromkeys(exported or (), f"a film of {name}")
    record = read_record(file.parent)
    return {} if record["config"]["data"]["made_up_labels"] else record["seen"] or {}


def weights_checksum(name: str) -> int | None:
    """Tells a model from another that later takes its name. An upgrade may replace the default one."""
    if name in ("", "default"):
        return None
    return checksum(*jax.tree.leaves(load_source(name).variables))
