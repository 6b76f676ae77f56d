"""The baseline: LGSS in plain PyTorch, layer by layer, with every intermediate array built."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

WEIGHTS = {"place": 0.5, "cast": 0.2, "action": 0.2, "audio": 0.1}


def audio_cnn() -> nn.Sequential:
    def block(inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int]) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, kernel, stride), nn.BatchNorm2d(outputs), nn.ReLU()]

    return nn.Sequential(
        *block(1, 64, (3, 3), (2, 1)),
        nn.MaxPool2d((1, 3)),
        *block(64, 192, (3, 3), (2, 1)),
        *block(192, 384, (3, 3), (2, 1)),
        *block(384, 256, (3, 3), (2, 2)),
        *block(256, 256, (3, 3), (2, 2)),
        nn.MaxPool2d((2, 2)),
        *block(256, 512, (3, 2), (1, 1)),
        nn.Flatten(),
        nn.Linear(512, 512),
    )


class Branch(nn.Module):
    def __init__(self, width: int | tuple[int, ...], channels: int = 512, units: int = 512) -> None:
        super().__init__()
        self.cnn = audio_cnn() if isinstance(width, tuple) else None
        self.relation = nn.Conv2d(1, channels, (4, 1))
        self.difference = nn.Conv2d(1, channels, (2, 1))
        inputs = channels + (width if isinstance(width, int) else 0)
        self.lstm = nn.LSTM(inputs, units, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(nn.Linear(2 * units, 100), nn.ReLU(), nn.Linear(100, 2))

    def forward(self, shots: Tensor) -> Tensor:
        """[batch, 13, ...] shots to [batch, 10, 2] logits."""
        batch = len(shots)
        clips = shots.unfold(1, 4, 1).movedim(-1, 2).flatten(0, 1)
        if self.cnn:
            clips = self.cnn(clips.flatten(0, 1)[:, None]).unflatten(0, (-1, 4))
        clips = clips[:, None]
        before, after = (self.difference(half).squeeze(2) for half in clips.chunk(2, dim=2))
        cuts = functional.cosine_similarity(before, after, dim=2)
        if not self.cnn:
            cuts = torch.cat([self.relation(clips).squeeze(2).max(dim=1).values, cuts], dim=1)
        return self.head(self.lstm(cuts.unflatten(0, (batch, -1)))[0])


class TorchLGSS(nn.Module):
    def __init__(self, widths: Mapping[str, int | tuple[int, ...]], **sizes: int) -> None:
        super().__init__()
        self.branches = nn.ModuleDict({name: Branch(width, **sizes) for name, width in widths.items()})

    def forward(self, features: dict[str, Tensor]) -> Tensor:
        return sum(WEIGHTS[name] * branch(features[name]) for name, branch in self.branches.items())
