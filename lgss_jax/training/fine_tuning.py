"""Starting a run from the model that `config.init` names."""

from pathlib import Path
from typing import NamedTuple

import jax
from flax import traverse_util
from ml_collections import ConfigDict

from lgss_jax.config import copy_config, flatten, load_config, set_key
from lgss_jax.errors import InputError
from lgss_jax.features.identity import same_encoder
from lgss_jax.grouping.settings import Grouping
from lgss_jax.models.inputs import Variables
from lgss_jax.scenes.draft import Decision
from lgss_jax.scenes.model import SceneModel
from lgss_jax.scenes.model_file import find_model, read_model
from lgss_jax.scenes.networks import Spec
from lgss_jax.support.files import checksum
from lgss_jax.support.progress import log
from lgss_jax.training.loop import Weights
from lgss_jax.training.step import initial_variables
from lgss_jax.training.workdir import RECORD_FILE, films_seen_by, has_results, read_record


class Source(NamedTuple):
    """What a run takes from a saved model. Its module is not needed, so the run's own may differ."""

    spec: Spec
    members: int
    variables: Variables
    encoders: dict[str, str]
    decision: Decision
    grouping: Grouping | None
    seen: dict[str, str]


# The networks that take any features, and the shipped config that has each one's settings.
_CONFIG_OF_MODULE = {"similarity": "default", "fusion": "finetune"}
_FOLLOW_THE_NETWORK = ("optimizer.class_weights", "grouping.")


def matched_to(source: Source, config: ConfigDict) -> ConfigDict:
    """Lets one config fine-tune either of the networks that take any features, whichever `source` is.

    Settings that the config has as they ship for its own network become those for the source's.
    """
    modules = str(config.model.get("module")), str(source.spec.get("module"))
    if modules[0] == modules[1] or not all(module in _CONFIG_OF_MODULE for module in modules):
        return config
    usual, wanted = (dict(flatten(load_config(_CONFIG_OF_MODULE[one]).to_dict())) for one in modules)
    config, given = copy_config(config), dict(flatten(config.to_dict()))
    set_key(config, "model", ConfigDict(type_safe=False))
    for key, value in wanted.items():
        is_changed = key in given and given[key] != usual.get(key)
        if key.startswith(("model.", *_FOLLOW_THE_NETWORK)):
            set_key(config, key, given[key] if is_changed else value)
    return config


def _first_default(seen: dict[str, str]) -> Source:
    """The default model of release 0.1, but for its weights, which the checkpoints of a run from it hold."""
    decision = Decision(slope=1.1922, intercept=-1.2309, threshold=0.23, cut_bonus=0.75)
    grouping = Grouping(super_shot_share=1.0, iterations=1, cohesion=0.25, length_penalty=0.002)
    return Source({"module": "similarity"}, 4, {}, {}, decision, grouping, seen)


def _began_from_first_default(workdir: Path) -> bool:
    if not ((workdir / RECORD_FILE).is_file() and has_results(workdir)):
        return False
    config = read_record(workdir)["config"]
    return config["init"] == "default" and config["model"].get("module") == "similarity"


def load_source(name: str, workdir: Path | None = None) -> Source:
    """A run in `workdir` goes on from the default model that it began with, even after an upgrade."""
    if name == "default" and workdir and _began_from_first_default(workdir):
        return _first_default(seen=read_record(workdir)["seen"] or {})
    header, variables = read_model(find_model(name))
    grouping = header["grouping"] and Grouping(**header["grouping"])
    members, encoders = header["model"].get("members", 1), header["schema"]["encoders"]
    decision = Decision(**header["decision"])
    return Source(header["model"], members, variables, encoders, decision, grouping, films_seen_by(name))


def starting_weights(name: str, source: Source, model: SceneModel) -> Weights:
    """The source's weights by path. Branches that it lacks start afresh; any that it has must fit."""
    shapes = jax.eval_shape(lambda: initial_variables(model.module, tuple(model.schema.shapes.items()), 0))
    wanted, given = traverse_util.flatten_dict(shapes), traverse_util.flatten_dict(source.variables)
    shared = {path: given[path] for path in wanted if path in given}
    if given and not shared:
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


def weights_checksum(name: str) -> int | None:
    """Tells a model from another that later takes its name. An upgrade may replace the default one."""
    if name in ("", "default"):
        return None
    return checksum(*jax.tree.leaves(load_source(name).variables))
