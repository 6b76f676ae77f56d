"""What can be chosen about the grouping."""

import dataclasses

from lgss_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Grouping:
    """Settings of the global grouping.

    Attributes:
      objective: "paper" is eq. 6 as written. "anchored" adds each kept cut's local log-odds, centres
        the features on the film's mean, and allows any number of scenes.
      super_shot_share: Super shots per shot; the paper has 600 for about 1,500.
      iterations: DP passes. The shots' weights take one gradient step of `step_size` between passes.
      cohesion: The weight of eq. 6.
      length_penalty: What a scene costs, times the square of its number of super shots.
      calibrated: The scores are probabilities, so cuts are chosen for the best expected F1. If not, the
        best split is chosen.
      scenes: An exact number of scenes.
      min_seconds: No scene is shorter, unless the film is.
    """

    objective: str = "anchored"
    super_shot_share: float = 0.4
    iterations: int = 5
    step_size: float = 0.5
    cohesion: float = 1.0
    length_penalty: float = 0.0
    scenes: int | None = None
    min_seconds: float = 0.0
    calibrated: bool = False

    def __post_init__(self) -> None:
        if self.objective not in ("anchored", "paper"):
            raise InputError(f"grouping.objective is '{self.objective}'; use 'anchored' or 'paper'")
        if not 0 < self.super_shot_share <= 1 or self.iterations < 1:
            raise InputError("grouping needs super_shot_share in (0, 1] and at least 1 iteration")
