"""The baseline: MASRC in plain PyTorch. Each cut has its own 14 shots, and every pair of them is scored.

The graphs are built for the whole batch at once, on its device.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

SIDE = 7
SHOTS = 2 * SIDE
POSITION_WIDTH = 256
NEIGHBOURS = 4
DROPOUT = 0.2


def cosines(rows: Tensor, columns: Tensor) -> Tensor:
    return functional.normalize(rows, dim=-1) @ functional.normalize(columns, dim=-1).mT


def entity_graph(similarity: Tensor) -> Tensor:
    nearest = (similarity - torch.eye(SHOTS)).topk(NEIGHBOURS).indices
    return functional.one_hot(nearest, SHOTS).any(dim=2) | torch.eye(SHOTS, dtype=torch.bool)


def place_graph(similarity: Tensor) -> Tensor:
    shot, cut = torch.arange(SHOTS), torch.arange(len(similarity))

    def centre(members: Tensor) -> Tensor:
        sums = (similarity * members[..., None, :]).sum(dim=-1)
        return sums.masked_fill(~members, -torch.inf).argmax(dim=-1)

    left, right = centre(shot < SIDE), centre(shot >= SIDE)
    between = (left[:, None] < shot) & (shot < right[:, None])
    fit = ((similarity[cut, left] - similarity[cut, right]) * between).cumsum(dim=-1)
    split = torch.where(between.any(dim=-1), fit.masked_fill(~between, -torch.inf).argmax(dim=-1), left)
    graph = torch.eye(SHOTS, dtype=torch.bool).repeat(len(similarity), 1, 1)
    for part in (shot < split[:, None], shot >= split[:, None]):
        graph[cut, centre(part)] |= part
    return graph


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.input = nn.Sequential(nn.Linear(width, half), nn.LayerNorm(half, 1e-6), nn.ReLU())
        self.query = nn.Linear(half, half, bias=False)
        self.key = nn.Linear(half, half, bias=False)
        self.score = nn.Sequential(nn.ReLU(), nn.Dropout(DROPOUT), nn.Linear(half, 1, bias=False))
        self.output = nn.Sequential(nn.LayerNorm(half, 1e-6), nn.ReLU(), nn.Linear(half, width))

    def forward(self, shots: Tensor, graph: Tensor) -> Tensor:
        hidden = self.input(shots)
        scores = self.score(self.query(hidden)[:, :, None] + self.key(hidden)[:, None])[..., 0]
        return shots + self.output(scores.masked_fill(~graph, -torch.inf).softmax(dim=-1) @ hidden)


class Branch(nn.Module):
    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        content = width - POSITION_WIDTH
        self.embed = nn.Sequential(nn.Linear(features, content), nn.ReLU(), nn.Linear(content, content))
        self.first, self.second = Block(width), Block(width)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, shots: Tensor, positions: Tensor, first: Tensor, second: Tensor) -> Tensor:
        shots = torch.cat([self.embed(shots), positions.expand(len(shots), -1, -1)], dim=-1)
        shots = self.dropout(self.second(self.first(shots, first), second))
        return cosines(shots[:, :SIDE], shots[:, SIDE:])


def convolution(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="replicate"), nn.ReLU()]


class TorchMASRC(nn.Module):
    def __init__(self, features: int = 2048, width: int = 1024) -> None:
        super().__init__()
        angles = torch.arange(SHOTS)[:, None] / 10_000 ** (
            torch.arange(0, POSITION_WIDTH, 2) / POSITION_WIDTH
        )
        self.code = nn.Buffer(torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1), persistent=False)
        self.positions = nn.Linear(POSITION_WIDTH, POSITION_WIDTH, bias=False)
        self.entity, self.place = Branch(features, width), Branch(features, width)
        self.map = nn.Sequential(
            *convolution(1, 64),
            *convolution(64, 64),
            nn.MaxPool2d(2),
            *convolution(64, 128),
            *convolution(128, 128),
            nn.Conv2d(128, 1, 1),
            nn.Hardtanh(),
        )
        self.head = nn.Sequential(
            nn.Linear(SIDE // 2, 128), nn.ReLU(), nn.Dropout(DROPOUT), nn.Linear(128, 1)
        )

    def forward(self, entity: Tensor, place: Tensor) -> Tensor:
        """[cut, 14, features] of each modality to [cut] log-odds."""
        positions = self.positions(self.code)
        entities, places = entity_graph(cosines(entity, entity)), place_graph(cosines(place, place))
        by_entity = self.entity(entity, positions, entities, entities)
        by_place = self.place(place, positions, places, places.mT)
        picture = (by_entity + by_place)[:, None] / 2
        return self.head(self.map(picture)[:, 0].mean(dim=-1))[:, 0]
