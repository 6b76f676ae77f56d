"""MASRC for few films: a small network whose detector also sees how alike the input features are.

    lgss crossval --config=masrc_small --workdir=runs/cv --config.data.path=FOLDER

docs/masrc.md says how the settings were chosen, and docs/results.md has its scores.
"""

from ml_collections import ConfigDict

from lgss_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("masrc")
    config.epochs = 2
    config.data.views = 4  # So eight passes over each film.
    config.batch_size = 8  # Few films need small batches to give enough steps.
    config.keep = "last"  # Three or four validation films choose an epoch by chance.
    config.model.update(width=24, position_width=8, channels=8, head_units=32)
    config.model.update(input_maps=True, unit_inputs=True, clamp=False)
    config.optimizer.update(learning_rate=3e-3, l2=0.0, weight_decay=1.0, class_weights=(1.0, 3.0))
    return config
