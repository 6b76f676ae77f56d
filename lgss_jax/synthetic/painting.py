"""Still pictures from nothing: backdrops, and figures to put in front of them."""

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw

from lgss_jax.synthetic.randomness import Random, Size, clouds, happens, log_uniform

Palette = Float[np.ndarray, "colour 3"]
"""RGB from 0 to 255."""

_SHAPES = ("triangle", "rectangle", "ellipse")
_HEAD_AND_BODY = np.array([[0.5, 0.22, 0.12, 0.17], [0.5, 0.68, 0.27, 0.31]])  # Centres, then radii.
_BLOBS = 5


def random_palette(random: Random) -> Palette:
    """A few colours that share an exposure and a colour cast, as those of one place do."""
    count = int(random.integers(3, 12))
    exposure, contrast = random.uniform(50, 170), random.uniform(20, 70)
    lightness = exposure + contrast * random.standard_normal((count, 1))
    cast, saturation = random.normal(0, 18, 3), log_uniform(random, 4, 60)
    tints = cast + saturation * random.standard_normal((count, 3))
    return (lightness + tints).clip(0, 255)


def paint(random: Random, palette: Palette, size: Size, *, flat: bool = False) -> Image.Image:
    """Overlapping shapes of all sizes, which have about the statistics of a photograph.

    A `flat` picture has no shading, like a cartoon.
    """
    picture = _scattered_shapes(random, palette, size, colour_spread=0 if flat else 10)
    depth = 0 if flat else random.uniform(0.03, 0.35)
    return shaded(random, picture, depth, roughness=random.uniform(0.2, 0.9))


def shaded(random: Random, picture: Image.Image, depth: float, roughness: float) -> Image.Image:
    """The picture under uneven light, which varies by about the share `depth`."""
    light = 1 + depth * clouds(random, picture.size, roughness)
    return Image.fromarray((np.asarray(picture) * light[..., None]).clip(0, 255).astype(np.uint8))


def figure(random: Random, palette: Palette, size: int, *, flat: bool = False) -> Image.Image:
    """A square cut-out: a head and body, or a cluster of blobs."""
    if happens(random, 0.5):
        ellipses = _HEAD_AND_BODY
    else:
        centres, radii = random.uniform(0.3, 0.7, (_BLOBS, 2)), random.uniform(0.04, 0.29, (_BLOBS, 2))
        ellipses = np.hstack([centres, radii])
    outline = Image.new("L", (size, size))
    pen = ImageDraw.Draw(outline)
    for x, y, half_width, half_height in ellipses * size:
        pen.ellipse([x - half_width, y - half_height, x + half_width, y + half_height], fill=255)
    body = paint(random, palette, (size, size), flat=flat)
    body.putalpha(outline)
    return body


def _scattered_shapes(random: Random, palette: Palette, size: Size, colour_spread: float) -> Image.Image:
    width, height = size
    count = int(log_uniform(random, 12, 110) * (width / height) ** 2)
    colours = palette[random.integers(len(palette), size=count)]
    colours += random.normal(0, colour_spread, (count, 1))
    # A power law, as in the "dead leaves" model of photographs. The largest go first, so that all show.
    radii = np.sort(min(size) * 0.012 / np.sqrt(random.uniform(1e-3, 0.12, count)))[::-1]
    horizon = height * random.uniform(0.2, 0.5)
    has_sky = happens(random, 0.25)
    centres = random.uniform((0, horizon if has_sky else 0), size, (count, 1, 2))
    stretch = np.exp(random.normal(0, 0.6, (count, 1, 2)))
    half_sizes = radii[:, None, None] * stretch
    boxes = np.hstack([centres - half_sizes, centres + half_sizes])
    triangles = centres + 2 * half_sizes * random.uniform(-1, 1, (count, 3, 2))
    shapes = random.choice(_SHAPES, count, p=random.dirichlet(np.ones(len(_SHAPES))))

    picture = Image.new("RGB", size, tuple(palette[0].astype(int)))
    pen = ImageDraw.Draw(picture)
    fills = colours.clip(0, 255).astype(int).tolist()
    for shape, box, triangle, fill in zip(shapes, boxes, triangles, fills, strict=True):
        if shape == "triangle":
            pen.polygon(triangle.ravel().tolist(), tuple(fill))
        elif shape == "rectangle":
            pen.rectangle(box.ravel().tolist(), tuple(fill))
        else:
            pen.ellipse(box.ravel().tolist(), tuple(fill))
    return picture
