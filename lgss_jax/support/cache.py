"""Where compiled functions and extracted features are kept between runs."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("LGSS_CACHE") or platformdirs.user_cache_path("lgss-jax"))
