"""Self-contained HTML pages. Every value is escaped by the template engine."""

import base64
from typing import Any

import jinja2

from lgss_jax.support.timecode import clock

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("lgss_jax.exports", "."), autoescape=True, trim_blocks=True
)
_TEMPLATES.filters["clock"] = lambda seconds: clock(seconds)[:-4].removeprefix("00:")
_TEMPLATES.filters["jpeg"] = lambda data: "data:image/jpeg;base64," + base64.b64encode(data).decode()


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
