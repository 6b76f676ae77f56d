"""Pretrained networks in JAX, read from Hugging Face checkpoints.

Each part of a network is a pytree that holds its weights: `read` makes one, and calling it applies it.
"""
