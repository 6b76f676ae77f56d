"""Which checkpoint serves each role, and its network."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from lgss_jax.errors import InputError
from lgss_jax.features.encoders.checkpoint import Checkpoint, open_checkpoint
from lgss_jax.features.identity import Identity

DEFAULT_WEIGHTS = {
    "place": "facebook/dinov2-small",
    "entity": "microsoft/resnet-50",
    "detector": "facebook/detr-resnet-50",
    "cast": "facebook/dinov2-small",
    "action": "microsoft/xclip-base-patch32",
    "search": "google/siglip-base-patch16-224",
    "transcriber": "openai/whisper-tiny",
}


class Weights(NamedTuple):
    """`overrides` maps roles to a FOLDER, NAME or NAME@REVISION. The other roles have their defaults."""

    overrides: Mapping[str, str]

    def open(self, role: str, *kinds: str, made_by: str | None = None) -> Checkpoint:
        """The role's checkpoint, which is one of `kinds`.

        Args:
          made_by: The encoder that a model or index has stored. The checkpoint runs as it did then and,
            unless another is named, is that one at that revision.

        Raises:
          InputError: For an unknown role, or a checkpoint that is missing, damaged or of another kind.
        """
        if unknown := sorted(self.overrides.keys() - DEFAULT_WEIGHTS.keys()):
            raise InputError(f"no weights are called '{unknown[0]}'; there are {', '.join(DEFAULT_WEIGHTS)}")
        stored = Identity.parse(made_by) if made_by else None
        sources = [each.source for each in stored.checkpoints if each.kind in kinds] if stored else []
        recorded = sources[0] if sources else ""
        named = str(self.overrides.get(role, ""))
        if named == recorded.partition("@")[0]:
            named = recorded
        return open_checkpoint(named or recorded or DEFAULT_WEIGHTS[role], kinds, stored if sources else None)


@functools.lru_cache(len(DEFAULT_WEIGHTS))
def network(checkpoint: Checkpoint) -> Any:
    """A Dinov2, ResNet, Detr, XClip, Siglip or Whisper, by the checkpoint's kind.

    It is built on first use. With cached features none is, and JAX is not imported.
    """
    from lgss_jax.features.encoders import detr, dinov2, resnet, siglip, whisper, xclip

    classes = {
        "dinov2": dinov2.Dinov2,
        "resnet": resnet.ResNet,
        "detr": detr.Detr,
        "xclip": xclip.XClip,
        "siglip": siglip.Siglip,
        "whisper": whisper.Whisper,
    }
    return classes[checkpoint.kind](checkpoint)
