"""Experiments as ml_collections files. `--config` takes a path, or the name of a file here."""
