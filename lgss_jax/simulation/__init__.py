"""Simulated films: labelled features, shot lengths and evidence at the cuts, with no pictures.

`genres` says how films differ, `story` lays out scenes and shots, `looks` gives them features, `cuts` gives
the evidence, and `films` puts these together. All are pure JAX, so training draws its films on the device.

A seed fixes the result only through the order of the draws. To reorder them changes the default model's
training data.
"""
