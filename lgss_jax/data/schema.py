"""Which modalities a dataset has, or a model needs."""

import dataclasses
from typing import Self

from lgss_jax.features.identity import advice_on, same_encoder
from lgss_jax.film import Film


@dataclasses.dataclass(frozen=True)
class Schema:
    """Each modality's shape per shot and, where it is known, its encoder."""

    shapes: dict[str, tuple[int, ...]]
    encoders: dict[str, str]

    @classmethod
    def of(cls, film: Film) -> Self:
        """The film's own schema."""
        return cls({name: rows.shape[1:] for name, rows in film.features.items()}, dict(film.encoders))

    def conform(self, film: Film, owner: str) -> Film:
        """The film with just these modalities. `owner` says, for messages, whose schema this is.

        Raises:
          InputError: If the film lacks one, or has it at another width or from another encoder.
        """
        film = film.with_modalities(self.shapes)
        for name, shape in self.shapes.items():
            found = film.features[name].shape[1:]
            if found != tuple(shape):
                raise film.error(
                    f"modality '{name}' has width {_width(found)}, but {owner} has {_width(shape)}"
                )
            made_by, wanted = film.encoders.get(name), self.encoders.get(name)
            if made_by and wanted and not same_encoder(made_by, wanted):
                cause = f"modality '{name}' was made by {made_by}, but {owner} has it from {wanted}"
                raise film.error(cause + advice_on(made_by, wanted))
        return film

    def match(self, film: Film, owner: str) -> None:
        """As `conform`, but a further modality is an error too."""
        if extra := sorted(film.features.keys() - self.shapes.keys()):
            raise film.error(f"has a modality '{extra[0]}', but {owner} has not")
        self.conform(film, owner)


def _width(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))
