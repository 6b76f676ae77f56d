"""Joins clips with cuts, dissolves, wipes and fades, and records where they are."""

from collections.abc import Callable, Iterator

import numpy as np

from lgss_jax.shots.transitions import Transition
from lgss_jax.synthetic.scenery import Clip, Random, log_uniform

_KINDS = {"cut": 0.5, "dissolve": 0.3, "wipe": 0.1, "fade": 0.1}


def _progress(random: Random, frames: int) -> np.ndarray:
    share = (np.arange(1, frames + 1, dtype=np.float32) / (frames + 1))[:, None, None, None]
    return share if random.random() < 0.7 else (share + share * share * (3 - 2 * share)) / 2


def dissolve(random: Random, old: Clip, new: Clip) -> Clip:
    share, style = _progress(random, len(old)), random.random()
    if style < 0.12:  # Mixed as light, as on film.
        return np.sqrt((1 - share) * old**2 + share * new**2)
    if style < 0.18:  # Additive: brighter in the middle.
        return (np.minimum(1.5 * (1 - share), 1) * old + np.minimum(1.5 * share, 1) * new).clip(0, 255)
    return old + share * (new - old)


def wipe(random: Random, old: Clip, new: Clip) -> Clip:
    share, (height, width) = _progress(random, len(old)), old.shape[1:3]
    if random.random() < 0.25:  # The new picture slides in, and may push the old one out.
        axis, sign, pushes = int(random.integers(2)), random.choice([-1, 1]), random.random() < 0.5
        mixed = np.flip(old, axis + 1).copy() if sign < 0 else old.copy()
        for frame, entering, part in zip(
            mixed, np.flip(new, axis + 1) if sign < 0 else new, share.ravel(), strict=True
        ):
            frame, entering = frame.swapaxes(0, axis), entering.swapaxes(0, axis)
            edge = max(1, int(part * len(frame)))
            frame[:] = np.concatenate([entering[-edge:], frame[:-edge] if pushes else frame[edge:]])
        return np.flip(mixed, axis + 1) if sign < 0 else mixed
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    tiles = random.random((9, 9))[(4 * y + 4).astype(int), (4 * x + 4).astype(int)]
    shapes = [
        x,
        x,
        y,
        x + y,
        x - y,
        np.hypot(x, y),
        np.abs(x),
        np.maximum(abs(x), abs(y)),
        np.arctan2(x, y),
        3 * x % 1,
        tiles,
    ]
    order = shapes[random.integers(len(shapes))] * random.choice([-1, 1])
    order = ((order - order.min()) / np.ptp(order)).astype(np.float32)[..., None]
    softness = log_uniform(random, 0.005, 0.3)
    cover = ((share * (1 + softness) - order) / softness).clip(0, 1)
    mixed = old + cover * (new - old)
    if random.random() < 0.2:  # A coloured band or a logo hides the edge.
        band = np.abs(share - order) < random.uniform(0.02, 0.25)
        mixed = np.where(band, random.uniform(0, 255, 3).astype(np.float32), mixed)
    return mixed


def fade(random: Random, old: Clip, new: Clip) -> Clip:
    """Out to black or white, a pause, and in again; either clip may be empty."""
    level = 0 if random.random() < 0.7 else 255
    pause = np.full((random.choice([1, 1, 2, 4, 10, 25]), *old.shape[1:]), level, np.float32)
    leaving, entering = _progress(random, len(old)), _progress(random, len(new))
    return np.concatenate([old + leaving * (level - old), pause, level + entering * (new - level)])


def edit(
    random: Random,
    shoot: Callable[[int], Clip],
    shots: int,
    transitions: list[Transition],
    longest: int = 110,
) -> Iterator[Clip]:
    """Yields a film piece by piece, and appends its true transitions to `transitions`.

    `shoot(n)` gives the next shot, n frames long. Shots last from 2 frames, and gradual transitions
    from 2 frames to `longest`.
    """
    kind, entering, done = "start", 0, 0
    tail = np.zeros(0)
    for number in range(shots):
        following = str(random.choice(list(_KINDS), p=list(_KINDS.values()))) if number < shots - 1 else "cut"
        length = int(np.clip(random.lognormal(2.7, 0.85), 2, longest))
        leaving = {
            "cut": 0,
            "wipe": min(max(length, 5), 50),
            "fade": length // 2 * (random.random() < 0.85),
        }.get(following, length)
        brief = kind == following == "cut" and random.random() < 0.2
        body = int(random.integers(2, 7) if brief else log_uniform(random, 12, 130))
        clip = shoot(entering + body + leaving)
        if kind == "cut":
            transitions.append(Transition(kind, done, done))
        elif kind != "start":
            mixed = {"dissolve": dissolve, "wipe": wipe, "fade": fade}[kind](random, tail, clip[:entering])
            transitions.append(Transition(kind, done, done + len(mixed) - 1))
            done += len(mixed)
            yield mixed
        yield clip[entering : entering + body]
        done, tail, kind, entering = done + body, clip[entering + body :], following, leaving
        if kind == "fade" and (not leaving or random.random() < 0.5):
            entering = int(log_uniform(random, 2, 40)) * (not leaving or random.random() < 0.7)
