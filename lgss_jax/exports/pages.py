"""Filling in templates of HTML and XML. Every value is escaped by the template engine."""

import base64

import jinja2

from lgss_jax.support.timecode import short_clock

# A template is named by its path in the package, or by its own name if it lies in this folder.
_LOADER = jinja2.ChoiceLoader([jinja2.PackageLoader("lgss_jax", folder) for folder in (".", "exports")])
_TEMPLATES = jinja2.Environment(loader=_LOADER, autoescape=True, trim_blocks=True)
_TEMPLATES.filters["clock"] = short_clock
_TEMPLATES.filters["jpeg"] = lambda data: "data:image/jpeg;base64," + base64.b64encode(data).decode()


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
