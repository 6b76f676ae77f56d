"""The text that says what made a modality. Feature files, models and indexes store it.

    dinov2:e182c144c20a/1 (5f0c1d7e9a3b6c42 facebook/dinov2-small@ed25f3a31f01…) float32

The first word is the architecture, a hash of samples of the weights file and, after the slash, the version
of the input's preparation. Release 0.1 stored that word alone. Each checkpoint then adds, in brackets, a
digest of all its weights and where to fetch it. A closing `float32` says that bfloat16 was ruled out.
"""

import dataclasses
import re
from typing import NamedTuple, Self

RELEASED_INPUT = 1
"""The version of every network's input in release 0.1."""

_TEXT = re.compile(r"([^ /]+)/(\d+)((?: \(\w+(?: [^ ()]+)?\))*)( float32)?")
_BRACKETS = re.compile(r"\((\w+)(?: ([^ ()]+))?\)")

# Release 0.1 recorded no revisions. These are the ones that its default checkpoints had.
_RELEASED_SOURCES = {
    "dinov2:e182c144c20a": "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "detr:ffabb2f3c6e7": "facebook/detr-resnet-50@1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "xclip:a04e2a3ded60": "microsoft/xclip-base-patch32@a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
    "siglip:f3bcba2815ff": "google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
}


class Provenance(NamedTuple):
    """One checkpoint. `digest` is empty if release 0.1 stored it, and `source` if it came from a folder."""

    short_name: str
    digest: str
    source: str

    @property
    def kind(self) -> str:
        return self.short_name.partition(":")[0]

    def is_same(self, other: Self) -> bool:
        if self.digest and other.digest:
            return self.digest == other.digest
        return self.short_name == other.short_name


@dataclasses.dataclass(frozen=True)
class Identity:
    """The parts of the text; `str` puts them together."""

    checkpoints: tuple[Provenance, ...]
    input_version: int
    float32: bool

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """None for text of another form, such as a user's name for their own encoder."""
        if not (match := _TEXT.fullmatch(text)):
            return None
        names, details = match[1].split("+"), _BRACKETS.findall(match[3])
        if not details:
            released = tuple(Provenance(name, "", _RELEASED_SOURCES.get(name, "")) for name in names)
            return cls(released, int(match[2]), float32=True)
        if len(details) != len(names):
            return None
        checkpoints = tuple(Provenance(name, *detail) for name, detail in zip(names, details, strict=True))
        return cls(checkpoints, int(match[2]), float32=bool(match[4]))

    def __str__(self) -> str:
        words = ["+".join(each.short_name for each in self.checkpoints) + f"/{self.input_version}"]
        for _, digest, source in self.checkpoints:
            words.append(f"({digest} {source})" if source else f"({digest})")
        if self.float32:
            words.append("float32")
        return " ".join(words)


def same_encoder(first: str, second: str) -> bool:
    """Whether features that are marked with these two texts may stand in for each other.

    They may if the weights and the input's preparation are the same, wherever the weights came from.
    """
    one, other = Identity.parse(first), Identity.parse(second)
    if one is None or other is None:
        return first == second
    if one.input_version != other.input_version or len(one.checkpoints) != len(other.checkpoints):
        return False
    return all(map(Provenance.is_same, one.checkpoints, other.checkpoints))


def advice_on(found: str, wanted: str) -> str:
    """The end of a message that refuses features, if extracting them with the older input would do."""
    one = Identity.parse(found)
    if one is None or not same_encoder(str(dataclasses.replace(one, input_version=RELEASED_INPUT)), wanted):
        return ""
    return "; extract it again with LGSS_ENCODER_INPUT=0.1 in the environment"
