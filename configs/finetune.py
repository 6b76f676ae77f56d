"""Fine-tunes the shipped model on your own labelled films, gently. One film is enough.

lgss train --config=finetune --workdir=runs/mine --config.data.path=FOLDER

With `--config.init` naming a model of `configs/default.py`, it takes that network and its settings instead.
"""

from ml_collections import ConfigDict

from lgss_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("default")
    config.init = "default"
    config.bags = 1
    config.data.fold = -1
    config.model = ConfigDict(
        {"module": "fusion", "window": 24, "channels": 64, "lstm_units": 32}, type_safe=False
    )
    # Without class weights, the network stays as calibrated as it came.
    config.optimizer.update(learning_rate=5e-4, l2=0.0, weight_decay=0.0, class_weights=(1.0, 1.0))
    config.grouping.update(cohesion=(0.25,), length_penalty=0.002, calibrated=True)
    return config
