"""Pretrained networks in JAX, read from Hugging Face checkpoints.

Each part of a network is a pytree that holds its weights: `read` makes one, and calling it applies it.

A network is compiled in parts, not whole. Layers of one shape then share a compilation, as in a scan, but
their weights need not be stacked. On a CPU, XLA converts a stack of bfloat16 to float32 on every call.
"""
