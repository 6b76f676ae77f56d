"""Fine-tunes the shipped model on your own labelled films, gently. One film is enough.

lgss train --config=finetune --workdir=runs/mine --config.data.path=FOLDER
"""

from ml_collections import ConfigDict

from lgss_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("default")
    config.init = "default"
    config.bags = 1
    config.data.fold = -1
    config.optimizer.update(learning_rate=5e-4, l2=0.0, weight_decay=0.0)
    return config
