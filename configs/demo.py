"""The paper's model at a size that trains in seconds, for `lgss demo`."""

from ml_collections import ConfigDict

from lgss_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("paper")
    config.epochs = 12
    config.batch_size = 32
    config.model.update(channels=32, lstm_units=32, head_units=32)
    return config
