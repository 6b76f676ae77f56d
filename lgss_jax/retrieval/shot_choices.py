"""The shot settings that an index remembers for each video, and a run's changes to them."""

import dataclasses
import json
from collections.abc import Sequence
from typing import NamedTuple

from lgss_jax.shots.settings import DEFAULT_SETTINGS, ShotSettings


class ShotChoices(NamedTuple):
    """What a run asks for. None leaves a setting as each video has it."""

    sensitivity: float | None = None
    min_shot_length: float | None = None
    crop: Sequence[float] | None = None

    def applied_to(self, settings: ShotSettings) -> ShotSettings:
        given = {name: value for name, value in self._asdict().items() if value is not None}
        return ShotSettings.checked(**dataclasses.asdict(settings) | given)


def method_with(digest: str, settings: ShotSettings) -> str:
    """An entry's `method`: the digest, and after a space any settings that are not the default."""
    return digest if settings == DEFAULT_SETTINGS else f"{digest} {json.dumps(dataclasses.asdict(settings))}"


def settings_in(method: str) -> ShotSettings:
    _, _, settings = method.partition(" ")
    return ShotSettings.checked(**json.loads(settings or "{}"))
