"""Ships configs/ and datasets/ beneath lgss_jax, so that the wheel has one top-level name."""

from setuptools import find_packages, setup

NESTED = {"lgss_jax.configs": "configs", "lgss_jax.datasets": "datasets"}

setup(
    packages=[*find_packages(include=["lgss_jax*"]), *NESTED],
    package_dir={"lgss_jax": "lgss_jax", **NESTED},
    package_data={
        "": ["py.typed", "*.pyi", "*.npz", "*.jinja", "*.js", "*.xml", "*.txt", "*.html", "*.css", "page/*"]
    },
)
