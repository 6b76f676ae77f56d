"""The paper's model and its training, over whichever modalities the data has.

    lgss train --config=paper --workdir=runs/paper --config.data.path=FOLDER

The paper reports 0.471 AP on MovieScenes. docs/results.md has what this gives on BBC and OVSD.
"""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.seed = 0
    config.epochs = 30
    config.batch_size = 128  # Windows per step, over all devices.
    config.micro_batch_size = 0  # Windows in memory at once. 0: the whole batch, or 16 with spectrograms.
    config.keep = "best"  # The epoch with the best validation AP, or the "last".
    config.init = ""  # A workdir or model file to fine-tune from, or "default".
    config.bags = 1  # Above 1: an ensemble, each member validated on its own share of the films.
    config.precision = (
        "tensorfloat32"  # Of an accelerator's products in training. Or "float32" or "bfloat16".
    )

    config.data = data = ConfigDict()
    data.path = ""
    data.modalities = ()  # Empty: all that the films have.
    data.folds = 5  # For films that come unsplit: fold `fold` tests and the next one validates.
    data.fold = 0  # -1: no test films.
    data.split_seed = 0
    data.views = 1  # Each training film, and this many less one altered copies of it.
    data.made_up_labels = False  # Self-supervised: splices are the boundaries, and no labels are read.

    # Not type-safe, so that a class or a function may take the place of a name.
    config.model = model = ConfigDict(type_safe=False)
    model.module = "lgss"  # Or a Flax module of your own; the other keys are its arguments.
    model.context = 2
    model.window = 10
    model.channels = 512
    model.lstm_units = 512
    model.head_units = 100
    model.dtype = "float32"  # Or "bfloat16" for the large products; weights and state stay float32.
    model.use_bnet = True
    model.use_lstm = True
    model.weights = ConfigDict({"place": 0.5, "cast": 0.2, "action": 0.2, "audio": 0.1})
    model.default_weight = 0.2
    model.difference_only = ("audio",)

    config.loss = loss = ConfigDict(type_safe=False)
    # Or "focal", "class_balanced", "crf" or a function of your own; any other keys are its arguments.
    loss.function = "cross_entropy"

    config.optimizer = optimizer = ConfigDict(type_safe=False)
    optimizer.transform = "adam"  # Or any Optax optimiser: its name, its function, or a whole transformation.
    optimizer.learning_rate = 0.01
    optimizer.schedule = "step"  # A tenth from half way on. Or "cosine", "constant" or an Optax schedule.
    optimizer.warmup = None  # A share of all steps. None: 0.05 with "cosine", and otherwise 0.
    optimizer.b1 = 0.9  # Adam's.
    optimizer.b2 = 0.999
    optimizer.l2 = 5e-4  # Added to the gradient.
    optimizer.weight_decay = 0.0  # Applied to the weights, as in AdamW.
    optimizer.clip_norm = 0.0  # Above 0, the gradient's largest global norm.
    optimizer.ema_decay = 0.0  # Above 0, a moving average of the weights is validated and kept.
    optimizer.class_weights = (0.5, 5.0)
    optimizer.loss_normaliser = "weights"  # A batch's loss is divided by its class weights, or its "cuts".

    config.grouping = grouping = ConfigDict()
    grouping.enabled = True
    grouping.objective = "anchored"  # "paper" is equation 6 as written, which does worse.
    grouping.super_shot_share = 0.4
    grouping.iterations = 5
    grouping.step_size = 0.5
    grouping.cohesion = (1.0,)  # The weight of equation 6; of several, the best on validation is kept.
    grouping.length_penalty = 0.0  # Above 0, long scenes need more evidence.
    grouping.calibrated = False  # True keeps the scores probabilities, and chooses cuts by their expected F1.

    # How the run is carried out. These do not change its result, and may differ when it resumes.
    config.runtime = runtime = ConfigDict()
    runtime.checkpoint_seconds = 30.0
    runtime.input = "auto"  # Keep features on the "device", or "stream" them from disk.
    runtime.profile = False  # Writes a trace of one dispatch beside the TensorBoard logs.
    return config
