"""MASRC's released model and training, followed by this project's grouping.

    lgss train --config=masrc --workdir=runs/masrc --config.data.path=FOLDER

Its paper reports 0.674 AP on MovieNet, without grouping. It needs about that much data: on few
films, use `masrc_small`. docs/masrc.md lists where this differs from the released code.
"""

from ml_collections import ConfigDict

from lgss_jax import load_config


def get_config() -> ConfigDict:
    config = load_config("paper")
    config.epochs = 9
    config.batch_size = 64  # Windows of 8 cuts, so 512 cuts.

    config.model = model = ConfigDict()
    model.module = "masrc"
    model.context = 7
    model.window = 8
    model.width = 1024
    model.position_width = 256
    model.neighbours = 4
    model.channels = 64
    model.head_units = 128
    model.dropout = 0.2
    model.place_modalities = ("place",)  # These get the place graph, and every other the entity graph.
    model.clamp = True
    model.unit_inputs = False
    model.input_maps = False

    optimizer = config.optimizer
    optimizer.learning_rate = 1e-4
    optimizer.schedule = "cosine"
    optimizer.warmup = 1 / 9  # The first epoch.
    optimizer.b2 = 0.98
    optimizer.l2 = 1e-4
    optimizer.class_weights = (0.5, 5.0)
    optimizer.loss_normaliser = "cuts"
    return config
