"""Which modalities a dataset has, or a model needs."""

import dataclasses
from typing import Self

from lgss_jax.film import Film


@dataclasses.dataclass(frozen=True)
class Schema:
    """Each modality's shape per shot and, where it is known, its encoder."""

    shapes: dict[str, tuple[int, ...]]
    encoders: dict[str, str]

    @classmethod
    def of(cls, film: Film) -> Self:
        return cls({name: rows.shape[1:] for name, rows in film.features.items()}, dict(film.encoders))

    def conform(self, film: Film, owner: str) -> Film:
        """The film with just these modalities. `owner` says, for messages, whose schema this is."""
        film = film.with_modalities(self.shapes)
        for name, shape in self.shapes.items():
            if (found := film.features[name].shape[1:]) != tuple(shape):
                widths = ["x".join(map(str, sizes)) for sizes in (found, shape)]
                raise film.error(f"modality '{name}' has width {widths[0]}, but {owner} has {widths[1]}")
            made_by, wanted = film.encoders.get(name), self.encoders.get(name)
            if made_by and wanted and made_by != wanted:
                raise film.error(f"modality '{name}' was made by {made_by}, but {owner} has it from {wanted}")
        return film

    def match(self, film: Film, owner: str) -> None:
        """Checks that the film has exactly these modalities."""
        if extra := sorted(film.features.keys() - self.shapes.keys()):
            raise film.error(f"has a modality '{extra[0]}', but {owner} has not")
        self.conform(film, owner)
