"""The paper's model, trained through the grouping: the loss is the likelihood of the true scenes.

    lgss train --config=crf --workdir=runs/crf --config.data.path=FOLDER

docs/results.md compares it with cross-entropy.
"""

from ml_collections import ConfigDict

from lgss_jax import load_config


def get_config() -> ConfigDict:
    # The loss groups single shots, so inference does too.
    return load_config(
        "paper", {"loss.function": "crf", "grouping.super_shot_share": 1.0, "grouping.iterations": 1}
    )
