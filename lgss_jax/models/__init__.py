"""Pure Flax modules: no I/O and no config objects."""

from lgss_jax.models.audio import AudioCNN
from lgss_jax.models.bnet import BNet
from lgss_jax.models.ensemble import Ensemble
from lgss_jax.models.fusion_net import FusionNet
from lgss_jax.models.lgss import LGSS
from lgss_jax.models.lstm import WindowedBiLSTM
from lgss_jax.models.masrc import MASRC
from lgss_jax.models.similarity_net import SimilarityNet

__all__ = ["LGSS", "MASRC", "AudioCNN", "BNet", "Ensemble", "FusionNet", "SimilarityNet", "WindowedBiLSTM"]
