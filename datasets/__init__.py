"""TFDS builders, one per dataset. Importing this package registers them with `tfds.builder`."""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
