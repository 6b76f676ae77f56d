"""Self-supervised pretraining of the paper's model on unlabelled films, and fine-tuning from it.

lgss train --config=pretrain --workdir=runs/pre --config.data.path=UNLABELLED
lgss train --config=paper --workdir=runs/tuned --config.data.path=FOLDER --config.init=runs/pre
"""

from ml_collections import ConfigDict

from lgss_jax import load_config


def get_config() -> ConfigDict:
    return load_config("paper", {"data.made_up_labels": True, "data.fold": -1, "grouping.enabled": False})
