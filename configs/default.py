"""A small network that trains from nothing on a few films, with any features.

    lgss crossval --config=default --workdir=runs/cv --config.data.path=FOLDER
    lgss train --config=default --workdir=runs/default --config.data.path=FOLDER --config.data.fold=-1

It was the default model of release 0.1, and keeps that name so that its runs resume. To start from the
model that ships now, use `finetune`. docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from lgss_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("paper")
    config.epochs = 8
    config.batch_size = 48
    config.keep = "last"  # Three or four validation films choose an epoch by chance.
    config.bags = 4
    config.data.views = 6
    config.model = ConfigDict(
        {"module": "similarity", "window": 12, "channels": 48, "lstm_units": 24, "noise": 1.7},
        type_safe=False,
    )
    config.optimizer.update(
        learning_rate=2e-3, schedule="cosine", l2=1e-3, weight_decay=0.1, class_weights=(1.0, 2.0)
    )
    config.grouping.update(super_shot_share=1.0, iterations=1, cohesion=(0.1, 0.25), length_penalty=0.002)
    return config
