"""Pretrained networks in Flax, read from Hugging Face checkpoints."""
