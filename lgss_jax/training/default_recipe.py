"""The recipe for the shipped scene model. It reads no real film, and averages a network for each seed.

python -m lgss_jax.training.default_recipe OUTPUT.npz [--seeds N...] [--steps N]
"""

import argparse
from pathlib import Path

from lgss_jax.config import load_config
from lgss_jax.data.schema import Schema
from lgss_jax.models.fusion_net import FusionNet
from lgss_jax.models.inputs import Variables
from lgss_jax.scenes.draft import Decision
from lgss_jax.scenes.fusion_input import fusion_input
from lgss_jax.scenes.model import SceneModel
from lgss_jax.scenes.networks import build_module
from lgss_jax.synthetic.features import synthetic_film
from lgss_jax.training.bagging import joined
from lgss_jax.training.pretraining import Pretraining, pretrain
from lgss_jax.training.settings import grouping_of

_SEEDS = (0, 1)
# These, and the grouping in configs/finetune.py, were chosen on the films that guided the design. The
# network is as sure as simulated films allow, which on real ones is too sure.
_DECISION = Decision(slope=0.65, intercept=-0.45, threshold=0.3)


def default_model(variables: Variables) -> SceneModel:
    """One network with these weights, as `configs/finetune.py` describes it."""
    config = load_config("finetune")
    spec, schema = config.model.to_dict(), Schema.of(fusion_input(synthetic_film(0, 2)))
    return SceneModel(spec, build_module(spec), variables, schema, _DECISION, grouping_of(config))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the model file")
    parser.add_argument("--seeds", type=int, nargs="+", default=_SEEDS)
    parser.add_argument("--steps", type=int, default=Pretraining.steps)
    options = parser.parse_args()
    module = default_model({}).module
    assert isinstance(module, FusionNet)
    members = []
    for seed in options.seeds:
        for report in pretrain(module, Pretraining(steps=options.steps), seed):
            print(f"Seed {seed}, step {report.step} of {options.steps}: loss {report.loss:.4f}", flush=True)
        members.append(default_model(report.variables))
    joined(members).save(options.output)


if __name__ == "__main__":
    main()
