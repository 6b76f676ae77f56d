"""Losses of two-class logits. Each gives a value per cut, which is 0 where the label is -1."""

from lgss_jax.losses.classification import class_balanced, cross_entropy, focal
from lgss_jax.losses.semi_markov import crf, negative_log_likelihood

__all__ = ["class_balanced", "crf", "cross_entropy", "focal", "negative_log_likelihood"]
