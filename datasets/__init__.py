"""TFDS builders, one per dataset. Importing this package registers them with `tfds.builder`."""

from . import arrays, bbc, feature_files, movie_scenes, ovsd, rai, simulated

__all__ = ["arrays", "bbc", "feature_files", "movie_scenes", "ovsd", "rai", "simulated"]
